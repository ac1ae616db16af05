"""This package scores PASI, acne grades and trials from a sheet of visits. Nothing here imports torch."""
