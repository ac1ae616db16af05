"""From a sheet's entries to each patient's scored visits."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from datetime import date
from pathlib import Path

from .pasi import REGION_WEIGHTS, SIGNS, Area, RegionState, improvement, measured_percent, weighted_sum
from .visit_sheet import Entry


@dataclass(frozen=True)
class PhotoReading:
    """A model's lesion share of visible skin (0–1; None with no skin), and its doubts about the photo."""

    lesion_share: float | None
    warnings: tuple[str, ...] = ()


@dataclass(frozen=True)
class Visit:
    """`improvement` is the percentage fall in PASI since the patient's first visit."""

    patient: str
    date: date
    regions: dict[str, RegionState]
    notes: list[str]
    improvement: float | None = None

    @property
    def bsa(self) -> float | None:
        """The affected percentage of the body's surface."""
        return weighted_sum({name: region.area.percent for name, region in self.regions.items()})

    @property
    def pasi(self) -> float | None:
        return weighted_sum({name: region.points for name, region in self.regions.items()})


def score_visits(entries: Iterable[Entry], readings: Mapping[Path, PhotoReading]) -> list[Visit]:
    """Sorted by patient and date. `readings` holds every photo whose row has no typed area."""
    by_visit: dict[tuple[str, date], dict[str, Entry]] = defaultdict(dict)
    for entry in entries:
        by_visit[entry.patient, entry.date][entry.region] = entry
    visits = []
    baselines: dict[str, Visit] = {}
    for (patient, day), by_region in sorted(by_visit.items()):
        regions, notes = {}, []
        for name in REGION_WEIGHTS:
            entry = by_region.get(name, Entry(patient, day, name, [], {}))
            regions[name], remarks = _score_region(entry, readings)
            notes += [f"{name.capitalize()}: {remark}" for remark in remarks]
        visit = Visit(patient, day, regions, notes)
        # Always the first visit: a later one is under treatment, and would understate the response.
        baseline = baselines.setdefault(patient, visit)
        if visit is not baseline:
            visit = replace(visit, improvement=improvement(baseline.pasi, visit.pasi))
        visits.append(visit)
    return visits


def _score_region(entry: Entry, readings: Mapping[Path, PhotoReading]) -> tuple[RegionState, list[str]]:
    parts, remarks = [], []
    for row in entry.parts:
        affected = row.area
        if affected is None and row.photo:
            reading = readings[row.photo]
            remarks += [f"{row.photo.name} (row {row.number}): {warning}" for warning in reading.warnings]
            affected = None if reading.lesion_share is None else measured_percent(reading.lesion_share)
        if row.covers and affected is not None:
            parts.append((row.covers, affected))
    state = RegionState(Area.pool(parts), entry.signs)
    if not parts:
        remarks.append("no area is known.")
    elif state.area.percent is None:
        outcome = "spans more than one area score" if state.area.score is None else "lies in one area score"
        remarks.append(f"only {sum(covers for covers, _ in parts):g} % is covered, and the range {outcome}.")
    if state.area.score and state.points is None:
        remarks.append(f"no grade for {', '.join(sign for sign in SIGNS if sign not in entry.signs)}.")
    if state.area.score == 0 and any(entry.signs.values()):
        remarks.append("signs are graded, but the area is 0, so they add nothing.")
    return state, remarks
