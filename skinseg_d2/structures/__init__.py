"""What a model finds in a photo passes through these types on its way to a label map and figures."""
