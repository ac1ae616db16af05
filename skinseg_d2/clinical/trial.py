"""A trial is everything that one sheet of visits gives, whether it holds one patient or several arms."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

from .raters import Agreement, compare_raters
from .responders import Responders, count_responders
from .rows import Row
from .schedule import Baseline
from .targets import Target, follow_targets
from .visit_sheet import SheetVisit, grouped
from .visits import Reading, Visit, score_visits


@dataclass(frozen=True)
class Patient:
    name: str
    arm: str
    visits: list[Visit]
    sites: dict[str, list[Target]]


@dataclass(frozen=True)
class Trial:
    patients: list[Patient]
    baseline: Baseline
    responders: Responders

    @classmethod
    def of(
        cls,
        sheet: Sequence[SheetVisit],
        readings: Mapping[Row, Reading],
        baseline: Baseline,
        missing_rule: str = "non-responder",
    ) -> "Trial":
        patients = [
            Patient(
                name,
                own[0].arm,
                score_visits(own, readings, baseline),
                grouped(follow_targets(own, readings, baseline), lambda target: target.row.site),
            )
            for name, own in grouped(sheet, lambda visit: visit.patient).items()
        ]
        visits = [visit for patient in patients for visit in patient.visits]
        return cls(patients, baseline, count_responders(visits, missing_rule))

    @property
    def visits(self) -> list[Visit]:
        return [visit for patient in self.patients for visit in patient.visits]

    @property
    def targets(self) -> list[Target]:
        return [target for patient in self.patients for series in patient.sites.values() for target in series]

    @cached_property
    def agreements(self) -> list[Agreement]:
        return compare_raters(self.visits, self.targets)
