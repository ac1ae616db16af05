"""Equations 1–6 of Kim et al. give the mask, the pseudo-labels and both directions of pasting."""

from typing import Any

import cv2
import numpy as np
import torch
import torch.nn.functional as F
from detectron2.structures import BitMasks, Instances
from torch import Tensor

from ..data.mapper import MIN_INSTANCE_PIXELS, instances_of
from ..modeling.blocks import bilinear
from ..modeling.pixel_loss import class_shares
from ..photo.masks import BoxMask
from ..structures.segmentation import Region


def paste_mask(side: int, box_side: float) -> Tensor:
    """Returns M, bool (side, side): true but for one box, at a random place, of `box_side` times the side."""
    box = int(side * box_side)
    top, left = torch.randint(side - box + 1, (2,)).tolist()
    mask = torch.ones(side, side, dtype=torch.bool)
    mask[top : top + box, left : left + box] = False
    return mask


def paste_both_ways(labelled: Tensor, unlabelled: Tensor, mask: Tensor) -> Tensor:
    """Pastes images or label maps: first the inward half, labelled where M is 1, then the outward half."""
    (labelled_i, labelled_j), (unlabelled_p, unlabelled_q) = labelled.chunk(2), unlabelled.chunk(2)
    return torch.cat(
        [torch.where(mask, labelled_j, unlabelled_p), torch.where(mask, unlabelled_q, labelled_i)]
    )


def pseudo_labels(guesses: Tensor, side: int, threshold: float) -> Tensor:
    """Returns uint8 (N, side, side): the likeliest class where the classes together pass
    `threshold`, else 0.
    """
    probabilities = guesses[:, 1:]
    if guesses.shape[-1] != side:
        probabilities = bilinear(probabilities, (side, side))
    found = probabilities.sum(1) > threshold
    return (found if probabilities.shape[1] == 1 else found * (probabilities.argmax(1) + 1)).to(torch.uint8)


def taught_item(item: dict[str, Any], guess: Tensor, lesion_classes: int) -> dict[str, Any]:
    """An unlabelled item takes a `guess` (C + 1, h, w) as its labels, and its patches as instances."""
    side = item["image"].shape[-1]
    shares = (guess if guess.shape[-1] == side else bilinear(guess[None], (side, side))[0]).cpu()
    shares = F.normalize(shares.square(), p=1, dim=0)  # Sharper, or the student inherits its teachers' haze.
    labels = shares.numpy().argmax(0)
    regions = [Region(lesion_classes, BoxMask.tight(labels == lesion_classes + 1))]  # Skin is one instance.
    for index in range(lesion_classes):
        count, patches, boxes, _ = cv2.connectedComponentsWithStats((labels == index + 1).view(np.uint8))
        for number, (x, y, width, height, _) in zip(range(1, count), boxes[1:].tolist(), strict=True):
            regions.append(Region(index, BoxMask(x, y, patches[y : y + height, x : x + width] == number)))
    return item | {"sem_seg": shares, "instances": instances_of(regions, side)}


def paste_items(labelled: dict[str, Any], taught: dict[str, Any], is_labelled: Tensor) -> dict[str, Any]:
    """The result is `labelled` where bool `is_labelled` (S, S) holds, and a `taught_item` elsewhere."""
    truths = labelled["instances"], taught["instances"]
    masks = torch.cat([truths[0].gt_masks.tensor & is_labelled, truths[1].gt_masks.tensor & ~is_labelled])
    left = torch.tensor(
        [np.count_nonzero(mask) >= MIN_INSTANCE_PIXELS for mask in masks.numpy()], dtype=torch.bool
    )
    kept, classes = BitMasks(masks[left]), torch.cat([truth.gt_classes for truth in truths])[left]
    shares = class_shares(labelled["sem_seg"][None], taught["sem_seg"][None])[0]
    return labelled | {
        "image": labelled["image"].where(is_labelled, taught["image"]),
        "sem_seg": shares.where(is_labelled, taught["sem_seg"]),
        "instances": Instances(
            kept.image_size, gt_classes=classes, gt_masks=kept, gt_boxes=kept.get_bounding_boxes()
        ),
    }
