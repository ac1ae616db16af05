"""Equations 8–11."""

import torch
from torch import Tensor

from ..modeling.pixel_loss import class_shares, segmentation_loss, shrink


def mixed_loss(logits: Tensor, labels: Tensor, is_labelled: Tensor, alpha: float) -> Tensor:
    """L_seg where `is_labelled` (H, W) holds, plus `alpha` times L_seg elsewhere."""
    regions = shrink(torch.stack([is_labelled, ~is_labelled]).float(), logits)
    true, pseudo = segmentation_loss(logits, class_shares(labels, logits), regions)
    return true + alpha * pseudo


def halves_loss(logits: Tensor, labels: Tensor) -> Tensor:
    """L_i + L_j: L_seg of each half of a batch."""
    halves = zip(logits.chunk(2), class_shares(labels, logits).chunk(2), strict=True)
    return torch.cat([segmentation_loss(*half) for half in halves]).sum()
