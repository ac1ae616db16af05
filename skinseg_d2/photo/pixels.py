"""A photo's pixels are resized and encoded here."""

import cv2
import numpy as np


def resize(pixels: np.ndarray, size: tuple[int, int]) -> np.ndarray:
    """Resizing is bilinear, after halving while that fits: free of aliasing, and far quicker than
    INTER_AREA.
    """
    while True:
        height, width = pixels.shape[:2]
        if (height, width) == size:
            return pixels
        step = max(size[1], (width + 1) // 2), max(size[0], (height + 1) // 2)
        pixels = cv2.resize(pixels, step, interpolation=cv2.INTER_LINEAR)


def shrink(image: np.ndarray, side: int, interpolation: int = cv2.INTER_AREA) -> np.ndarray:
    """Returns `image` with its longer side at most `side`."""
    height, width = image.shape[:2]
    scale = side / max(height, width)
    if scale >= 1:
        return image
    size = max(round(width * scale), 1), max(round(height * scale), 1)
    return cv2.resize(image, size, interpolation=interpolation)


def encode_jpeg(pixels: np.ndarray, quality: int) -> bytes:
    """The JPEG is made from RGB pixels alone, so that none of the photo's tags can follow."""
    return cv2.imencode(".jpg", cv2.cvtColor(pixels, cv2.COLOR_RGB2BGR), (cv2.IMWRITE_JPEG_QUALITY, quality))[
        1
    ].tobytes()
