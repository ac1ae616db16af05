"""The patients who reach PASI 75, 90 and 100 are counted here, by arm and visit."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import combinations
from statistics import median

from ..utils.order import natural_key
from .pasi import RESPONSES
from .proportions import Proportion
from .schedule import is_unscheduled
from .visit_sheet import grouped
from .visits import Visit

LEVELS = sorted(RESPONSES)
LAST_VISIT, EVERYONE = "Last visit", "All patients"
MISSING_RULES = {
    "non-responder": "count as non-responders",
    "observed": "are left out of that visit",
    "carry-forward": "keep their last known change, or with none count as non-responders",
}
CONTROL = re.compile("placebo|control|vehicle|sham|^pbo$", re.IGNORECASE)


@dataclass(frozen=True)
class ArmAtVisit:
    """`missing` of the arm's `patients` have no known change. `reached` is empty if nobody counts."""

    visit: str
    arm: str
    patients: int
    missing: int
    reached: dict[int, Proportion]


@dataclass(frozen=True)
class Responders:
    """`without_arm` are left out: they have none in a sheet where others have, as after failed screening."""

    counts: list[ArmAtVisit]
    rule: str
    without_arm: list[str]

    @property
    def pairs(self) -> list[tuple[ArmAtVisit, ArmAtVisit]]:
        """Each pair is an arm and the one to subtract from it, which is the control where one is so named."""
        visits = grouped((count for count in self.counts if count.reached), lambda count: count.visit)
        return [(arm, control) for arms in visits.values() for control, arm in combinations(arms, 2)]


def count_responders(visits: Sequence[Visit], rule: str) -> Responders:
    """`rule` is a key of `MISSING_RULES`. Nobody is counted where no visit has a known change."""
    if all(visit.improvement is None for visit in visits):
        return Responders([], rule, [])
    patients = grouped(visits, lambda visit: visit.patient).values()
    arms = grouped(patients, lambda own: own[0].arm)
    without_arm = [own[0].patient for own in arms.pop("", [])] if any(arms) else []
    counts = []
    schedule = _schedule([own for arm in arms.values() for own in arm])
    for name in schedule:
        for arm in sorted(arms, key=lambda arm: (not CONTROL.search(arm), natural_key(arm))):
            own_changes = [_change_at(own, name) for own in arms[arm]]
            changes = [change for change in own_changes if change is not None or rule != "observed"]
            if rule == "carry-forward":
                changes = [
                    _last_change(own, name, schedule) if change is None else change
                    for own, change in zip(arms[arm], own_changes, strict=True)
                ]
            reached = {
                level: Proportion(
                    sum(change is not None and change >= level for change in changes), len(changes)
                )
                for level in (LEVELS if changes else ())
            }
            counts.append(
                ArmAtVisit(name, arm or EVERYONE, len(own_changes), own_changes.count(None), reached)
            )
    return Responders(counts, rule, without_arm)


def _schedule(patients: list[list[Visit]]) -> dict[str, float]:
    """The named visits after the baseline come in order, each with its median days since the baseline."""
    days: dict[str, list[int]] = {}
    repeats = False
    for own in patients:
        later = [
            visit for visit in own if visit.stage == "after" and visit.name and not is_unscheduled(visit.name)
        ]
        repeats |= len({visit.name for visit in later}) < len(later)
        for visit in later:
            days.setdefault(visit.name, []).append(_days_in(visit, own))
    # A name such as "Follow-up", which one patient has several times, is no point in a schedule.
    if repeats or not days:
        return {LAST_VISIT: float("inf")}
    return dict(sorted(((name, median(own)) for name, own in days.items()), key=lambda pair: pair[1]))


def _days_in(visit: Visit, own: list[Visit]) -> int:
    return (visit.date - next(start.date for start in own if start.stage == "baseline")).days


def _change_at(own: list[Visit], name: str) -> float | None:
    last = own[-1] if name == LAST_VISIT else None
    visit = next((visit for visit in own if visit.name == name), last)
    return visit.improvement if visit else None


def _last_change(own: list[Visit], name: str, schedule: dict[str, float]) -> float | None:
    """A visit outside the schedule is placed by its own days since the baseline."""
    known = [visit for visit in own if visit.improvement is not None]
    earlier = [visit for visit in known if schedule.get(visit.name, _days_in(visit, own)) <= schedule[name]]
    return earlier[-1].improvement if earlier else None
