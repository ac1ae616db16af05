"""YOLACT++'s five losses."""

from collections.abc import Mapping
from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor

from ..blocks import bilinear
from ..pixel_loss import class_shares, segmentation_loss
from .anchors import BOX_CODER, NEGATIVE, match
from .heads import MaskIoUNet
from .outputs import Outputs, mask_logits

NEGATIVES_PER_POSITIVE = 3
# So that a photo with no instance still teaches what background is.
MIN_NEGATIVES = 12
MIN_CELLS_FOR_IOU = 25


class Target(NamedTuple):
    classes: Tensor  # (G,)
    boxes: Tensor  # (G, 4)
    masks: Tensor  # bool (G, H, W) over the window, at any resolution

    def shrunk(self, like: Tensor) -> Tensor:
        """The masks, float (G, h, w), at the size of `like`."""
        if not len(self.masks):
            return like.new_zeros((0, *like.shape[-2:]), dtype=torch.float32)
        return (bilinear(self.masks[:, None].float(), like.shape[-2:])[:, 0] > 0.5).float()


class Criterion:
    def __init__(self, weights: Mapping[str, float], masks_per_image: int, semantic_labels: bool) -> None:
        self.weights = weights
        self.masks_per_image = masks_per_image
        self.semantic_loss = _label_map_loss if semantic_labels else _auxiliary_loss

    def __call__(
        self, outputs: Outputs, targets: list[Target], anchors: Tensor, rescorer: MaskIoUNet | None
    ) -> dict[str, Tensor]:
        matches = torch.stack([match(target.boxes, anchors) for target in targets])
        images, positives = torch.nonzero(matches >= 0).unbind(1)
        first_of_image = images.new_tensor([0] + [len(target.boxes) for target in targets]).cumsum(0)
        instances = matches[images, positives] + first_of_image[images]
        classes = torch.cat([target.classes for target in targets])[instances]
        boxes = torch.cat([target.boxes for target in targets])[instances]
        deltas = BOX_CODER.get_deltas(anchors[positives], boxes)

        chosen, weights, counts = self._sample(images, len(targets))
        coefficients = outputs.coefficients(images[chosen], positives[chosen]).split(counts)
        logits = torch.cat(list(map(mask_logits, coefficients, outputs.prototypes)))
        truth = torch.cat([target.shrunk(logits) for target in targets])[instances[chosen]]
        crops, cells = outputs.crops(boxes[chosen]), outputs.in_cells(boxes[chosen])
        areas = (cells[:, 2:] - cells[:, :2]).prod(1).clamp(min=1)
        entropy = F.binary_cross_entropy_with_logits(logits, truth, crops, reduction="none").sum((1, 2))

        sums = {
            "class": _class_loss(outputs.class_logits, matches, (images, positives), classes),
            "box": F.smooth_l1_loss(outputs.box_deltas(images, positives), deltas, reduction="sum"),
            "mask": (weights * entropy / areas).sum(),
        }
        if rescorer is not None:
            sums["mask_iou"] = _mask_iou_loss(rescorer, logits.sigmoid() * crops, truth, classes[chosen])
        losses = {name: total / max(len(positives), len(targets)) for name, total in sums.items()}
        losses["semantic"] = self.semantic_loss(outputs.semantic_logits.float(), targets)
        return {f"loss_{name}": self.weights[name] * loss for name, loss in losses.items()}

    def _sample(self, images: Tensor, image_count: int) -> tuple[Tensor, Tensor, list[int]]:
        """Which positives train their mask, the weight that makes up for the rest, and how many an image."""
        chosen, weights, first = [], [], 0
        for count in images.bincount(minlength=image_count).tolist():
            chosen.append(first + torch.randperm(count)[: self.masks_per_image])
            weights.append(torch.full(chosen[-1].shape, max(count / self.masks_per_image, 1.0)))
            first += count
        return (
            torch.cat(chosen).to(images.device),
            torch.cat(weights).to(images.device),
            list(map(len, chosen)),
        )


def _class_loss(logits: Tensor, matches: Tensor, positives: tuple[Tensor, Tensor], classes: Tensor) -> Tensor:
    """Cross-entropy of the positives and of each image's hardest negatives."""
    with torch.no_grad():
        by_class = logits.permute(2, 0, 1).contiguous()
        hardness = (by_class[1:].logsumexp(0) - by_class[0]).masked_fill(matches != NEGATIVE, -torch.inf)
        quotas = (NEGATIVES_PER_POSITIVE * (matches >= 0).sum(1)).clamp(MIN_NEGATIVES, matches.shape[1])
        values, ranked = hardness.topk(int(quotas.max()), dim=1)
        within = torch.arange(ranked.shape[1], device=logits.device) < quotas[:, None]
        images, ranks = torch.nonzero(within & ~values.isneginf()).unbind(1)
    rows = torch.cat([positives[0], images]) * matches.shape[1] + torch.cat(
        [positives[1], ranked[images, ranks]]
    )
    labels = torch.cat([classes + 1, torch.zeros_like(images)])
    return F.cross_entropy(logits.flatten(0, 1).index_select(0, rows), labels, reduction="sum")


def _mask_iou_loss(rescorer: MaskIoUNet, masks: Tensor, truth: Tensor, classes: Tensor) -> Tensor:
    found, true_cells = masks > 0.5, truth.sum((1, 2))
    shared = (found * truth).sum((1, 2))
    iou = shared / (found.sum((1, 2)) + true_cells - shared).clamp(min=1)
    large = torch.nonzero(true_cells > MIN_CELLS_FOR_IOU)[:, 0]
    return F.smooth_l1_loss(
        rescorer(masks.index_select(0, large), classes[large]), iou[large], reduction="sum"
    )


def _auxiliary_loss(logits: Tensor, targets: list[Target]) -> Tensor:
    """One sigmoid a class: summed over classes, averaged over cells and images."""
    truth = torch.zeros_like(logits)
    for planes, target in zip(truth, targets, strict=True):
        planes.index_add_(0, target.classes, target.shrunk(logits))
    return F.binary_cross_entropy_with_logits(logits, truth.clamp(max=1)) * logits.shape[1]


def _label_map_loss(logits: Tensor, targets: list[Target]) -> Tensor:
    shares = []
    for target in targets:
        labels = target.masks.new_zeros(target.masks.shape[1:], dtype=torch.uint8)
        for class_index in reversed(target.classes.unique().tolist()):
            covered = target.masks[target.classes == class_index].view(torch.uint8).amax(0)
            labels.masked_fill_(covered.view(torch.bool), class_index + 1)
        shares.append(class_shares(labels[None], logits))
    return segmentation_loss(logits, torch.cat(shares))[0]
