"""Labelled photos: reading, checking, converting, and feeding them to training."""
