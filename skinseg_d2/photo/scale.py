"""A scale turns a photo's pixels into millimetres on the skin, which it takes to be flat."""

from dataclasses import dataclass
from math import inf
from typing import NamedTuple

import cv2
import numpy as np

from .masks import BoxMask

PIXEL_SIDES = np.array([(-0.5, 0), (0.5, 0), (0, -0.5), (0, 0.5)])


class LesionSize(NamedTuple):
    """The length is the longest distance across a lesion, and the width its extent square to that."""

    area_cm2: float
    length_mm: float
    width_mm: float


@dataclass(frozen=True, eq=False)
class Scale:
    """`to_mm` is a (3, 3) homography from the full-size photo, with pixel centres at whole numbers.

    It is None where `fault`, a key of `markers.NO_AREA`, says why. It holds up to `reach` pixels from
    `centre`. `cards` are the (4, 2) corners of the markers in the photo, with their white margins.
    """

    to_mm: np.ndarray | None = None
    fault: str | None = None
    cards: tuple[np.ndarray, ...] = ()
    centre: tuple[float, float] = (0, 0)
    reach: float = inf

    def area_cm2(self, mask: BoxMask) -> float | None:
        """The area is None without a scale, or if the mask's pixels lie out of reach on average."""
        if self.to_mm is None:
            return None
        if not mask.area:
            return 0.0
        rows = np.pad(mask.pixels, ((0, 0), (1, 1)))
        y, x = np.divmod(np.flatnonzero(rows[:, 1:] != rows[:, :-1]), rows.shape[1] - 1)
        ends = np.column_stack([x + mask.left - 0.5, y + mask.top, np.ones(len(x))]).reshape(-1, 2, 3)
        lengths = ends[:, 1, 0] - ends[:, 0, 0]
        distance = np.average(np.linalg.norm(ends[..., :2].mean(1) - self.centre, axis=1), weights=lengths)
        near, far = (ends @ self.to_mm[2]).T
        if distance > self.reach or min(near.min(), far.min()) <= 0:  # The second is beyond the horizon.
            return None
        # A pixel covers det / w³, where w is linear along a row, so each run has a closed integral.
        runs = lengths * (near + far) / (2 * near**2 * far**2)
        return float(abs(np.linalg.det(self.to_mm)) * runs.sum() / 100)

    def size(self, mask: BoxMask) -> LesionSize | None:
        area = self.area_cm2(mask)
        if area is None or self.to_mm is None:
            return None
        if not area:
            return LesionSize(0.0, 0.0, 0.0)
        outlines, _ = cv2.findContours(mask.pixels.view(np.uint8), cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)
        hull = cv2.convexHull(np.concatenate(outlines)) + PIXEL_SIDES + (mask.left, mask.top)
        points = project(self.to_mm, hull) @ (1, 1j)
        chords = (points[:, None] - points).ravel()
        longest = chords[np.abs(chords).argmax()]
        return LesionSize(area, float(abs(longest)), float(np.ptp((points * abs(longest) / longest).imag)))

    def pixels_per_mm(self, point: tuple[float, float] | None = None) -> float | None:
        """The scale at an (x, y) of the photo, or at the marker, as a mean over directions."""
        if self.to_mm is None:
            return None
        depth = self.to_mm[2] @ (*(point or self.centre), 1)
        return float(np.sqrt(abs(depth**3 / np.linalg.det(self.to_mm))))


def project(homography: np.ndarray, points: np.ndarray) -> np.ndarray:
    """Maps (…, 2) points, and returns them as (N, 2)."""
    return cv2.perspectiveTransform(np.asarray(points, float).reshape(-1, 1, 2), homography)[:, 0]
