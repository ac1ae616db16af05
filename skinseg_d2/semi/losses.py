"""These are equations 8–11 of Kim et al., and UniMatch's loss on confident pixels."""

import torch
import torch.nn.functional as F
from torch import Tensor

from ..modeling.pixel_loss import class_shares, pooled_like, segmentation_loss

CONFIDENCE = 0.95


def mixed_loss(logits: Tensor, labels: Tensor, is_labelled: Tensor, alpha: float) -> Tensor:
    """Returns L_seg where `is_labelled` (H, W) holds, plus `alpha` times L_seg elsewhere."""
    regions = pooled_like(torch.stack([is_labelled, ~is_labelled]).float(), logits)
    true, pseudo = segmentation_loss(logits, class_shares(labels, logits), regions)
    return true + alpha * pseudo


def halves_loss(logits: Tensor, labels: Tensor) -> Tensor:
    """Returns L_i + L_j, the sum of L_seg over the halves of a batch."""
    halves = zip(logits.chunk(2), class_shares(labels, logits).chunk(2), strict=True)
    return torch.cat([segmentation_loss(*half) for half in halves]).sum()


def confident_loss(logits: Tensor, guesses: Tensor) -> Tensor:
    """The loss is cross-entropy against the guessed classes, and an unsure guess counts as 0."""
    confidence, classes = pooled_like(guesses, logits).max(1)
    return (F.cross_entropy(logits, classes, reduction="none") * (confidence >= CONFIDENCE)).mean()
