"""Each module here does the work of one `skinseg data` command."""
