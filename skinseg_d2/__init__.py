"""Measure skin lesions in ordinary photos."""
