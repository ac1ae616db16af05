"""Equations 1–6: the mask, the pseudo-labels and both directions of pasting."""

import torch
from torch import Tensor

from ..modeling.blocks import bilinear


def paste_mask(side: int, box_side: float) -> Tensor:
    """M, bool (side, side): true but for one box, at a random place, of `box_side` times the side."""
    box = int(side * box_side)
    top, left = torch.randint(side - box + 1, (2,)).tolist()
    mask = torch.ones(side, side, dtype=torch.bool)
    mask[top : top + box, left : left + box] = False
    return mask


def paste_both_ways(labelled: Tensor, unlabelled: Tensor, mask: Tensor) -> Tensor:
    """Images or label maps: first the inward half, labelled where M is 1, then the outward half."""
    (labelled_i, labelled_j), (unlabelled_p, unlabelled_q) = labelled.chunk(2), unlabelled.chunk(2)
    return torch.cat(
        [torch.where(mask, labelled_j, unlabelled_p), torch.where(mask, unlabelled_q, labelled_i)]
    )


def pseudo_labels(logits: Tensor, side: int, threshold: float) -> Tensor:
    """uint8 (N, side, side): the likeliest class where the classes together pass `threshold`, else 0."""
    probabilities = logits.softmax(1)[:, 1:]
    if logits.shape[-1] != side:
        probabilities = bilinear(probabilities, (side, side))
    found = probabilities.sum(1) > threshold
    return (found if probabilities.shape[1] == 1 else found * (probabilities.argmax(1) + 1)).to(torch.uint8)
