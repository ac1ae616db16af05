"""A patch's strangeness is its Mahalanobis distance from the training photos' patches, in the last stages.

Only a mean and a covariance are kept, from which no photo can be rebuilt. P: patches, D: channels.
"""

from collections.abc import Sequence

import torch
import torch.nn.functional as F
from torch import Tensor

from ..modeling.blocks import bilinear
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

    def pooled(maps: Tensor) -> Tensor:
        if maps.shape[1:] == stages[-1].shape[1:]:
            return maps.float().flatten(1)
        return F.avg_pool2d(bilinear(maps.float()[None], [4 * s for s in stages[-1].shape[1:]]), 4)[
            0
        ].flatten(1)

    patches = torch.cat([F.normalize(pooled(stage[:MAX_CHANNELS]), dim=0) for stage in stages]).T
    if probabilities is None:
        return patches, torch.ones_like(patches[:, 0])
    shares = pooled(probabilities) / CERTAIN
    return patches, shares[:lesion_classes].sum(0) + SKIN_WEIGHT * shares.sum(0) + BACKDROP_WEIGHT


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
