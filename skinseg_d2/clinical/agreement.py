"""These functions say how well two raters agree on P cases, each rater giving one number a case.

A case counts only where both numbers are finite, and a figure that is undefined is NaN. Without `weights` a
figure is one number. With `weights` (B, P), the draws of each case in each of B resamplings, it is (B,).
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from ..structures.metrics import ratio

# Sums of squares leave a residue of about 1e-16 of their size where the true variance is 0.
ROUNDING = 1e-12


class Limits(NamedTuple):
    """Bland and Altman's bias is the mean difference; 95 % of the differences lie from `low` to `high`."""

    bias: np.ndarray
    low: np.ndarray
    high: np.ndarray


def weighted_mean(values: np.ndarray, weights: np.ndarray | None = None) -> np.ndarray:
    """The mean runs over the first axis of `values`, and leaves out those that are undefined."""
    weights = np.ones(len(values)) if weights is None else weights
    return ratio(weights @ np.nan_to_num(values), weights @ np.isfinite(values))


def icc(first: ArrayLike, second: ArrayLike, weights: np.ndarray | None = None) -> np.ndarray:
    """Shrout and Fleiss's ICC(2,1) is the absolute agreement of single measurements."""
    a, b, weights = _paired(first, second, weights)
    count = weights @ np.isfinite(a)
    cases, error = _sample_variance(a + b, weights) / 2, _sample_variance(a - b, weights) / 2
    raters = count * weighted_mean(a - b, weights) ** 2 / 2
    return ratio(cases - error, cases + error + 2 * ratio(raters - error, count))


def quadratic_kappa(first: ArrayLike, second: ArrayLike, weights: np.ndarray | None = None) -> np.ndarray:
    """Cohen's kappa is weighted here by the squared difference between the two grades."""
    a, b, weights = _paired(first, second, weights)
    by_chance = _variance(a, weights) + _variance(b, weights) + weighted_mean(a - b, weights) ** 2
    return 1 - ratio(weighted_mean((a - b) ** 2, weights), by_chance)


def bland_altman(first: ArrayLike, second: ArrayLike, weights: np.ndarray | None = None) -> Limits:
    """The differences are `second` minus `first`; the limits lie 1.96 standard deviations from the bias."""
    a, b, weights = _paired(first, second, weights)
    bias, reach = weighted_mean(b - a, weights), 1.96 * np.sqrt(_sample_variance(b - a, weights))
    return Limits(bias, bias - reach, bias + reach)


def _paired(
    first: ArrayLike, second: ArrayLike, weights: np.ndarray | None
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    pair = np.array([first, second], float)
    a, b = np.where(np.isfinite(pair).all(0), pair, np.nan)
    return a, b, np.ones(len(a)) if weights is None else weights


def _variance(values: np.ndarray, weights: np.ndarray) -> np.ndarray:
    squares = weighted_mean(values**2, weights)
    variance = squares - weighted_mean(values, weights) ** 2
    return np.where(variance < ROUNDING * squares, 0, variance)


def _sample_variance(values: np.ndarray, weights: np.ndarray) -> np.ndarray:
    count = weights @ np.isfinite(values)
    return _variance(values, weights) * ratio(count, count - 1)
