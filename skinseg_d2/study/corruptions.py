"""Faults of real photos. Blur follows the size of the photo, so it means the same at any resolution."""

from collections.abc import Callable

import cv2
import numpy as np


def _noise(pixels: np.ndarray) -> np.ndarray:
    return cv2.add(
        pixels, 15 * np.random.default_rng(0).standard_normal(pixels.shape, np.float32), dtype=cv2.CV_8U
    )


def _jpeg(pixels: np.ndarray) -> np.ndarray:
    encoded = cv2.imencode(".jpg", cv2.cvtColor(pixels, cv2.COLOR_RGB2BGR), (cv2.IMWRITE_JPEG_QUALITY, 20))[1]
    return np.asarray(cv2.imdecode(encoded, cv2.IMREAD_COLOR_RGB))


CORRUPTIONS: dict[str, Callable[[np.ndarray], np.ndarray]] = {
    "blur": lambda pixels: cv2.GaussianBlur(pixels, (0, 0), max(pixels.shape) / 320),
    "noise": _noise,
    "JPEG": _jpeg,
    "dim light": lambda pixels: cv2.transform(pixels, 0.6 * np.eye(3)),
    "warm light": lambda pixels: cv2.transform(pixels, np.diag([1.1, 1, 0.8])),
}
