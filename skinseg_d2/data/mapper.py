"""A cached photo becomes a model's input dict."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import cv2
import numpy as np
import torch
from detectron2.config import CfgNode
from detectron2.structures import BitMasks, Boxes, Instances

from ..config import class_names_in, framing_of
from ..photo.classes import count_lesion_classes
from ..photo.masks import BoxMask
from ..structures.findings import IGNORED
from ..structures.framing import Framing
from ..structures.segmentation import Region, paint_labels
from .augment import Augmentation, draw_marks, swap_backdrop, warp_mask
from .cache import Sample

# What is left of an instance cut by the window's edge is too little to learn from below this.
MIN_INSTANCE_PIXELS = 4
SUBJECT_VIEWS = 0.6


class View(NamedTuple):
    """The pictures of a view are (side, side, …); `guess` has a channel for each class, or none."""

    image: np.ndarray
    weak_image: np.ndarray
    labels: np.ndarray
    guess: np.ndarray
    regions: list[Region]


@dataclass(frozen=True)
class TrainMapper:
    """The mapper gives `image`, `file_name`, a label map `sem_seg` and, if asked to, `instances`.

    `weak_image` is the same view without the changes of colour. A sample with a teacher's `guess` gives that
    too, as uint8 probabilities (classes, side, side).
    """

    class_names: Sequence[str]
    framing: Framing
    augmentation: Augmentation
    instances: bool

    @classmethod
    def from_config(cls, cfg: CfgNode) -> "TrainMapper":
        augmentation = Augmentation(**{key.lower(): value for key, value in cfg.INPUT.AUGMENT.items()})
        return cls(class_names_in(cfg), framing_of(cfg), augmentation, cfg.MODEL.MASK_ON)

    def __call__(self, sample: Sample, others: Sequence[Sample], rng: np.random.Generator) -> dict[str, Any]:
        """`others` supply the rest of a mosaic."""
        side = self.framing.window
        labelled = {id(one) for one in others if one.regions}  # A scarce source is repeated in `others`.
        changes = self.augmentation.for_one_of(len(labelled), rng)
        if side % 2 == 0 and rng.random() < changes.mosaics:
            samples = [sample, *(others[index] for index in rng.integers(len(others), size=3))]
            view = _mosaic([self._view(part, side // 2, changes, rng) for part in samples])
        else:
            samples, view = [sample], self._view(sample, side, changes, rng)
        item = {
            "file_name": " + ".join(part.name for part in samples),
            "image": _channels_first(view.image),
            "weak_image": _channels_first(view.weak_image),
            "sem_seg": torch.from_numpy(view.labels),
        }
        if sample.guess is not None:
            return item | {"guess": _channels_first(view.guess)}
        return item | ({"instances": instances_of(view.regions, side)} if self.instances else {})

    def _view(self, sample: Sample, side: int, changes: Augmentation, rng: np.random.Generator) -> View:
        if sample.subject and rng.random() < SUBJECT_VIEWS:
            sample = sample.subject
        lesion_classes = count_lesion_classes(self.class_names)
        lesions = [region.mask for region in sample.regions if region.class_index < lesion_classes]
        working, size = self.framing.working_size(sample.size), sample.pixels.shape[:2]
        warp = changes.choose_view(rng, sample, working, side, lesions)
        # A label map can be mirrored with its photo, so only instances need an empty border.
        border = cv2.BORDER_CONSTANT if self.instances else cv2.BORDER_REFLECT

        def warped(
            array: np.ndarray, flags: int = cv2.INTER_LINEAR, fill: Sequence[float] = (0,)
        ) -> np.ndarray:
            return cv2.warpAffine(array, warp, (side, side), None, flags, border, tuple(fill))

        image, regions = (
            warped(sample.pixels, fill=_plain_backdrop(rng, sample.pixels) if self.instances else (0,)),
            [],
        )
        if self.instances:
            regions = [replace(region, mask=warp_mask(region.mask, warp, side)) for region in sample.regions]
            labels = paint_labels(regions, (side, side))
        else:
            labels = warped(paint_labels(sample.regions, size), cv2.INTER_NEAREST)
        if sample.ignored:
            ignored = warped(sample.ignored.full(size).view(np.uint8), cv2.INTER_NEAREST)
            labels[ignored > 0] = IGNORED
            if self.instances:  # A detector takes all that no instance covers for background.
                image = cv2.inpaint(image, ignored, 1, cv2.INPAINT_TELEA)
        guess = np.zeros((side, side, 0), np.uint8)
        if sample.guess is not None:
            guess = np.dstack([warped(cv2.resize(plane, size[::-1])) for plane in sample.guess])
        has_normal_skin = len(lesions) < len(sample.regions)
        if has_normal_skin and rng.random() < changes.backdrops:
            image = swap_backdrop(rng, image, labels > 0)
            guess[labels == 0] = 0
        if changes.marks and rng.random() < changes.marks:
            image = draw_marks(rng, image)
        return View(changes.recolour(rng, image), image, labels, guess, regions)


def _plain_backdrop(rng: np.random.Generator, pixels: np.ndarray) -> Sequence[float]:
    """The backdrop is grey or, so that colour alone makes no skin, the colour of the photo's own edge."""
    return cv2.mean(pixels[[0, -1]])[:3] if rng.random() < 0.4 else (rng.uniform(0, 255),) * 3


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
    image, weak_image, labels, guess = (
        np.vstack([np.hstack(parts[:2]), np.hstack(parts[2:])])
        for parts in zip(*(quarter[:4] for quarter in quarters), strict=True)
    )
    return View(image, weak_image, labels, guess, regions)


def _channels_first(image: np.ndarray) -> torch.Tensor:
    return torch.from_numpy(image).permute(2, 0, 1)


def instances_of(regions: list[Region], side: int) -> Instances:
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
