from datetime import date, timedelta

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.stats import fisher_exact
from statsmodels.stats.inter_rater import cohens_kappa
from statsmodels.stats.proportion import confint_proportions_2indep, proportion_confint

from skinseg_d2.clinical.proportions import Proportion
from skinseg_d2.clinical.schedule import visit_key
from skinseg_d2.utils.errors import InputError

HEADER = "patient,date,visit,arm,rater,region,area_percent,erythema,induration,scale\n"
# The area and signs of all four regions that give each PASI.
SCORES = {
    24: "55,2,2,2",
    18: "30,2,2,2",
    12: "20,2,2,2",
    6: "8,2,2,2",
    2: "8,1,1,0",
    0: "0,,,",
    None: "30,,,",
}


def visit(patient, week, pasi, name=None, arm="", rater=""):
    day = date(2025, 1, 1) + timedelta(weeks=week)
    name = ("Baseline" if week == 0 else f"Week {week}") if name is None else name
    regions = ("head", "arms", "trunk", "legs")
    return "".join(f"{patient},{day},{name},{arm},{rater},{region},{SCORES[pasi]}\n" for region in regions)


def course(*names):
    return HEADER + "".join(
        visit("A", week, pasi, name) for week, pasi, name in zip((-2, 0, 12), (12, 24, 6), names, strict=True)
    )


@pytest.mark.parametrize(
    ("names", "option", "changes"),
    [
        (("Screening", "Baseline", "Week 12"), None, [None, None, 75]),
        (("SCR", "V2 (baseline)", "Post-baseline"), None, [None, None, 75]),
        (("Week -2", "Wk 00", "Week 10"), None, [None, None, 75]),
        (("Screening", "Day 1", "Week 12"), "day1", [None, None, 75]),
        (("Baseline", "V2", "V3"), "Visit 2", [None, None, 75]),
        (("V1", "V2", "V3"), None, [None, -100, 50]),
        (("", "", ""), None, [None, -100, 50]),
    ],
)
def test_the_baseline_is_named_or_chosen_and_only_otherwise_the_earliest(score, names, option, changes):
    assert [own.improvement for own in score(course(*names), baseline=option)] == changes


@pytest.mark.parametrize(
    ("names", "option", "message"),
    [
        (("Screening", "Day 1", "Week 12"), None, '--baseline "Day 1"'),
        (("Screening", "Day 1", "Week 12"), "Dai 1", "Did you mean Day 1"),
        (("Baseline", "Baseline", "Week 12"), None, "has a baseline on 2024-12-18 and another"),
    ],
)
def test_a_doubtful_baseline_is_refused(score, names, option, message):
    with pytest.raises(InputError, match=message):
        score(course(*names), baseline=option)


def test_no_visit_stands_in_for_a_missed_baseline(score):
    missed = score(course("Screening", "Baseline", "Week 12") + visit("B", 4, 24) + visit("B", 12, 2))[-1]
    assert missed.improvement is None
    assert missed.notes == ["Change is unknown: the visit named Baseline is missing. Add its rows."]


def test_spellings_of_a_visit():
    assert len(set(map(visit_key, ["Week 4", "wk04", "W-4", "WEEK_4", "w 4"]))) == 1
    assert len(set(map(visit_key, ["Week 4", "Week -4", "Week 40", "Month 4", "Week 0.4", "Woche 4"]))) == 6


TRIAL = HEADER + "".join(
    [
        *(visit(f"P{number}", 0, 24, arm="Active") for number in (1, 2, 3, 10)),
        visit("P1", 4, 6) + visit("P1", 12, 0),
        visit("P2", 4, 18) + visit("P2", 13, 2, "WK12", arm="ａctive."),
        visit("P3", 4, 12) + visit("P3", 6, 6, "Unscheduled") + visit("P3", 14, 0, "Unscheduled"),
        visit("P10", 12, None),
        visit("P4", 0, 24, arm="Placebo") + visit("P4", 4, 24) + visit("P4", 12, 6),
        visit("P5", 0, 24, arm="Placebo") + visit("P5", 4, 18) + visit("P5", 12, 18),
        visit("P6", -2, 6, "Screening"),
    ]
)


@pytest.mark.parametrize(
    ("rule", "active"),
    [
        ("non-responder", [(2, 4), (2, 4), (1, 4)]),
        ("observed", [(2, 2), (2, 2), (1, 2)]),
        ("carry-forward", [(3, 4), (2, 4), (1, 4)]),
    ],
)
def test_responders_by_arm_and_visit(trial, rule, active):
    scored = trial(TRIAL, missing=rule)
    assert [patient.name for patient in scored.patients] == ["P1", "P2", "P3", "P4", "P5", "P6", "P10"]
    counts = scored.responders.counts
    assert [(own.visit, own.arm, own.patients, own.missing) for own in counts] == [
        ("Week 4", "Placebo", 2, 0),
        ("Week 4", "Active", 4, 1),
        ("Week 12", "Placebo", 2, 0),
        ("Week 12", "Active", 4, 2),
    ]
    assert list(counts[3].reached.values()) == [Proportion(*pair) for pair in active]
    assert counts[2].reached[75] == Proportion(1, 2)
    assert scored.responders.pairs == [(counts[1], counts[0]), (counts[3], counts[2])]
    assert scored.responders.without_arm == ["P6"]


