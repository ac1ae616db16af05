"""A preview is a photo as a page shows it: a JPEG, and outlines as SVG paths that can be switched off."""

from base64 import b64encode
from dataclasses import dataclass

import cv2
import numpy as np

from ..photo.pixels import encode_jpeg
from ..structures.segmentation import Segmentation


@dataclass(frozen=True)
class Preview:
    """`jpeg` is in base 64. Paths run through pixel centres.

    `outlines` has one path for each class; `lesions` goes round each counted lesion, even where they touch.
    """

    width: int
    height: int
    jpeg: str
    outlines: dict[str, str]
    lesions: str

    @classmethod
    def of(cls, pixels: np.ndarray, found: Segmentation) -> "Preview":
        """Takes RGB `pixels` at the size to show, and the segmentation at the photo's own."""
        height, width = pixels.shape[:2]
        # One set of samples for classes and lesions alike, so that their outlines coincide.
        rows = (2 * np.arange(height) + 1) * found.labels.shape[0] // (2 * height)
        columns = (2 * np.arange(width) + 1) * found.labels.shape[1] // (2 * width)
        labels = (
            found.labels if found.labels.shape == (height, width) else found.labels[rows].take(columns, 1)
        )
        outlines = {name: _path(labels == label) for label, name in enumerate(found.class_names, 1)}
        lesions = []
        for mask in found.lesion_masks:
            x1, y1, x2, y2 = mask.box
            (top, bottom), (left, right) = rows.searchsorted([y1, y2]), columns.searchsorted([x1, x2])
            small = mask.pixels[rows[top:bottom] - y1].take(columns[left:right] - x1, axis=1)
            lesions.append(_path(small, (int(left), int(top))) if small.size else "")
        jpeg = b64encode(encode_jpeg(pixels, quality=80)).decode()
        return cls(width, height, jpeg, outlines, "".join(lesions))


def _path(mask: np.ndarray, offset: tuple[int, int] = (0, 0)) -> str:
    contours, _ = cv2.findContours(mask.view(np.uint8), cv2.RETR_LIST, cv2.CHAIN_APPROX_SIMPLE, offset=offset)
    corners = (cv2.approxPolyDP(contour, 0.7, closed=True).ravel().tolist() for contour in contours)
    return "".join(f"M{' '.join(map(str, points))}Z" for points in corners)
