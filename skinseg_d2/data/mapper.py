"""From a cached photo to a model's input dict."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import cv2
import numpy as np
import torch
from detectron2.structures import BitMasks, Boxes, Instances

from ..photo.classes import count_lesion_classes
from ..photo.masks import BoxMask
from ..structures.framing import Framing
from ..structures.segmentation import Region, paint_labels
from .augment import Augmentation, swap_backdrop, warp_mask
from .cache import Sample

# What is left of an instance cut by the window's edge is too little to learn from below this.
MIN_INSTANCE_PIXELS = 4


class View(NamedTuple):
    image: np.ndarray
    weak_image: np.ndarray
    labels: np.ndarray
    regions: list[Region]


@dataclass(frozen=True)
class TrainMapper:
    """Gives `image`, `file_name`, and either `instances` or a label map `sem_seg` and `weak_image`.

    `weak_image` is the same view without the changes of colour.
    """

    class_names: Sequence[str]
    framing: Framing
    augmentation: Augmentation
    instances: bool

    def __call__(self, sample: Sample, others: Sequence[Sample], rng: np.random.Generator) -> dict[str, Any]:
        """`others` supply the rest of a mosaic."""
        side = self.framing.window
        if side % 2 == 0 and rng.random() < self.augmentation.mosaics:
            samples = [sample, *(others[index] for index in rng.integers(len(others), size=3))]
            view = _mosaic([self._view(part, side // 2, rng) for part in samples])
        else:
            samples, view = [sample], self._view(sample, side, rng)
        item = {"file_name": " + ".join(part.name for part in samples), "image": _channels_first(view.image)}
        if self.instances:
            return item | {"instances": _instances(view.regions, side)}
        return item | {
            "sem_seg": torch.from_numpy(view.labels),
            "weak_image": _channels_first(view.weak_image),
        }

    def _view(self, sample: Sample, side: int, rng: np.random.Generator) -> View:
        lesion_classes = count_lesion_classes(self.class_names)
        lesions = [region.mask for region in sample.regions if region.class_index < lesion_classes]
        warp = self.augmentation.choose_view(
            rng, sample, self.framing.working_size(sample.size), side, lesions
        )
        regions = []
        if self.instances:
            image = cv2.warpAffine(sample.pixels, warp, (side, side), borderValue=(rng.uniform(0, 255),) * 3)
            regions = [replace(region, mask=warp_mask(region.mask, warp, side)) for region in sample.regions]
            labels = paint_labels(regions, (side, side))
        else:
            # A label map can be mirrored with its photo, so no empty border is needed.
            labels = paint_labels(sample.regions, sample.pixels.shape[:2])
            image, labels = (
                cv2.warpAffine(array, warp, (side, side), flags=flags, borderMode=cv2.BORDER_REFLECT)
                for array, flags in ((sample.pixels, cv2.INTER_LINEAR), (labels, cv2.INTER_NEAREST))
            )
        has_normal_skin = len(lesions) < len(sample.regions)
        if has_normal_skin and rng.random() < self.augmentation.backdrops:
            image = swap_backdrop(rng, image, labels > 0)
        return View(self.augmentation.recolour(rng, image), image, labels, regions)


def _mosaic(quarters: list[View]) -> View:
    """Small lesions fill little of a photo; four crops around them teach four times as much in a step."""
    half = len(quarters[0].image)
    regions = [
        replace(
            r, mask=BoxMask(r.mask.left + place % 2 * half, r.mask.top + place // 2 * half, r.mask.pixels)
        )
        for place, quarter in enumerate(quarters)
        for r in quarter.regions
    ]
    image, weak_image, labels = (
        np.vstack([np.hstack(parts[:2]), np.hstack(parts[2:])])
        for parts in zip(*((q.image, q.weak_image, q.labels) for q in quarters), strict=True)
    )
    return View(image, weak_image, labels, regions)


def _channels_first(image: np.ndarray) -> torch.Tensor:
    return torch.from_numpy(image).permute(2, 0, 1)


def _instances(regions: list[Region], side: int) -> Instances:
    regions = [region for region in regions if region.mask.area >= MIN_INSTANCE_PIXELS]
    masks = np.zeros((len(regions), side, side), bool)
    for frame, region in zip(masks, regions, strict=True):
        frame[region.mask.slices] = region.mask.pixels
    return Instances(
        (side, side),
        gt_classes=torch.tensor([region.class_index for region in regions], dtype=torch.int64),
        gt_boxes=Boxes(torch.tensor([region.mask.box for region in regions])),
        gt_masks=BitMasks(torch.from_numpy(masks)),
    )