def test_without_a_schedule_each_patients_last_visit_counts(trial):
    rows = visit("A", 0, 24) + visit("A", 4, 18, "Review") + visit("A", 9, 6, "Review") + visit("B", 0, 24)
    (count,) = trial(HEADER + rows).responders.counts
    assert (count.visit, count.missing, count.reached[75]) == ("Last visit", 1, Proportion(1, 2))


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        (visit("P1", 20, 6, arm="Placebo"), "arm is Placebo, but row 2 has Active"),
        (visit("P1", 20, 6, "Week 12"), "visit Week 12 is on 2025-05-21, but on 2025-03-26"),
    ],
)
def test_a_patient_has_one_arm_and_each_visit_once(trial, rows, message):
    with pytest.raises(InputError, match=message):
        trial(TRIAL + rows)


proportions = st.integers(1, 300).flatmap(lambda n: st.builds(Proportion, st.integers(0, n), st.just(n)))


@settings(max_examples=150, derandomize=True, deadline=None)
@given(proportions, proportions)
def test_the_statistics_match_statsmodels_and_scipy(a, b):
    assert a.wilson()[1:] == pytest.approx(proportion_confint(a.count, a.total, method="wilson"), abs=1e-9)
    expected = confint_proportions_2indep(a.count, a.total, b.count, b.total, method="newcomb")
    assert a.minus(b) == pytest.approx((a.count / a.total - b.count / b.total, *expected), abs=1e-9)
    table = [[own.count, own.total - own.count] for own in (a, b)]
    assert a.fisher_p(b) == pytest.approx(fisher_exact(table).pvalue, rel=1e-6)


def test_several_raters_give_their_mean_or_the_one_chosen(score):
    rows = visit("A", 0, 24, rater="X") + visit("A", 1, 12, "Baseline", rater="Y")
    rows += visit("A", 12, 6, rater="x") + visit("A", 12, None, rater="Y") + visit("A", 16, 2, rater="X")
    assert [(own.pasi, len(own.assessments)) for own in score(HEADER + rows)] == [(18, 2), (6, 2), (2, 1)]
    assert [own.improvement for own in score(HEADER + rows, rater="x")][:2] == [None, 75]
    assert [own.pasi for own in score(HEADER + rows, rater="Y")] == [12, None, None]
    assert score(HEADER + rows)[2].notes == ["Scored by X, but the baseline by X and Y."]
    with pytest.raises(InputError, match="no such rater"):
        score(HEADER + rows, rater="Z")


def test_each_pair_of_raters_and_each_against_the_others(trial):
    rng = np.random.default_rng(0)
    pasi = rng.choice([24, 18, 12, 6], (12, 3))
    pasi[:6] = pasi[:6, :1]
    rows = (
        visit(n, 0, int(p), rater=r) for n, own in enumerate(pasi) for p, r in zip(own, "XYZ", strict=True)
    )
    found = {(own.measure, own.rater, own.against): own for own in trial(HEADER + "".join(rows)).agreements}
    assert [key[1:] for key in found if key[0] == "pasi"] == [
        *(("X", "Y"), ("X", "Z"), ("Y", "Z")),
        *((rater, "the others") for rater in "XYZ"),
    ]

    pair = np.column_stack([pasi[:, 0], pasi[:, 1:].mean(1)])
    between, raters = 2 * pair.mean(1).var(ddof=1), 12 * pair.mean(0).var(ddof=1)
    error = (pair.var() * 24 - 11 * between - raters) / 11
    own, differences = found["pasi", "X", "the others"], pair[:, 0] - pair[:, 1]
    assert own.value == pytest.approx((between - error) / (between + error + 2 * (raters - error) / 12))
    assert own.low < own.value < own.high
    assert (own.bias, own.upper_limit) == pytest.approx(
        (differences.mean(), differences.mean() + 1.96 * differences.std(ddof=1))
    )

    table = np.zeros((4, 4))
    np.add.at(table, (pasi[:, 0] // 6 - 1, pasi[:, 1] // 6 - 1), 4)
    scores = found["area_score", "X", "Y"]
    assert (scores.cases, scores.value) == (48, pytest.approx(cohens_kappa(table, wt="quadratic").kappa))
    assert found["erythema", "X", "Y"].value is None  # Every grade is 2, so chance agrees as well.


def test_rows_with_no_rater_serve_every_rater_and_earn_no_agreement(trial):
    areas = visit("A", 0, None)
    signs = [visit("A", 0, pasi, rater=rater).replace(",8,", ",,") for pasi, rater in ((6, "X"), (2, "Y"))]
    scored = trial(HEADER + areas + "".join(signs))
    assert [own.pasi for own in scored.visits[0].assessments] == [18, 6]
    assert {own.measure for own in scored.agreements} == {"pasi", "erythema", "induration", "scale"}


def test_typed_wounds_change_from_their_own_baselines(trial):
    sheet = """Patient,Date,Site,Area (cm²),Exudate
A,2025-01-01,Left heel,8,high
A,2025-02-01,left heel,2,low
A,2025-02-01,Sacrum,4,
A,2025-03-01,Sacrum,5 cm²,
A,2025-03-01,Left heel,,
"""
    scored = trial(sheet)
    assert not scored.visits
    assert [(own.row.site, own.area_cm2, own.improvement) for own in scored.targets] == [
        *(("Left heel", 8, None), ("Left heel", 2, 75), ("Left heel", None, None)),
        *(("Sacrum", 4, None), ("Sacrum", 5, -25)),
    ]
    with pytest.raises(InputError, match="row 7: site Sacrum is also in row 5"):
        trial(sheet + "A,2025-03-01,sacrum,1,\n")


def test_a_site_beside_a_scored_region_is_a_centre(trial):
    scored = trial((HEADER + visit("A", 0, 24)).replace("\n", ",Oslo\n").replace("scale,Oslo", "scale,site"))
    assert (scored.visits[0].pasi, scored.targets, scored.visits[0].rows[0].others) == (
        24,
        [],
        {"site": "Oslo"},
    )
