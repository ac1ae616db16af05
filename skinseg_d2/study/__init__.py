"""A study repeats runs, and a comparison sets runs and people side by side, with intervals."""
