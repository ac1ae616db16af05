"""Raters who scored the same visits are compared here: each pair, and each against the others."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import combinations
from statistics import fmean, median

import numpy as np

from ..utils.order import natural_key
from .agreement import bland_altman, icc, quadratic_kappa
from .pasi import SIGNS
from .targets import Target
from .visit_sheet import grouped
from .visits import Visit

THE_OTHERS = "the others"
AMOUNTS = ("pasi", "bsa", "area_cm2")
GRADES = ("area_score", *SIGNS)
RESAMPLINGS = 1000
# Resampling fewer patients than this would give an interval that is far too narrow.
FEWEST_RESAMPLED = 10


@dataclass(frozen=True)
class Case:
    """Several raters gave this visit, region or lesion a value."""

    measure: str
    patient: str
    values: dict[str, float]


@dataclass(frozen=True)
class Agreement:
    """`value` is an ICC for `AMOUNTS` and a kappa for `GRADES`, with its 95 % interval from `low` to `high`.

    The bias and its limits are of `rater` minus `against`. An undefined figure is None.
    """

    measure: str
    rater: str
    against: str
    cases: int
    statistic: str
    value: float | None
    low: float | None
    high: float | None
    bias: float | None
    lower_limit: float | None
    upper_limit: float | None


def compare_raters(visits: Sequence[Visit], targets: Sequence[Target]) -> list[Agreement]:
    by_measure = grouped(
        (case for case in _cases(visits, targets) if len(case.values) > 1), lambda c: c.measure
    )
    agreements = []
    for measure in (*AMOUNTS, *GRADES):
        cases = by_measure.get(measure, [])
        raters = sorted({rater for case in cases for rater in case.values}, key=natural_key)
        for rater, other in combinations(raters, 2):
            both = [case for case in cases if {rater, other} <= set(case.values)]
            if both:
                agreements.append(_agreement(rater, other, both, [case.values[other] for case in both]))
        # The median of grades is their majority wherever they have one.
        consensus = fmean if measure in AMOUNTS else median
        for rater in raters if len(raters) > 2 else ():
            own = [case for case in cases if rater in case.values]
            others = [consensus([v for name, v in case.values.items() if name != rater]) for case in own]
            agreements.append(_agreement(rater, THE_OTHERS, own, others))
    return agreements


def _cases(visits: Sequence[Visit], targets: Sequence[Target]) -> Iterator[Case]:
    """An area or a sign from a row that the raters share would agree with itself, so it is no case."""
    for visit in visits:
        values: dict[tuple[str, str], dict[str, float | None]] = {}
        for own in visit.assessments if len(visit.assessments) > 1 else ():
            found: dict[tuple[str, str], float | None] = {("pasi", ""): own.pasi}
            shared = [name for name, parts in own.parts.items() if not all(part.row.rater for part in parts)]
            found["bsa", ""] = None if shared else own.bsa
            for name, region in own.regions.items():
                found["area_score", name] = None if name in shared else region.area.score
            for row in visit.rows:
                if row.rater == own.rater:
                    found |= {(sign, row.region): grade for sign, grade in row.signs.items()}
            for key, value in found.items():
                values.setdefault(key, {})[own.rater] = value
        for (measure, _), given in values.items():
            yield Case(measure, visit.patient, {rater: v for rater, v in given.items() if v is not None})
    for same in grouped(targets, lambda target: (id(target.visit), target.row.site)).values():
        areas = {t.row.rater: t.area_cm2 for t in same if t.row.rater and t.area_cm2 is not None}
        yield Case("area_cm2", same[0].visit.patient, areas)


def _agreement(rater: str, against: str, cases: list[Case], theirs: list[float]) -> Agreement:
    measure, own = cases[0].measure, [case.values[rater] for case in cases]
    name, statistic = ("ICC", icc) if measure in AMOUNTS else ("kappa", quadratic_kappa)
    # One patient's visits are alike, so whole patients are resampled.
    patients, index = np.unique([case.patient for case in cases], return_inverse=True)
    interval = np.full(2, np.nan)
    if len(patients) >= FEWEST_RESAMPLED:
        chances = np.full(len(patients), 1 / len(patients))
        draws = np.random.default_rng(0).multinomial(len(patients), chances, RESAMPLINGS).astype(float)
        resampled = statistic(theirs, own, draws[:, index])
        if np.isfinite(resampled).mean() > 0.95:
            interval = np.nanpercentile(resampled, [2.5, 97.5])
    value = statistic(theirs, own) if len(cases) > 1 else np.nan
    figures = (
        float(figure) if np.isfinite(figure) else None
        for figure in (value, *interval, *bland_altman(theirs, own))
    )
    return Agreement(measure, rater, against, len(cases), name, *figures)
