"""From a cached photo to a model's input dict."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import cv2
import numpy as np
import torch
from detectron2.structures import BitMasks, Boxes, Instances

from ..photo.classes import NORMAL_SKIN, count_lesion_classes
from ..photo.framing import Framing
from ..photo.segmentation import Region, paint_labels
from .augment import Augmentation, swap_backdrop, warp_mask
from .cache import Sample

# What is left of an instance cut by the window's edge is too little to learn from below this.
MIN_INSTANCE_PIXELS = 4


@dataclass(frozen=True)
class TrainMapper:
    """Gives `image`, `file_name`, and either `instances` or a label map `sem_seg` and `weak_image`.

    `weak_image` is the same view without the changes of colour.
    """

    class_names: Sequence[str]
    framing: Framing
    augmentation: Augmentation
    instances: bool

    def __call__(self, sample: Sample, rng: np.random.Generator) -> dict[str, Any]:
        side, lesion_classes = self.framing.window, count_lesion_classes(self.class_names)
        lesions = [region.mask for region in sample.regions if region.class_index < lesion_classes]
        view = self.augmentation.choose_view(
            rng, sample, self.framing.working_size(sample.size), side, lesions
        )
        if self.instances:
            image = cv2.warpAffine(sample.pixels, view, (side, side), borderValue=(rng.uniform(0, 255),) * 3)
            regions = [replace(region, mask=warp_mask(region.mask, view, side)) for region in sample.regions]
            labels = paint_labels(regions, (side, side))
        else:
            # A label map can be mirrored with its photo, so no empty border is needed.
            labels = paint_labels(sample.regions, sample.pixels.shape[:2])
            image, labels = (
                cv2.warpAffine(array, view, (side, side), flags=flags, borderMode=cv2.BORDER_REFLECT)
                for array, flags in ((sample.pixels, cv2.INTER_LINEAR), (labels, cv2.INTER_NEAREST))
            )
        has_skin = NORMAL_SKIN in self.class_names and len(lesions) < len(sample.regions)
        if has_skin and rng.random() < self.augmentation.backdrops:
            image = swap_backdrop(rng, image, labels > 0)

        item = {"file_name": sample.name, "image": _channels_first(self.augmentation.recolour(rng, image))}
        if self.instances:
            return item | {"instances": _instances(regions, side)}
        return item | {"sem_seg": torch.from_numpy(labels), "weak_image": _channels_first(image)}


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
