"""Photos and masks are handled here in NumPy and OpenCV. Nothing here imports torch."""
