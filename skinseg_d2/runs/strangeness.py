"""A patch's strangeness is its Mahalanobis distance from the training photos' patches, in the last stages.

Only a mean and a covariance are kept, from which no photo can be rebuilt. P: patches, D: channels.
"""

from collections.abc import Sequence
from functools import cache

import cv2
import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from ..structures.findings import CERTAIN

SHRINKAGE = 0.01
STAGES, MAX_CHANNELS = 3, 320
# What matters most is whether the marked lesions look like lesions. With none, the skin counts, or else all.
SKIN_WEIGHT, BACKDROP_WEIGHT = 0.01, 0.0005

Statistics = dict[str, Tensor]


def weighted_patches(
    stages: Sequence[Tensor], probabilities: Tensor | None, lesion_classes: int
) -> tuple[Tensor, Tensor]:
    """A window's last `STAGES` (channels, h, w) give patches (P, D) and their weights (P,)."""

    grid = stages[-1].shape[1:]
    patches = torch.cat([F.normalize(_pooled(stage[:MAX_CHANNELS], grid), dim=1) for stage in stages], 1)
    if probabilities is None:
        return patches, torch.ones_like(patches[:, 0])
    shares = _pooled(probabilities, grid).T / CERTAIN
    return patches, shares[:lesion_classes].sum(0) + SKIN_WEIGHT * shares.sum(0) + BACKDROP_WEIGHT


def _pooled(maps: Tensor, grid: Sequence[int]) -> Tensor:
    """Maps (channels, h, w) become (P, channels)."""
    rows = maps.permute(1, 2, 0).float()
    height, width, channels = map(int, rows.shape)
    if (height, width) == tuple(map(int, grid)):
        return rows.reshape(-1, channels)
    down, across = (
        torch.as_tensor(_pooling(side, int(cells)), device=maps.device)
        for side, cells in zip((height, width), grid, strict=True)
    )
    with torch.autocast(maps.device.type, enabled=False):
        return (across @ (down @ rows.reshape(height, -1)).view(-1, width, channels)).reshape(-1, channels)


@cache
def _pooling(side: int, cells: int) -> np.ndarray:
    """This matrix (cells, side) takes the mean of four bilinear samples in each cell."""
    samples = cv2.resize(np.eye(side, dtype=np.float32), (side, 4 * cells))
    return samples.reshape(cells, 4, side).mean(1)


def strangeness(statistics: Statistics, patches: Tensor, weights: Tensor) -> Tensor:
    """Returns the weighted sum of the distances, about 1 for familiar patches, and that of the weights."""
    with torch.autocast(patches.device.type, enabled=False):
        distances = ((patches - statistics["mean"]) @ statistics["whitening"]).square().mean(1).sqrt()
    return torch.stack([(distances * weights).sum(), weights.sum()])


def fit_statistics(patches: Tensor) -> Statistics:
    covariance = torch.cov(patches.T, correction=0).double()
    spread = (SHRINKAGE * covariance.diagonal().mean()).clamp(min=1e-12)
    root = torch.linalg.cholesky(covariance + spread * torch.eye(len(covariance), device=patches.device))
    return {"mean": patches.mean(0), "whitening": torch.linalg.inv(root).T.float().contiguous()}
