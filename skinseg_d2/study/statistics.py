"""Figures under resampling: `weights` (B, P) counts the draws of each of P photos in each of B samples."""

from collections.abc import Sequence

import numpy as np

from ..structures.metrics import ratio

RESAMPLES = 2000
RECALLS = np.linspace(0, 1, 101)


def draw_groups(groups: Sequence[str]) -> dict[str, np.ndarray]:
    """How often each group is drawn. Sample 0 holds each once, and so gives the figure itself."""
    names = sorted(set(groups))
    draws = np.random.default_rng(0).multinomial(len(names), np.full(len(names), 1 / len(names)), RESAMPLES)
    return dict(zip(names, np.vstack([np.ones(len(names)), draws]).T, strict=True))


def interval(samples: np.ndarray) -> tuple[float, float, float]:
    """The figure and its 95 % percentile interval; NaN where undefined."""
    defined = samples[1:][np.isfinite(samples[1:])]
    low, high = np.percentile(defined, [2.5, 97.5]) if len(defined) else (np.nan, np.nan)
    return float(samples[0]), float(low), float(high)


def weighted_mean(weights: np.ndarray, values: np.ndarray) -> np.ndarray:
    """Over the photos whose value is defined."""
    return ratio(weights @ np.nan_to_num(values), weights @ np.isfinite(values))


def icc(weights: np.ndarray, true: np.ndarray, found: np.ndarray) -> np.ndarray:
    """ICC(2,1) of Shrout and Fleiss: absolute agreement of single measurements."""
    count = weights @ np.isfinite(true)

    def variance(values: np.ndarray) -> np.ndarray:
        return (weighted_mean(weights, values**2) - weighted_mean(weights, values) ** 2) * ratio(
            count, count - 1
        )

    photos, error = variance(true + found) / 2, variance(true - found) / 2
    raters = count * weighted_mean(weights, true - found) ** 2 / 2
    return ratio(photos - error, photos + error + 2 * ratio(raters - error, count))


def quadratic_kappa(weights: np.ndarray, true: np.ndarray, found: np.ndarray) -> np.ndarray:
    """Cohen's kappa with squared differences between the grades as weights."""
    found = np.where(np.isfinite(true), found, np.nan)
    by_chance = weighted_mean(weights, true**2 + found**2)
    by_chance -= 2 * weighted_mean(weights, true) * weighted_mean(weights, found)
    return 1 - ratio(weighted_mean(weights, (true - found) ** 2), by_chance)


def average_precision(weights: np.ndarray, photos: Sequence[dict]) -> np.ndarray:
    """COCO's AP of one class, from each photo's `truths` and its detections' `scores` and `hits`."""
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
