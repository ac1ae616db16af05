"""A run folder becomes one file here, which predicts without torch."""
