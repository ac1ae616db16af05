"""Faults of real photos. Blur follows the size of the photo, so it means the same at any resolution."""

from collections.abc import Callable, Sequence
from itertools import cycle, islice

import cv2
import numpy as np

from ..photo.pixels import encode_jpeg, resize
from ..structures.findings import Size

MOSAIC, MOSAIC_SIZE = "3000×4000 mosaics of four", (3000, 4000)
QUARTER = MOSAIC_SIZE[0] // 2, MOSAIC_SIZE[1] // 2


def _noise(pixels: np.ndarray) -> np.ndarray:
    return cv2.add(
        pixels, 15 * np.random.default_rng(0).standard_normal(pixels.shape, np.float32), dtype=cv2.CV_8U
    )


def _jpeg(pixels: np.ndarray) -> np.ndarray:
    encoded = np.frombuffer(encode_jpeg(pixels, quality=20), np.uint8)
    return np.asarray(cv2.imdecode(encoded, cv2.IMREAD_COLOR_RGB))


CORRUPTIONS: dict[str, Callable[[np.ndarray], np.ndarray]] = {
    "blur": lambda pixels: cv2.GaussianBlur(pixels, (0, 0), max(pixels.shape) / 320),
    "noise": _noise,
    "JPEG": _jpeg,
    "dim light": lambda pixels: cv2.transform(pixels, 0.6 * np.eye(3)),
    "warm light": lambda pixels: cv2.transform(pixels, np.diag([1.1, 1, 0.8])),
}


def make_mosaic(photos: Sequence[np.ndarray]) -> np.ndarray:
    """Up to four photos in reading order, each stretched over a quarter; fewer are repeated."""
    a, b, c, d = (resize(pixels, QUARTER) for pixels in islice(cycle(photos), 4))
    return np.vstack([np.hstack([a, b]), np.hstack([c, d])])


def quarters_of(labels: np.ndarray, sizes: Sequence[Size]) -> list[np.ndarray]:
    """A mosaic's label map as those of its photos, which have `sizes`."""
    quarters = (quarter for row in np.vsplit(labels, 2) for quarter in np.hsplit(row, 2))
    return [
        cv2.resize(quarter, size[::-1], interpolation=cv2.INTER_NEAREST_EXACT)
        for quarter, size in zip(quarters, sizes, strict=False)
    ]
