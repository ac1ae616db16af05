"""Findings are what a network saw in a photo, before any threshold, in one form for every model family."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

import cv2
import numpy as np

from ..photo.masks import BoxMask

Size = tuple[int, int]
# Probabilities are stored as uint8: a quarter of the memory, and OpenCV's fastest resize.
CERTAIN = 255
# In a true label map, this marks pixels that are neither taught nor scored.
IGNORED = 255
UNSCALED = np.ones(4)


@dataclass(frozen=True)
class Thresholds:
    """Thresholds are chosen on val. `min_area` is in pixels of the working frame (see `Framing`)."""

    score: float = 0.3
    pixel: float = 0.5
    min_area: int = 0


@dataclass(frozen=True, eq=False)
class SoftMask:
    """A soft mask is uint8 probabilities (h, w) that cover `extent`, an x1, y1, x2, y2 box."""

    values: np.ndarray
    extent: np.ndarray

    def resample(self, scale: np.ndarray, size: Size) -> tuple[np.ndarray, int, int]:
        """Returns bilinear values, left and top in a frame of `size`, `scale` (x, y, x, y) times this one."""
        x1, y1, x2, y2 = self.extent * scale
        left, top = max(round(x1), 0), max(round(y1), 0)
        width, height = min(round(x2), size[1]) - left, min(round(y2), size[0]) - top
        if width <= 0 or height <= 0:
            return np.zeros((0, 0), np.uint8), 0, 0
        step_x, step_y = self.values.shape[1] / (x2 - x1), self.values.shape[0] / (y2 - y1)
        to_source = np.array(
            [[step_x, 0, (left + 0.5 - x1) * step_x - 0.5], [0, step_y, (top + 0.5 - y1) * step_y - 0.5]]
        )
        flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
        values = cv2.warpAffine(
            self.values, to_source, (width, height), flags=flags, borderMode=cv2.BORDER_REPLICATE
        )
        return values, left, top

    def cut(self, scale: np.ndarray, size: Size, threshold: float = 0.5) -> BoxMask:
        values, left, top = self.resample(scale, size)
        return BoxMask.tight(values > int(threshold * CERTAIN), left, top)


@dataclass(frozen=True, eq=False)
class Detection:
    """A detection is ranked, and counted or not, by `score`; `mask_score` ranks it for mask AP."""

    class_index: int
    score: float
    mask_score: float
    box: np.ndarray
    mask: SoftMask

    def moved(self, left: float, top: float, scale: np.ndarray = UNSCALED) -> "Detection":
        shift = np.array([left, top, left, top])
        mask = SoftMask(self.mask.values, self.mask.extent * scale + shift)
        return replace(self, box=self.box * scale + shift, mask=mask)


@dataclass(frozen=True, eq=False)
class Findings:
    """Findings lie in a working frame of `size` (height, width).

    `detections` are best first, or None for a model without them. `probabilities` are uint8
    (classes, h, w) over the whole frame at any resolution, background left out, or None. `strangeness` is the
    weighted sum of the patches' distances from the training photos, and the sum of their weights. `subject`
    is the box, in shares of the frame, that was looked at again.
    """

    size: Size
    detections: list[Detection] | None = None
    probabilities: np.ndarray | None = None
    strangeness: np.ndarray | None = None
    subject: np.ndarray | None = None

    def scale_to(self, size: Size) -> np.ndarray:
        """Returns the factors that take an x1, y1, x2, y2 box from this frame to one of `size`."""
        return np.array([size[1] / self.size[1], size[0] / self.size[0]] * 2)

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, np.ndarray], size: Size) -> "Findings":
        """Reads a network's outputs for one window.

        Detections are `boxes` (N, 4), `scores`, `classes` and optionally `mask_scores`, with either
        `masks` (N, h, w) over the window or `box_masks` (N, m, m) over each box. `probabilities`
        (classes, h, w) may come with them or alone. Masks and probabilities are uint8.
        """
        detections = None
        if "boxes" in arrays:
            boxes, scores = arrays["boxes"].astype(float), arrays["scores"].tolist()
            if "masks" in arrays:
                masks = [_trim(mask, size) for mask in arrays["masks"]]
            else:
                masks = [_in_box(mask, box) for mask, box in zip(arrays["box_masks"], boxes, strict=True)]
            mask_scores = arrays["mask_scores"].tolist() if "mask_scores" in arrays else scores
            detections = list(map(Detection, arrays["classes"].tolist(), scores, mask_scores, boxes, masks))
            detections.sort(key=lambda detection: -detection.score)
        return cls(size, detections, arrays.get("probabilities"), arrays.get("strangeness"))


def _trim(mask: np.ndarray, size: Size) -> SoftMask:
    """Returns the non-zero part, with the one cell around it that interpolation reads."""
    rows, columns = mask.shape
    x, y, width, height = cv2.boundingRect(mask)
    x1, y1, x2, y2 = max(x - 1, 0), max(y - 1, 0), min(x + width + 1, columns), min(y + height + 1, rows)
    cell = np.array([size[1] / columns, size[0] / rows] * 2)
    return SoftMask(mask[y1:y2, x1:x2].copy(), np.array([x1, y1, x2, y2]) * cell)


def _in_box(mask: np.ndarray, box: np.ndarray) -> SoftMask:
    cell = (box[2:] - box[:2]) / mask.shape[::-1]
    return SoftMask(np.pad(mask, 1), box + np.concatenate([-cell, cell]))
