"""Bidirectional copy-paste (Bai et al. 2023) with the direct labelled loss of Kim et al. 2024."""
