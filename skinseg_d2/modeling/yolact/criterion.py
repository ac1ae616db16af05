"""YOLACT++ has these five losses."""

from collections.abc import Mapping
from dataclasses import dataclass

import torch
import torch.nn.functional as F
from torch import Tensor

from ..pixel_loss import segmentation_loss, stress_detail
from .heads import MaskIoUNet
from .outputs import Outputs, mask_logits
from .targets import Targets

MIN_CELLS_FOR_IOU = 25


@dataclass
class Criterion:
    weights: Mapping[str, float]
    semantic_labels: bool

    def __call__(self, outputs: Outputs, targets: Targets, rescorer: MaskIoUNet | None) -> dict[str, Tensor]:
        coefficients = outputs.coefficients(targets.images[targets.masked], targets.anchors[targets.masked])
        logits = torch.cat(
            list(map(mask_logits, coefficients.split(targets.masks_per_image), outputs.prototypes))
        )
        truth, crops = targets.masks.float(), outputs.crops(targets.mask_boxes)
        cells = outputs.in_cells(targets.mask_boxes)
        areas = (cells[:, 2:] - cells[:, :2]).prod(1).clamp(min=1)
        entropy = F.binary_cross_entropy_with_logits(logits, truth, crops, reduction="none").sum((1, 2))
        deltas = outputs.box_deltas(targets.images, targets.anchors)

        sums = {
            "class": _class_loss(outputs.class_logits, targets),
            "box": F.smooth_l1_loss(deltas, targets.deltas, reduction="sum"),
            "mask": (targets.mask_weights * entropy / areas).sum(),
        }
        if rescorer is not None:
            masks = logits.sigmoid() * crops
            sums["mask_iou"] = _mask_iou_loss(rescorer(masks, targets.classes[targets.masked]), masks, truth)
        positives = max(len(targets.anchors), len(outputs.prototypes))
        losses = {name: total / positives for name, total in sums.items()}
        losses["semantic"] = self._semantic_loss(outputs.semantic_logits.float(), targets.semantic)
        return {f"loss_{name}": self.weights[name] * loss for name, loss in losses.items()}

    def _semantic_loss(self, logits: Tensor, truth: Tensor) -> Tensor:
        if self.semantic_labels:
            return segmentation_loss(logits, stress_detail(truth, self.weights.get("detail", 0)))[0]
        # The authors': one sigmoid a class, summed over classes, averaged over cells and images.
        return F.binary_cross_entropy_with_logits(logits, truth) * logits.shape[1]


def _class_loss(logits: Tensor, targets: Targets) -> Tensor:
    """Returns cross-entropy of the positives and of each image's hardest negatives."""
    images, anchors = targets.is_negative.shape
    with torch.no_grad():
        by_class = logits.permute(2, 0, 1).contiguous()
        hardness = torch.where(targets.is_negative, by_class[1:].logsumexp(0) - by_class[0], -torch.inf)
        hardest = hardness.topk(targets.negative_quota.shape[1], dim=1).indices
    negatives = (hardest + anchors * torch.arange(images, device=logits.device)[:, None]).flatten()
    rows = torch.cat([targets.images * anchors + targets.anchors, negatives])
    # Background is 0; ranks past an image's quota get -1 and are ignored.
    labels = torch.cat([targets.classes + 1, targets.negative_quota.flatten().long() - 1])
    return F.cross_entropy(
        logits.flatten(0, 1).index_select(0, rows), labels, ignore_index=-1, reduction="sum"
    )


def _mask_iou_loss(predicted: Tensor, masks: Tensor, truth: Tensor) -> Tensor:
    found, true_cells = (masks > 0.5).float(), truth.sum((1, 2))
    shared = (found * truth).sum((1, 2))
    iou = shared / (found.sum((1, 2)) + true_cells - shared).clamp(min=1)
    return (F.smooth_l1_loss(predicted, iou, reduction="none") * (true_cells > MIN_CELLS_FOR_IOU)).sum()
