"""PASI, area bands and acne grades, and the sheet of visits. Nothing here imports torch."""
