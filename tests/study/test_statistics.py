import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import spearmanr

from skinseg_d2.clinical.agreement import weighted_mean
from skinseg_d2.study.statistics import Resampling, average_precision, interval, spearman

seeds = st.integers(0, 2**16).map(np.random.default_rng)


def resample(rng, count=12):
    """Weights, and the indices of the same sample written out."""
    weights = rng.multinomial(count, np.full(count, 1 / count))
    return weights[None].astype(float), np.repeat(np.arange(count), weights)


@given(seeds)
def test_weighted_ap_equals_ap_of_repeated_photos(rng):
    weights, drawn = resample(rng)
    photos = [
        {"truths": 4, "scores": rng.random(n), "hits": rng.random(n) < 0.6} for n in rng.integers(0, 5, 12)
    ]
    repeated = average_precision(np.ones((1, 12)), [photos[index] for index in drawn])
    assert average_precision(weights, photos) == pytest.approx(repeated)


@given(seeds)
def test_the_rank_correlation_is_scipys_with_ties_repeats_and_gaps(rng):
    weights, drawn = resample(rng, 30)
    first, second = rng.integers(0, 8, (2, 30)).astype(float)
    second[:3] = np.nan
    expected = spearmanr(first[drawn], second[drawn], nan_policy="omit").statistic
    assert spearman(first, second, weights)[0] == pytest.approx(expected)


def test_intervals_cover_the_truth_when_a_patients_photos_are_alike():
    rng, groups = np.random.default_rng(0), [str(number // 5) for number in range(200)]
    weights = Resampling(groups).weights(groups)
    intervals = [interval(weighted_mean(rng.normal(size=40).repeat(5), weights)) for _ in range(200)]
    assert 0.88 < np.mean([low < 0 < high for _, low, high in intervals]) < 0.99
