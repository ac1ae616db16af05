"""Figures are resampled by group: `weights` (B, P) counts the draws of each of P photos in B samples."""

from collections.abc import Sequence

import numpy as np

from ..clinical.agreement import weighted_mean
from ..structures.metrics import ratio

RESAMPLES = 2000
# Resampling fewer groups than this gives an interval that is far too narrow.
MIN_GROUPS = 5
RECALLS = np.linspace(0, 1, 101)

# Each figure's value in each sample (B,). A figure with one sample has no interval.
Samples = dict[str, np.ndarray]


class Resampling:
    """Each group is drawn equally often for every arm, so that differences between arms are paired."""

    def __init__(self, groups: Sequence[str]) -> None:
        names = list(dict.fromkeys(groups))
        draws = np.random.default_rng(0).multinomial(len(names), [1 / len(names)] * len(names), RESAMPLES)
        self.draws = dict(zip(names, np.vstack([np.ones(len(names)), draws]).T, strict=True))

    def weights(self, groups: Sequence[str]) -> np.ndarray:
        """The weights are for photos of these groups. Sample 0 holds each once, and so gives the figure."""
        return np.array([self.draws[group] for group in groups]).T


def interval(samples: np.ndarray) -> tuple[float, float, float]:
    """The figure comes with the ends of its 95 % percentile interval, each NaN where undefined."""
    defined = samples[1:][np.isfinite(samples[1:])]
    has_interval = len(defined) and np.isfinite(samples[0])
    low, high = np.percentile(defined, [2.5, 97.5]) if has_interval else (np.nan, np.nan)
    return float(samples[0]), float(low), float(high)


def if_enough(groups: int, figures: Samples) -> Samples:
    """Figures that rest on too few groups lose their intervals."""
    return figures if groups >= MIN_GROUPS else {name: values[:1] for name, values in figures.items()}


def mean_of(several: Sequence[Samples]) -> Samples:
    """Each figure is averaged over those of `several` in which it is defined."""
    means = {}
    for name in dict.fromkeys(name for figures in several for name in figures):
        found = [figures[name] for figures in several if name in figures]
        samples = min(map(len, found))
        means[name] = weighted_mean(np.array([values[:samples] for values in found]))
    return means


def spearman(first: np.ndarray, second: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Spearman's rank correlation is taken over the photos where both values are defined."""
    both = np.isfinite(first) & np.isfinite(second)
    weights = weights[:, both]
    a, b = (_centred_ranks(values[both], weights) for values in (first, second))
    return ratio((weights * a * b).sum(1), np.sqrt((weights * a * a).sum(1) * (weights * b * b).sum(1)))


def _centred_ranks(values: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """A photo's rank about the middle is half of the draws below it minus those above it."""
    order = np.argsort(values)
    drawn = np.pad(weights[:, order].cumsum(1), ((0, 0), (1, 0)))
    below = drawn[:, np.searchsorted(values[order], values, "left")]
    above = drawn[:, -1:] - drawn[:, np.searchsorted(values[order], values, "right")]
    return (below - above) / 2


def average_precision(weights: np.ndarray, photos: Sequence[dict]) -> np.ndarray:
    """COCO's AP of one class follows from each photo's `truths` and its `scores` and `hits`."""
    scores, hits = (np.concatenate([photo[key] for photo in photos]) for key in ("scores", "hits"))
    order = np.argsort(-scores, kind="stable")
    owners = np.repeat(np.arange(len(photos)), [len(photo["scores"]) for photo in photos])[order]
    at_hits = np.flatnonzero(hits[order])  # Only there can precision peak.
    precisions = np.full(len(weights), np.nan)
    for sample, (drawn, truths) in enumerate(
        zip(weights, weights @ [p["truths"] for p in photos], strict=True)
    ):
        if truths:
            right, made = drawn[owners[at_hits]].cumsum(), drawn[owners].cumsum()[at_hits]
            best_from_here = np.maximum.accumulate((right / made.clip(min=1))[::-1])[::-1]
            precisions[sample] = np.append(best_from_here, 0)[np.searchsorted(right / truths, RECALLS)].mean()
    return 100 * precisions
