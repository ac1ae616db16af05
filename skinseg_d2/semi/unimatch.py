"""A control in the style of UniMatch (Yang et al. 2023), with one strong view and the teacher's guesses."""

import torch
import torch.nn.functional as F
from torch import Tensor

from ..modeling import SkinSegmentor
from ..modeling.blocks import send
from ..modeling.pixel_loss import shrink
from .losses import halves_loss
from .mixing import paste_mask

CONFIDENCE = 0.95
FEATURE_DROPOUT = 0.5


def unimatch_losses(
    student: SkinSegmentor,
    images: Tensor,
    labels: Tensor,
    weak: Tensor,
    strong: Tensor,
    guesses: Tensor,
    box_side: float,
) -> dict[str, Tensor]:
    """`guesses`, the logits for `weak`, teach `strong` under CutMix, and `weak` under channel dropout."""
    mask = send(paste_mask(images.shape[-1], box_side), images.device)
    stages = student.encode(torch.cat([images, strong.where(mask, strong.roll(1, 0)), weak]))
    kept = 2 * len(images)
    stages = [torch.cat([stage[:kept], F.dropout2d(stage[kept:], FEATURE_DROPOUT)]) for stage in stages]
    direct, mixed, dropped = student.decode(stages).chunk(3)
    mixed_guesses = guesses.where(shrink(mask[None].float(), guesses) > 0.5, guesses.roll(1, 0))
    return {
        "loss_labelled": halves_loss(direct, labels),
        "loss_strong": confident_loss(mixed, mixed_guesses),
        "loss_dropped": confident_loss(dropped, guesses),
    }


def confident_loss(logits: Tensor, guesses: Tensor) -> Tensor:
    """Cross-entropy against the guesses; a pixel whose guess is unsure counts as 0."""
    confidence, classes = guesses.softmax(1).max(1)
    return (F.cross_entropy(logits, classes, reduction="none") * (confidence >= CONFIDENCE)).mean()
