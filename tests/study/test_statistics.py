import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from skinseg_d2.photo.tone import apparent_tone, typology_angle
from skinseg_d2.study.statistics import (
    average_precision,
    draw_groups,
    icc,
    interval,
    quadratic_kappa,
    weighted_mean,
)

seeds = st.integers(0, 2**16).map(np.random.default_rng)


def resample(rng, count=12):
    """Weights, and the indices of the same sample written out."""
    weights = rng.multinomial(count, np.full(count, 1 / count))
    return weights[None].astype(float), np.repeat(np.arange(count), weights)


@given(seeds)
def test_icc_equals_the_two_way_analysis_of_variance(rng):
    weights, drawn = resample(rng)
    true = rng.uniform(0, 100, 12)
    found = true + rng.normal(5, 10, 12)
    table, n = np.column_stack([true, found])[drawn], len(drawn)
    rows, columns = 2 * table.mean(1).var(ddof=1), n * table.mean(0).var(ddof=1)
    error = ((table - table.mean(1, keepdims=True) - table.mean(0) + table.mean()) ** 2).sum() / (n - 1)
    assert icc(weights, true, found)[0] == pytest.approx(
        (rows - error) / (rows + error + 2 * (columns - error) / n)
    )


@given(seeds)
def test_kappa_equals_its_definition_on_the_table_of_grades(rng):
    weights, drawn = resample(rng)
    true, found = rng.integers(0, 7, (2, 12))
    table = np.bincount((7 * true + found)[drawn], minlength=49).reshape(7, 7) / 12
    cost = np.subtract.outer(np.arange(7), np.arange(7)) ** 2
    expected = 1 - (cost * table).sum() / (cost * np.outer(table.sum(1), table.sum(0))).sum()
    assert quadratic_kappa(weights, true * 1.0, found * 1.0)[0] == pytest.approx(expected)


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
    intervals = [interval(weighted_mean(weights, rng.normal(size=40).repeat(5))) for _ in range(200)]
    assert 0.88 < np.mean([low < 0 < high for _, low, high in intervals]) < 0.99


@pytest.mark.parametrize(
    ("colour", "tone"),
    [
        ((250, 225, 210), "very light"),
        ((235, 235, 245), "very light"),
        ((190, 140, 105), "tan"),
        ((70, 45, 35), "dark"),
    ],
)
def test_apparent_tone(colour, tone):
    assert apparent_tone(np.array([colour] * 3, np.uint8)) == tone


def test_the_typology_angle_of_a_known_colour():
    # sRGB yellow has L* 97.14 and b* 94.48.
    assert typology_angle(np.array([(255, 255, 0)], np.uint8)) == pytest.approx(26.5, abs=0.1)
