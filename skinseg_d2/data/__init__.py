"""Registered datasets become training batches here."""
