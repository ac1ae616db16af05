"""One photo's segmentation, with the reasons to doubt it."""

from dataclasses import dataclass
from functools import cached_property
from statistics import fmean
from typing import NamedTuple

import cv2
import numpy as np

from ..photo.classes import NORMAL_SKIN, count_lesion_classes
from ..photo.quality import photo_faults
from ..photo.segmentation import Segmentation

# As wide as the narrowest PASI area band.
MAX_FLIP_SHIFT = 0.1


class Flag(NamedTuple):
    title: str
    advice: str


FLAGS = {
    "blurred": Flag("Blurred", "Retake it in focus, with the camera held still."),
    "too_dark": Flag("Too dark", "Retake it in more light."),
    "too_bright": Flag("Overexposed", "Retake it without direct flash or sunlight."),
    "no_skin": Flag("No skin found", "Retake it with the skin filling more of the frame."),
    "unstable": Flag("Unsure", "The share moves when the photo is flipped. Check the outlines."),
}


@dataclass(frozen=True)
class Review:
    """`pixels` is the photo as decoded: RGB, upright, often smaller than `segmentation.labels`.

    `flipped` is the segmentation of its mirror image, at any size, where one was made.
    """

    pixels: np.ndarray
    segmentation: Segmentation
    flipped: Segmentation | None = None

    @cached_property
    def flags(self) -> tuple[str, ...]:
        """Keys of `FLAGS`."""
        flags = photo_faults(self.pixels, self.segmentation.labels)
        share = self.segmentation.lesion_share
        if share is None and NORMAL_SKIN in self.segmentation.class_names:
            flags.append("no_skin")
        if share is not None and self.flipped:
            again = self.flipped.lesion_share
            if again is None or abs(share - again) > MAX_FLIP_SHIFT:
                flags.append("unstable")
        return tuple(flags)

    @property
    def certainty(self) -> float:
        """0–1, for ranking: the lesions' mean score times their Dice with the flipped photo's."""
        if "no_skin" in self.flags:
            return 0.0
        scores = [lesion.score for lesion in self.segmentation.lesions]
        return fmean(scores or [1.0]) * self._flip_agreement()

    def _flip_agreement(self) -> float:
        if self.flipped is None:
            return 1.0
        back = self.flipped.labels[:, ::-1]
        labels = cv2.resize(self.segmentation.labels, back.shape[::-1], interpolation=cv2.INTER_NEAREST_EXACT)
        last = count_lesion_classes(self.segmentation.class_names)
        one, other = ((marked > 0) & (marked <= last) for marked in (labels, back))
        total = np.count_nonzero(one) + np.count_nonzero(other)
        return float(2 * np.count_nonzero(one & other) / total) if total else 1.0
