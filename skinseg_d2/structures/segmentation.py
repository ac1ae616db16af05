"""What every model ends in: one label map and its lesions."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import cv2
import numpy as np

from ..photo.classes import NORMAL_SKIN, count_lesion_classes
from ..photo.masks import BoxMask

# Less skin than this share of the frame is stray pixels, not a body.
MIN_SKIN_SHARE = 0.005


@dataclass(frozen=True)
class Region:
    """One labelled or detected object. `class_index` counts from 0; its label is one more."""

    class_index: int
    mask: BoxMask
    score: float = 1.0


@dataclass(frozen=True)
class Segmentation:
    """`labels` is uint8 (H, W), upright: 0 background, k the k-th of `class_names`.

    `reasons` are keys of `REASONS`. With any, the outlines stand but the count and the share are None.
    `certainty`, 0–1, ranks photos by how right their outlines are likely to be.
    """

    labels: np.ndarray
    lesions: list[Region]
    class_names: tuple[str, ...]
    reasons: tuple[str, ...] = ()
    certainty: float = 1.0

    @property
    def status(self) -> str:
        return "review" if self.reasons else "ok"

    def accepted(self) -> "Segmentation":
        """The same outlines with their figures, for someone who has checked them."""
        return replace(self, reasons=())

    @classmethod
    def of_regions(
        cls, regions: list[Region], size: tuple[int, int], class_names: Sequence[str]
    ) -> "Segmentation":
        lesions = [region for region in regions if region.class_index < count_lesion_classes(class_names)]
        return cls(paint_labels(regions, size), lesions, tuple(class_names))

    @cached_property
    def class_pixels(self) -> list[int]:
        """The pixels of each class, without background."""
        labels = range(1, len(self.class_names) + 1)
        return [cv2.countNonZero((self.labels == label).view(np.uint8)) for label in labels]

    @property
    def lesion_pixels(self) -> int:
        return sum(self.class_pixels[: count_lesion_classes(self.class_names)])

    @property
    def lesion_count(self) -> int | None:
        return None if self.reasons else len(self.lesions)

    @property
    def lesion_share(self) -> float | None:
        """Lesion over visible skin, 0–1. None with no normal-skin class or no skin in the photo."""
        skin = sum(self.class_pixels)
        if self.reasons or NORMAL_SKIN not in self.class_names or skin <= MIN_SKIN_SHARE * self.labels.size:
            return None
        return self.lesion_pixels / skin


def paint_labels(regions: Iterable[Region], size: tuple[int, int]) -> np.ndarray:
    """The label map of `size` (height, width). The earlier class wins an overlap, so lesions beat skin."""
    labels = np.zeros(size, np.uint8)
    for region in sorted(regions, key=lambda region: -region.class_index):
        np.copyto(labels[region.mask.slices], region.class_index + 1, where=region.mask.pixels)
    return labels
