"""A measured photo's outlines are kept small until a page shows them, so that thousands fit in memory."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from math import ceil
from pathlib import Path

import cv2
import numpy as np

from ..clinical.rows import Row
from ..clinical.targets import Target
from ..photo.classes import count_lesion_classes
from ..photo.pixels import resize, shrink
from ..photo.read import Photo, read_photo
from ..photo.scale import project
from ..structures.segmentation import Segmentation
from .preview import Preview

SHOWN_SIDE = 480
# A window on a target lesion is this many times as wide as the lesion at its largest.
ROOM = 1.4
LEAST_WINDOW_MM = 20
BLANK = (225, 230, 234)


@dataclass(frozen=True, eq=False)
class Evidence:
    """`png` holds the label map of the photo at `path`, whose upright `size` is (height, width).

    For a target lesion with a scale, `to_mm` is a homography from the photo to millimetres from the middle of
    the lesion, turned as the photo is, and `extent_mm` is the longer side of the lesion's box there.
    """

    path: Path
    size: tuple[int, int]
    png: bytes
    class_names: tuple[str, ...]
    to_mm: np.ndarray | None = None
    extent_mm: float = 0

    @classmethod
    def of(cls, photo: Photo, found: Segmentation, is_target: bool) -> "Evidence":
        assert photo.path
        to_mm, extent = None, 0.0
        if is_target and found.scale and found.scale.to_mm is not None and not found.no_area:
            to_mm, extent = _centred(found.scale.to_mm, found)
        labels = shrink(found.labels, SHOWN_SIDE, cv2.INTER_NEAREST_EXACT) if to_mm is None else found.labels
        return cls(
            photo.path,
            photo.size,
            cv2.imencode(".png", labels)[1].tobytes(),
            found.class_names,
            to_mm,
            extent,
        )

    def preview(self, window_mm: float | None = None) -> Preview:
        """With a scale and `window_mm`, the picture is a square of that side, seen straight on."""
        labels = cv2.imdecode(np.frombuffer(self.png, np.uint8), cv2.IMREAD_UNCHANGED)
        assert labels is not None
        if self.to_mm is None or window_mm is None:
            pixels = shrink(read_photo(self.path, (SHOWN_SIDE, SHOWN_SIDE)).pixels, SHOWN_SIDE)
            return Preview.of(pixels, Segmentation(labels, [], self.class_names))
        # The window is drawn at twice its size and then halved, which smooths the photo's grain.
        side = 2 * SHOWN_SIDE
        zoom, middle = side / window_mm, (side - 1) / 2
        view = np.array([[zoom, 0, middle], [0, zoom, middle], [0, 0, 1]]) @ self.to_mm
        pixels = cv2.warpPerspective(read_photo(self.path).pixels, view, (side, side), borderValue=BLANK)
        labels = cv2.warpPerspective(labels, view, (side, side), flags=cv2.INTER_NEAREST)
        return Preview.of(
            resize(pixels, (SHOWN_SIDE, SHOWN_SIDE)), Segmentation(labels, [], self.class_names)
        )


def window_mm(series: Sequence[Target], evidence: Mapping[Row, Evidence]) -> int:
    """One window, of whole centimetres, holds the lesion at every visit."""
    extent = max((evidence[target.row].extent_mm for target in series if target.reading), default=0)
    return max(10 * ceil(ROOM * extent / 10), LEAST_WINDOW_MM)


def _centred(to_mm: np.ndarray, found: Segmentation) -> tuple[np.ndarray, float]:
    lesion = (found.labels > 0) & (found.labels <= count_lesion_classes(found.class_names))
    outlines, _ = cv2.findContours(lesion.view(np.uint8), cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)
    points = np.concatenate(outlines)[:, 0] if outlines else np.array([found.labels.shape[::-1]]) / 2
    # A marker lies at any angle, or mirrored; the polar decomposition takes that out and leaves the tilt.
    here, right, below = project(to_mm, points.mean(0) + np.array([(0, 0), (1, 0), (0, 1)]))
    left_turn, _, right_turn = np.linalg.svd(np.column_stack([right - here, below - here]))
    upright = np.eye(3)
    upright[:2, :2] = (left_turn @ right_turn).T
    flat = project(upright @ to_mm, points)
    upright[:2, 2] = -(flat.min(0) + flat.max(0)) / 2
    return upright @ to_mm, float(np.ptp(flat, axis=0).max())
