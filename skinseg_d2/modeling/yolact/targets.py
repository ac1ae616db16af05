"""Each anchor's target is worked out on the CPU, so that a GPU never has to be waited for."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import torch
from detectron2.structures import BitMasks, Instances, PolygonMasks
from torch import Tensor

from ..blocks import bilinear, send
from ..pixel_loss import class_shares
from .anchors import BOX_CODER, NEGATIVE, match

NEGATIVES_PER_POSITIVE = 3
# So that a photo with no instance still teaches what background is.
MIN_NEGATIVES = 12


@dataclass
class Targets:
    """These are a batch's targets. M of the P positives, in the order of their images, also train their
    masks.
    """

    images: Tensor  # (P,)
    anchors: Tensor  # (P,)
    classes: Tensor  # (P,)
    deltas: Tensor  # (P, 4)
    is_negative: Tensor  # (N, A)
    negative_quota: Tensor  # bool (N, most): which ranks of an image's hardest negatives count
    masked: Tensor  # (M,), into the positives
    masks_per_image: list[int]
    mask_weights: Tensor  # (M,), above 1 where they stand in for positives that were left out
    mask_boxes: Tensor  # (M, 4)
    masks: Tensor  # bool (M, h, w)
    semantic: Tensor  # float, shaped as the semantic logits

    def to(self, device: torch.device) -> "Targets":
        tensors: dict[str, Any] = {k: send(v, device) for k, v in vars(self).items() if torch.is_tensor(v)}
        return replace(self, **tensors)


@dataclass
class Assigner:
    anchors: Tensor
    window: int
    masks_per_image: int
    semantic_labels: bool

    def __call__(self, items: list[dict[str, Any]], prototypes: Tensor, semantic_logits: Tensor) -> Targets:
        """Only the shapes of `prototypes` and `semantic_logits` are read."""
        truths = [item["instances"].to("cpu") for item in items]
        boxes = [t.gt_boxes.tensor * self.window / torch.tensor(t.image_size[::-1] * 2) for t in truths]
        masks = [_bitmasks(truth) for truth in truths]
        matches = torch.stack([match(image_boxes, self.anchors) for image_boxes in boxes])
        images, anchors = torch.nonzero(matches >= 0).unbind(1)
        instances = matches[images, anchors] + torch.tensor([0, *map(len, truths)]).cumsum(0)[images]
        matched_boxes = torch.cat(boxes)[instances]

        counts = images.bincount(minlength=len(truths))
        quotas = (NEGATIVES_PER_POSITIVE * counts).clamp(min=MIN_NEGATIVES)
        is_negative = matches == NEGATIVE
        quotas = torch.minimum(quotas, is_negative.sum(1))
        by_image = torch.arange(len(images)).split(counts.tolist())
        sampled = [own[torch.randperm(len(own))[: self.masks_per_image]] for own in by_image]
        masked = torch.cat(sampled)
        semantic = [
            _label_shares(item.get("sem_seg"), truth.gt_classes, own, semantic_logits)
            if self.semantic_labels
            else _class_planes(truth.gt_classes, own, semantic_logits)
            for item, truth, own in zip(items, truths, masks, strict=True)
        ]
        return Targets(
            images=images,
            anchors=anchors,
            classes=torch.cat([truth.gt_classes for truth in truths])[instances],
            deltas=BOX_CODER.get_deltas(self.anchors[anchors], matched_boxes),
            is_negative=is_negative,
            negative_quota=torch.arange(int(quotas.max())) < quotas[:, None],
            masked=masked,
            masks_per_image=list(map(len, sampled)),
            mask_weights=(counts / self.masks_per_image).clamp(min=1)[images[masked]],
            mask_boxes=matched_boxes[masked],
            masks=torch.cat([_shrink(m, prototypes.shape[-2:]) for m in masks])[instances[masked]],
            semantic=torch.stack(semantic),
        )


def _bitmasks(truth: Instances) -> Tensor:
    masks = truth.gt_masks
    if isinstance(masks, PolygonMasks):
        masks = BitMasks.from_polygon_masks(masks, *truth.image_size)
    return masks.tensor


def _shrink(masks: Tensor, size: Sequence[int]) -> Tensor:
    if not len(masks):
        return masks.new_zeros((0, *size))
    return bilinear(masks[None].view(torch.uint8).float(), size)[0] > 0.5


def _class_planes(classes: Tensor, masks: Tensor, logits: Tensor) -> Tensor:
    shrunk = _shrink(masks, logits.shape[-2:]).float()
    return torch.zeros(logits.shape[1:]).index_add_(0, classes, shrunk).clamp(max=1)


def _label_shares(labels: Tensor | None, classes: Tensor, masks: Tensor, logits: Tensor) -> Tensor:
    if labels is not None:
        return class_shares(labels.cpu()[None], logits)[0]
    labels = torch.zeros(masks.shape[1:], dtype=torch.uint8)
    for class_index in reversed(classes.unique().tolist()):
        covered = masks[classes == class_index].view(torch.uint8).amax(0)
        labels = labels * (1 - covered) + covered * (class_index + 1)
    return class_shares(labels[None], logits)[0]
