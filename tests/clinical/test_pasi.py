import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from skinseg_d2.clinical.acne import graded_classes, hayashi_grade
from skinseg_d2.clinical.pasi import Area, area_score, improvement, measured_percent, response
from skinseg_d2.utils.errors import InputError


@pytest.mark.parametrize(("edge", "score"), [(10, 2), (30, 3), (50, 4), (70, 5), (90, 6)])
def test_a_band_starts_at_its_edge(edge, score):
    assert [area_score(edge + step) for step in (-1e-6, 0, 1e-6)] == [score - 1, score, score]


def test_the_ends_of_the_bands():
    assert [area_score(percent) for percent in (0, 1e-6, 100)] == [0, 1, 6]
    with pytest.raises(ValueError, match="0–100"):
        area_score(100.1)


def test_a_stray_pixel_is_clear_and_a_small_plaque_is_not():
    assert area_score(measured_percent(1 / 64**2)) == 0
    assert area_score(measured_percent(0.002)) == 1


@pytest.mark.parametrize(
    ("parts", "area", "score"),
    [
        ([(75, 40), (25, 0)], Area(30, 30), 3),
        ([(33.3, 10)] * 3, Area(10, 10), 2),
        ([(10, 30)] * 10, Area(30, 30), 3),
        ([(5, 80)], Area(4, 99), None),  # An elbow.
        ([(90, 40)], Area(36, 46), 3),
        ([(90, 0)], Area(0, 10), None),
        ([(99, 0)], Area(0, 1), None),
        ([(80, 12.5)], Area(10, 30), None),
        ([], Area(0, 100), None),
    ],
)
def test_parts_pool_by_what_they_cover(parts, area, score):
    assert Area.pool(parts) == area
    assert area.score == score


@settings(max_examples=200, derandomize=True, deadline=None)
@given(st.lists(st.tuples(st.integers(1, 24), st.floats(0, 100)), max_size=4), st.floats(0, 100))
def test_a_score_from_part_of_a_region_holds_whatever_the_rest_is(parts, rest):
    partial = Area.pool(parts)
    whole = Area.pool([*parts, (100 - sum(covers for covers, _ in parts), rest)])
    assert partial.low - 1e-8 <= whole.percent <= partial.high + 1e-8
    assert partial.score in (None, whole.score)


@pytest.mark.parametrize(
    ("baseline", "pasi", "level"),
    [
        (20, 5.1, None),
        (20, 5, 75),
        (1.2, 0.3, 75),
        (20, 2.1, 75),
        (20, 2, 90),
        (3, 0.3, 90),
        (72, 0.1, 90),
        (20, 0, 100),
        (20, 30, None),
        (0, 0, None),
        (None, 0, None),
        (20, None, None),
    ],
)
def test_responses(baseline, pasi, level):
    assert response(improvement(baseline, pasi)) == level


def test_hayashi_edges():
    grades = [hayashi_grade(count) for count in (0, 5, 6, 20, 21, 50, 51)]
    assert grades == ["mild", "mild", "moderate", "moderate", "severe", "severe", "very severe"]


ACNE = ("comedone", "papule", "pustule", "normal_skin")


def test_only_declared_classes_are_graded():
    assert graded_classes(True, ["Pustule", "papule"], ACNE) == {1, 2}
    assert not graded_classes(False, [], ACNE)


@pytest.mark.parametrize(
    ("half_face", "names", "message"),
    [
        (True, [], "needs both"),
        (False, ["papule"], "needs both"),
        (True, ["comedone"], "no comedones"),
        (True, ["normal skin"], "Choose from: comedone, papule, pustule"),
    ],
)
def test_a_count_that_is_not_hayashis_is_refused(half_face, names, message):
    with pytest.raises(InputError, match=message):
        graded_classes(half_face, names, ACNE)
