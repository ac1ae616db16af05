"""Figures under resampling: `weights` (B, P) counts the draws of each of P photos in each of B samples."""

from collections.abc import Sequence

import numpy as np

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
