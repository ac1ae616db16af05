"""A target lesion is one plaque or wound, whose area in cm² is followed from visit to visit."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from .pasi import improvement
from .rows import Row
from .schedule import Baseline
from .visit_sheet import SheetVisit, grouped
from .visits import Reading, known_mean, photo_note, stage_of


@dataclass(frozen=True)
class Target:
    """One row measures a target lesion. `stage` and `improvement` are as for a `Visit`."""

    visit: SheetVisit
    row: Row
    reading: Reading | None
    area_cm2: float | None
    stage: str
    improvement: float | None
    notes: list[str]

    @property
    def source(self) -> str:
        return self.reading.source if self.reading else "" if self.area_cm2 is None else "typed"


def follow_targets(
    sheet: Sequence[SheetVisit], readings: Mapping[Row, Reading], baseline: Baseline
) -> list[Target]:
    """The targets come by patient, site and date. A rater's change is from their own baseline, if any."""

    def area(row: Row) -> float | None:
        return readings[row].lesion_cm2 if row.is_measured else row.area_cm2

    targets = []
    seen = [(visit, row) for visit in sheet for row in visit.rows if row.site]
    for series in grouped(seen, lambda pair: (pair[0].patient, pair[1].site)).values():
        start = baseline.among(list({id(visit): visit for visit, _ in series}.values()))
        at_start = {row.rater: area(row) for visit, row in series if visit is start}
        for visit, row in series:
            stage, change_note = stage_of(visit.date, visit is start, start, baseline)
            first = at_start.get(row.rater, known_mean(at_start.values()))
            if stage == "after" and not first:
                lack = "no area" if first is None else "an area of 0"
                change_note = f"Change is unknown: the baseline has {lack}."
            reading = readings.get(row)
            if reading:
                gap = photo_note(row, reading)
            else:
                gap = "No area is known. Add a photo or an area_cm2." if area(row) is None else ""
            improved = improvement(first, area(row)) if stage == "after" else None
            notes = list(filter(None, (gap, change_note)))
            targets.append(Target(visit, row, reading, area(row), stage, improved, notes))
    return targets
