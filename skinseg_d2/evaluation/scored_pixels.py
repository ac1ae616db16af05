"""Pixels that the truth ignores are taken out of it and of what a model found."""

from dataclasses import replace

from ..photo.masks import BoxMask
from ..structures.segmentation import Segmentation


def outside(found: Segmentation, ignored: BoxMask | None) -> Segmentation:
    """Ignored pixels become background, and a lesion that lies mostly in them is dropped."""
    if ignored is None:
        return found
    labels = found.labels.copy()
    labels[ignored.slices][ignored.pixels] = 0
    lesions = [
        replace(lesion, mask=lesion.mask.without(ignored))
        for lesion in found.lesions
        if lesion.mask.overlap(ignored) <= lesion.mask.area / 2
    ]
    return replace(found, labels=labels, lesions=lesions)
