"""Masks are stored inside their boxes, so that cost follows a lesion's size and not the photo's."""

from dataclasses import dataclass
from functools import cached_property

import cv2
import numpy as np


@dataclass(frozen=True, eq=False)
class BoxMask:
    """The mask is bool `pixels` (h, w), whose first pixel lies at column `left`, row `top` of the photo."""

    left: int
    top: int
    pixels: np.ndarray

    @classmethod
    def tight(cls, pixels: np.ndarray, left: int = 0, top: int = 0) -> "BoxMask":
        """Returns a copy of bool `pixels` cut to its set pixels; 0×0 if there are none."""
        x, y, width, height = cv2.boundingRect(pixels.view(np.uint8)) if pixels.size else (0, 0, 0, 0)
        return cls(left + x, top + y, pixels[y : y + height, x : x + width].copy())

    @property
    def box(self) -> tuple[int, int, int, int]:
        """Returns x1, y1, x2, y2, with the far edges exclusive."""
        height, width = self.pixels.shape
        return self.left, self.top, self.left + width, self.top + height

    @property
    def coco_box(self) -> list[int]:
        """Returns x, y, width, height."""
        return [int(self.left), int(self.top), *self.pixels.shape[::-1]]

    @property
    def slices(self) -> tuple[slice, slice]:
        """Indexes the box in an array of the photo's size."""
        x1, y1, x2, y2 = self.box
        return slice(y1, y2), slice(x1, x2)

    @cached_property
    def area(self) -> int:
        return int(np.count_nonzero(self.pixels))

    def within(self, box: tuple[int, int, int, int]) -> "BoxMask":
        """Returns the part inside `box`, in the box's own coordinates."""
        x1, y1, x2, y2 = box
        rows = slice(max(y1 - self.top, 0), max(y2 - self.top, 0))
        columns = slice(max(x1 - self.left, 0), max(x2 - self.left, 0))
        return BoxMask.tight(self.pixels[rows, columns], max(self.left - x1, 0), max(self.top - y1, 0))

    def overlap(self, other: "BoxMask") -> int:
        """Returns the number of pixels in both."""
        part = self.within(other.box)
        return int(np.count_nonzero(other.pixels[part.slices] & part.pixels))

    def without(self, other: "BoxMask") -> "BoxMask":
        covered = other.within(self.box).full((self.pixels.shape[0], self.pixels.shape[1]))
        return BoxMask.tight(self.pixels & ~covered, self.left, self.top)

    def full(self, size: tuple[int, int]) -> np.ndarray:
        """Returns bool (height, width)."""
        frame = np.zeros(size, bool)
        frame[self.slices] = self.pixels
        return frame


def match_masks(first: list[BoxMask], second: list[BoxMask], min_iou: float) -> list[tuple[int, int]]:
    """Returns one-to-one index pairs that overlap by at least `min_iou`, the best overlaps first."""
    a, b = (np.array([mask.box for mask in side]).reshape(-1, 4) for side in (first, second))
    touching = (np.minimum(a[:, None, 2:], b[:, 2:]) > np.maximum(a[:, None, :2], b[:, :2])).all(2)
    candidates = []
    for i, j in np.argwhere(touching).tolist():
        shared = first[i].overlap(second[j])
        iou = shared / max(first[i].area + second[j].area - shared, 1)
        if iou >= min_iou:
            candidates.append((-iou, i, j))
    pairs: dict[int, int] = {}
    taken = set()
    for _, i, j in sorted(candidates):
        if i not in pairs and j not in taken:
            pairs[i] = j
            taken.add(j)
    return list(pairs.items())


def room_around(mask: np.ndarray) -> np.ndarray:
    """Returns for each pixel, n where the square of side 2n − 1 around it is the largest inside
    bool `mask`.
    """
    return cv2.distanceTransform(np.pad(mask.view(np.uint8), 1), cv2.DIST_C, 3)[1:-1, 1:-1]
