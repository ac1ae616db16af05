"""A patch's strangeness is its Mahalanobis distance from the training photos' patches, in the last stage.

Only a mean and a covariance are kept, from which no photo can be rebuilt. P: patches, D: channels.
"""

import torch
import torch.nn.functional as F
from torch import Tensor

from ..modeling.blocks import bilinear
from ..structures.findings import CERTAIN

SHRINKAGE = 0.01
# Where a model marks nothing, its whole window counts.
BACKDROP_WEIGHT = 0.005

Statistics = dict[str, Tensor]


def weighted_patches(features: Tensor, probabilities: Tensor | None) -> tuple[Tensor, Tensor]:
    """A window's features (D, h, w) give unit patches (P, D), weighted (P,) by how much skin each shows."""
    patches = F.normalize(features.float().flatten(1).T, dim=1)
    if probabilities is None:
        return patches, torch.ones_like(patches[:, 0])
    body = probabilities.float().sum(0)[None, None] / CERTAIN
    return patches, F.avg_pool2d(
        bilinear(body, [4 * side for side in features.shape[1:]]), 4
    ).flatten() + BACKDROP_WEIGHT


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
