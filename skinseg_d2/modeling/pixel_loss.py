"""The pixel losses are Dice and cross-entropy. N: images, C: classes with background, H, W: the
logits' size.
"""

import torch
import torch.nn.functional as F
from torch import Tensor

EPSILON = 1e-6
DETAIL_CELLS = 11


def class_shares(labels: Tensor, logits: Tensor) -> Tensor:
    """Each class's share (N, C, H, W) of every cell of `logits`, from integer `labels` as large or larger.

    Shares keep the position of a boundary inside a cell, which a resized label map would lose. An ignored
    pixel has no share in any class. `labels` may also be shares already, (N, C, H, W).
    """
    if labels.is_floating_point():
        return pooled_like(labels, logits)
    classes = torch.arange(logits.shape[1], device=labels.device, dtype=labels.dtype)
    return pooled_like((labels[:, None] == classes[:, None, None]).float(), logits)


def stress_detail(shares: Tensor, weight: float) -> Tensor:
    """A cell counts up to 1 + `weight` times where it differs from those around it: in small lesions most."""
    if not weight:
        return shares
    around = shares
    for kernel in ((DETAIL_CELLS, 1), (1, DETAIL_CELLS)):
        around = F.avg_pool2d(around, kernel, 1, (kernel[0] // 2, kernel[1] // 2), count_include_pad=False)
    return shares * (1 + weight * (shares - around).abs().amax(1, keepdim=True))


def pooled_like(maps: Tensor, logits: Tensor) -> Tensor:
    size = logits.shape[-2], logits.shape[-1]
    return maps if maps.shape[-2:] == size else F.adaptive_avg_pool2d(maps, size)


def dice_and_cross_entropy(
    logits: Tensor, shares: Tensor, regions: Tensor | None = None
) -> tuple[Tensor, Tensor]:
    """Returns both losses (R,) within each of `regions` (R, H, W), or (1,) over all pixels.

    Dice is 1 − 2Σpy / (Σp² + Σy²) over all the images, averaged over the classes.
    """
    log_probabilities = logits.float().contiguous().log_softmax(1)
    probabilities = log_probabilities.exp() * shares.sum(1, keepdim=True)
    # Regions are the same in every image, so the images are summed first.
    sums = torch.stack(
        [
            (probabilities * shares).sum(0),
            (probabilities.square() + shares.square()).sum(0),
            (log_probabilities * shares).sum(0),
        ]
    )
    if regions is None:
        regions = torch.ones_like(sums[0, :1])
    overlap, total, likelihood = (sums[:, None] * regions[:, None]).sum((-2, -1))
    dice = 1 - (2 * overlap + EPSILON) / (total + EPSILON)
    return dice.mean(1), -likelihood.sum(1) / (len(logits) * regions.sum((1, 2))).clamp(min=1)


def segmentation_loss(logits: Tensor, shares: Tensor, regions: Tensor | None = None) -> Tensor:
    """The mean of Dice and cross-entropy, (R,)."""
    dice, cross_entropy = dice_and_cross_entropy(logits, shares, regions)
    return (dice + cross_entropy) / 2
