"""Every model ends in a segmentation: one label map and its lesions."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import cv2
import numpy as np

from ..photo.classes import NORMAL_SKIN, count_lesion_classes
from ..photo.masks import BoxMask
from ..photo.scale import LesionSize, Scale

# Less skin than this share of the frame is stray pixels, not a body.
MIN_SKIN_SHARE = 0.005
# A lesion stays one if this much of it lies outside the markers.
MIN_BESIDE_MARKER = 0.25
# A band of this many pixels stays in the processor's cache, which makes counting three times as quick.
CACHED_PIXELS = 2**18


@dataclass(frozen=True)
class Region:
    """A region is one labelled or detected object. `class_index` counts from 0; its label is one more."""

    class_index: int
    mask: BoxMask
    score: float = 1.0


@dataclass(frozen=True)
class Segmentation:
    """`labels` is uint8 (H, W), upright: 0 background, k the k-th of `class_names`.

    `reasons` are keys of `REASONS`. With any, the outlines stand but the count, share and areas are None.
    `certainty`, 0–1, ranks photos by how right their outlines are likely to be. `scale` is None
    unless real areas were asked for.
    """

    labels: np.ndarray
    lesions: list[Region]
    class_names: tuple[str, ...]
    reasons: tuple[str, ...] = ()
    certainty: float = 1.0
    scale: Scale | None = None

    @property
    def status(self) -> str:
        return "review" if self.reasons else "ok"

    def accepted(self) -> "Segmentation":
        """Returns the same outlines with their figures, for someone who has checked them."""
        return replace(self, reasons=())

    def scaled(self, scale: Scale) -> "Segmentation":
        """Returns the segmentation with real areas, and with the markers left out of skin and lesions."""
        if not scale.cards:
            return replace(self, scale=scale)
        labels = self.labels.copy()
        for card in scale.cards:
            cv2.fillConvexPoly(labels, card.round().astype(np.int32), 0)
        lesions = []
        for lesion in self.lesions:
            mask = lesion.mask
            left = BoxMask.tight(mask.pixels & (labels[mask.slices] > 0), mask.left, mask.top)
            # The rim of a marker that was taken for a lesion is no lesion.
            if left.area >= MIN_BESIDE_MARKER * mask.area:
                lesions.append(replace(lesion, mask=left))
            else:
                labels[left.slices][left.pixels] = 0
        return replace(self, labels=labels, lesions=lesions, scale=scale)

    @classmethod
    def of_regions(
        cls, regions: list[Region], size: tuple[int, int], class_names: Sequence[str]
    ) -> "Segmentation":
        lesions = [region for region in regions if region.class_index < count_lesion_classes(class_names)]
        return cls(paint_labels(regions, size), lesions, tuple(class_names))

    @cached_property
    def class_pixels(self) -> list[int]:
        """Counts the pixels of each class, without background."""
        labels = range(1, len(self.class_names) + 1)
        bands = np.array_split(self.labels, 1 + self.labels.size // CACHED_PIXELS)
        return [int(sum(np.count_nonzero(band == label) for band in bands)) for label in labels]

    @property
    def lesion_pixels(self) -> int:
        return sum(self.class_pixels[: count_lesion_classes(self.class_names)])

    @property
    def lesion_count(self) -> int | None:
        return None if self.reasons else len(self.lesions)

    @property
    def lesion_share(self) -> float | None:
        """The share is lesion over visible skin, 0–1. It is None where no skin is marked."""
        skin = sum(self.class_pixels)
        if self.reasons or NORMAL_SKIN not in self.class_names or skin <= MIN_SKIN_SHARE * self.labels.size:
            return None
        return self.lesion_pixels / skin

    @cached_property
    def lesion_masks(self) -> list[BoxMask]:
        """Each lesion has its own part of the label map, so that together they never exceed the total."""
        taken, masks = np.zeros(self.labels.shape, bool), []
        for lesion in self.lesions:
            mask = lesion.mask
            own = mask.pixels & self._is_lesion(self.labels[mask.slices]) & ~taken[mask.slices]
            masks.append(BoxMask.tight(own, mask.left, mask.top))
            taken[mask.slices] |= own
        return masks

    @property
    def lesion_cm2(self) -> float | None:
        """The area of all lesions is None with `reasons`, with `no_area` or without a scale."""
        return None if self.reasons else self._area_cm2

    @property
    def no_area(self) -> str | None:
        """A key of `NO_AREA` says why an area that was asked for cannot be given."""
        if self.scale is None or self._area_cm2 is not None:
            return None
        return self.scale.fault or "marker_far"

    @cached_property
    def lesion_sizes(self) -> list[LesionSize | None]:
        """Each of `lesions` has a size, unless `lesion_cm2` is None or it lies too far from the marker."""
        if self.scale is None or self.lesion_cm2 is None:
            return [None] * len(self.lesions)
        return [self.scale.size(mask) for mask in self.lesion_masks]

    @cached_property
    def _area_cm2(self) -> float | None:
        return self.scale.area_cm2(BoxMask.tight(self._is_lesion(self.labels))) if self.scale else None

    def _is_lesion(self, labels: np.ndarray) -> np.ndarray:
        return labels - np.uint8(1) < count_lesion_classes(self.class_names)  # Background wraps to 255.


def paint_labels(regions: Iterable[Region], size: tuple[int, int]) -> np.ndarray:
    """Paints a label map of `size` (height, width). The earlier class wins, so lesions beat skin."""
    labels = np.zeros(size, np.uint8)
    for region in sorted(regions, key=lambda region: -region.class_index):
        np.copyto(labels[region.mask.slices], region.class_index + 1, where=region.mask.pixels)
    return labels
