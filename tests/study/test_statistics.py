import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from skinseg_d2.clinical.agreement import weighted_mean
from skinseg_d2.study.statistics import average_precision, draw_groups, interval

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


def test_intervals_cover_the_truth_when_a_patients_photos_are_alike():
    rng, groups = np.random.default_rng(0), [str(number // 5) for number in range(200)]
    draws = draw_groups(groups)
    weights = np.array([draws[group] for group in groups]).T
    intervals = [interval(weighted_mean(rng.normal(size=40).repeat(5), weights)) for _ in range(200)]
    assert 0.88 < np.mean([low < 0 < high for _, low, high in intervals]) < 0.99
