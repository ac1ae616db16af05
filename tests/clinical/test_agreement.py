import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from statsmodels.stats.inter_rater import cohens_kappa

from skinseg_d2.clinical.agreement import bland_altman, icc, quadratic_kappa

seeds = st.integers(0, 2**16).map(np.random.default_rng)
FIGURES = [icc, quadratic_kappa, bland_altman]


@given(seeds)
def test_icc_equals_the_two_way_analysis_of_variance(rng):
    first = rng.uniform(0, 100, n := 12)
    table = np.column_stack([first, first + rng.normal(5, 10, n)])
    rows, columns = 2 * table.mean(1).var(ddof=1), n * table.mean(0).var(ddof=1)
    error = ((table - table.mean(1, keepdims=True) - table.mean(0) + table.mean()) ** 2).sum() / (n - 1)
    assert icc(*table.T) == pytest.approx((rows - error) / (rows + error + 2 * (columns - error) / n))


@given(seeds)
def test_kappa_equals_that_of_statsmodels(rng):
    first, second = rng.integers(0, 7, (2, 12))
    table = np.bincount(7 * first + second, minlength=49).reshape(7, 7)
    assert quadratic_kappa(first, second) == pytest.approx(cohens_kappa(table, wt="quadratic").kappa)


def test_the_limits_of_agreement_lie_about_the_mean_difference():
    assert bland_altman([10, 20, 30], [11, 23, 35]) == pytest.approx((3, 3 - 1.96 * 2, 3 + 1.96 * 2))


@pytest.mark.parametrize("figure", FIGURES)
@given(rng=seeds)
def test_weights_repeat_cases_and_a_case_that_one_rater_lacks_is_left_out(figure, rng):
    first, second = rng.uniform(0, 6, (2, 12))
    weights = rng.integers(1, 4, 12) * (np.arange(12) != 5)
    drawn = np.repeat(np.arange(2, 12), weights[2:])
    first[0] = second[1] = np.nan
    expected = np.ravel(figure(first[drawn], second[drawn]))
    assert np.ravel(figure(first, second, weights[None])) == pytest.approx(expected)


@pytest.mark.parametrize("figure", [icc, quadratic_kappa])
@pytest.mark.parametrize("values", [[], [3.0], [7.3] * 7, [0, 0, 0], [None, None]])
def test_agreement_on_cases_that_do_not_differ_is_undefined(figure, values):
    assert np.isnan(figure(values, values))
