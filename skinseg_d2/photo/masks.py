"""Masks stored inside their boxes, so that cost follows a lesion's size and not the photo's."""

from dataclasses import dataclass
from functools import cached_property

import cv2
import numpy as np


@dataclass(frozen=True, eq=False)
class BoxMask:
    """Bool `pixels` (h, w) whose first pixel lies at column `left`, row `top` of the photo."""

    left: int
    top: int
    pixels: np.ndarray

    @classmethod
    def tight(cls, pixels: np.ndarray, left: int = 0, top: int = 0) -> "BoxMask":
        """A copy of bool `pixels` cut to its set pixels; 0×0 if there are none."""
        x, y, width, height = cv2.boundingRect(pixels.view(np.uint8)) if pixels.size else (0, 0, 0, 0)
        return cls(left + x, top + y, pixels[y : y + height, x : x + width].copy())

    @property
    def box(self) -> tuple[int, int, int, int]:
        """x1, y1, x2, y2, with the far edges exclusive."""
        height, width = self.pixels.shape
        return self.left, self.top, self.left + width, self.top + height

    @property
    def slices(self) -> tuple[slice, slice]:
        """Indexes the box in an array of the photo's size."""
        x1, y1, x2, y2 = self.box
        return slice(y1, y2), slice(x1, x2)

    @cached_property
    def area(self) -> int:
        return int(np.count_nonzero(self.pixels))

    def within(self, box: tuple[int, int, int, int]) -> "BoxMask":
        """The part inside `box`, in the box's own coordinates."""
        x1, y1, x2, y2 = box
        rows = slice(max(y1 - self.top, 0), max(y2 - self.top, 0))
        columns = slice(max(x1 - self.left, 0), max(x2 - self.left, 0))
        return BoxMask.tight(self.pixels[rows, columns], max(self.left - x1, 0), max(self.top - y1, 0))

    def overlap(self, other: "BoxMask") -> int:
        """The number of pixels in both."""
        part = self.within(other.box)
        return int(np.count_nonzero(other.pixels[part.slices] & part.pixels))

    def full(self, size: tuple[int, int]) -> np.ndarray:
        """Bool (height, width)."""
        frame = np.zeros(size, bool)
        frame[self.slices] = self.pixels
        return frame
