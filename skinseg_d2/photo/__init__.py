"""Photos, masks and label maps in NumPy and OpenCV. Nothing here imports torch."""
