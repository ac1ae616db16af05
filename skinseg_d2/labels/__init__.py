"""Labelled photos are read, checked and written here, without torch."""
