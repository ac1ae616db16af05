"""Errors, files, tables and threads serve every other folder, and know nothing of skin."""
