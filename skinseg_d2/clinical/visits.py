"""A sheet's visits and the readings of its photos become scored visits here."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import date
from functools import cached_property
from statistics import fmean

from .entries import Entry
from .pasi import SIGNS, Area, RegionState, improvement, measured_percent, weighted_sum
from .rows import Row
from .schedule import Baseline, Dated
from .visit_sheet import SheetVisit, grouped


@dataclass(frozen=True)
class Reading:
    """A photo's outlines give a lesion share of visible skin (0–1) and an area, or None with a `gap`.

    `source` is one of `cells.OUTLINES`, or "accepted" where the user overruled the model's `doubts`,
    or "withheld" where nobody has.
    """

    lesion_share: float | None
    lesion_cm2: float | None = None
    source: str = "model"
    doubts: tuple[str, ...] = ()
    gap: str = ""


@dataclass(frozen=True)
class Part:
    """A row adds this to its region. `percent` is None if the photo's figure is withheld or undefined."""

    row: Row
    percent: float | None
    reading: Reading | None

    @property
    def source(self) -> str:
        return self.reading.source if self.reading else "typed"


@dataclass(frozen=True)
class Assessment:
    """One rater's scores make an assessment. `notes` say why a figure is missing, and what to do."""

    rater: str
    regions: dict[str, RegionState]
    parts: dict[str, list[Part]] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)

    @cached_property
    def bsa(self) -> float | None:
        """Body surface area is the affected percentage of the whole body."""
        return weighted_sum({name: region.area.percent for name, region in self.regions.items()})

    @cached_property
    def pasi(self) -> float | None:
        return weighted_sum({name: region.points for name, region in self.regions.items()})


@dataclass(frozen=True)
class Visit:
    """A visit's figures are the means over those of its raters who have them.

    `stage` is "baseline", "after", "before", or "" for a patient with no baseline. `improvement` is the
    percentage fall in PASI since the baseline; `change_note` says why it is unknown, or what limits it.
    """

    patient: str
    date: date
    assessments: list[Assessment]
    name: str = ""
    arm: str = ""
    rows: list[Row] = field(default_factory=list)
    stage: str = ""
    improvement: float | None = None
    change_note: str = ""

    @property
    def bsa(self) -> float | None:
        return known_mean(assessment.bsa for assessment in self.assessments)

    @property
    def pasi(self) -> float | None:
        return known_mean(assessment.pasi for assessment in self.assessments)

    @property
    def measured_parts(self) -> list[Part]:
        """A photo that the raters share is listed once."""
        parts = (part for own in self.assessments for parts in own.parts.values() for part in parts)
        return list({part.row: part for part in parts if part.reading}.values())

    @property
    def notes(self) -> list[str]:
        noted = [(note, own.rater) for own in self.assessments for note in own.notes]
        notes = [
            note
            if len(own) == len(self.assessments)
            else f"{' and '.join(rater for _, rater in own)}, {note}"
            for note, own in grouped(noted, lambda pair: pair[0]).items()
        ]
        return [*notes, *filter(None, [self.change_note])]


def known_mean(values: Iterable[float | None]) -> float | None:
    known = [value for value in values if value is not None]
    return round(fmean(known), 6) if known else None


def score_visits(
    sheet: Sequence[SheetVisit], readings: Mapping[Row, Reading], baseline: Baseline
) -> list[Visit]:
    """Visits with only target lesions are left out. `readings` holds each counted row that is measured."""
    scored = []
    for own in grouped((visit for visit in sheet if visit.entries), lambda visit: visit.patient).values():
        visits = [_score_visit(visit, readings) for visit in own]
        start = baseline.among(visits)
        for visit in visits:
            stage, change_note = stage_of(visit.date, visit is start, start, baseline)
            improved = None
            if start and stage == "after":
                improved, change_note = improvement(start.pasi, visit.pasi), _change_note(start, visit)
            scored.append(replace(visit, stage=stage, improvement=improved, change_note=change_note))
    return scored


def _change_note(start: Visit, visit: Visit) -> str:
    if not start.pasi:
        lack = "no PASI. See its row" if start.pasi is None else "a PASI of 0"
        return f"Change is unknown: the baseline has {lack}."
    then, now = (sorted(own.rater for own in v.assessments if own.pasi is not None) for v in (start, visit))
    if now and then != now and all((*then, *now)):
        return f"Scored by {' and '.join(now)}, but the baseline by {' and '.join(then)}."
    return ""


def stage_of(day: date, is_baseline: bool, start: Dated | None, baseline: Baseline) -> tuple[str, str]:
    """A visit on `day` has this stage, and this reason why its change is unknown."""
    if start is None:
        return "", f"Change is unknown: {baseline.description} is missing. Add its rows."
    return "baseline" if is_baseline else "after" if day > start.date else "before", ""


def _score_visit(visit: SheetVisit, readings: Mapping[Row, Reading]) -> Visit:
    assessments = []
    for rater, entries in visit.entries.items():
        assessment = Assessment(rater, {})
        for name, entry in entries.items():
            parts = assessment.parts[name] = [_part(row, readings) for row in entry.parts]
            if any(entry.signs.values()) and not any(part.percent for part in parts):
                parts[:] = map(_doubting_the_model, parts)
            seen = [(part.row.covers or 0, part.percent) for part in parts if part.percent is not None]
            state = assessment.regions[name] = RegionState(Area.pool(seen), entry.signs)
            assessment.notes.extend(f"{name.capitalize()}: {note}" for note in _notes(entry, parts, state))
        assessments.append(assessment)
    rows = [row for row in visit.rows if row.region]
    return Visit(visit.patient, visit.date, assessments, visit.name, visit.arm, rows)


def _part(row: Row, readings: Mapping[Row, Reading]) -> Part:
    if not row.is_measured:
        return Part(row, row.area, None)
    reading = readings[row]
    if reading.lesion_share is None:
        return Part(row, None, reading)
    # What a person drew is no stray pixel.
    by_person = reading.source == "corrected"
    return Part(
        row, 100 * reading.lesion_share if by_person else measured_percent(reading.lesion_share), reading
    )


def _doubting_the_model(part: Part) -> Part:
    """A clinician saw disease in this region, so a model that marks none must not score it as clear."""
    if part.reading is None or part.source != "model" or part.percent is None or part.row.photo is None:
        return part
    gap = (
        "signs are graded, but the model marks no lesion. Correct its outlines, type the area, or pass "
        f'--accept "{part.row.photo.name}".'
    )
    return Part(part.row, None, replace(part.reading, lesion_share=None, source="withheld", gap=gap))


def _notes(entry: Entry, parts: list[Part], state: RegionState) -> list[str]:
    notes = [photo_note(part.row, part.reading) for part in parts if part.reading]
    given = sum(row.covers or 0 for row in entry.parts)
    if not parts:
        notes.append("no area is known. Add a photo or an area_percent, which is 0 if it is clear.")
    elif Area.pool([(given, 0)]).percent is None:
        outcome = "spans more than one area score" if state.area.score is None else "lies in one area score"
        notes.append(f"only {given:g} % is covered, and the range {outcome}. Add rows for the rest.")
    if state.area.score and state.points is None:
        lacking = ", ".join(sign for sign in SIGNS if sign not in entry.signs)
        notes.append(f"no grade for {lacking}. Grade each sign from 0 to 4.")
    if state.area.score == 0 and any(entry.signs.values()):
        notes.append("signs are graded, but the area is 0, so they add nothing.")
    return list(filter(None, notes))


def photo_note(row: Row, reading: Reading) -> str:
    """The note says why a photo gives no figure, or that it gives one only on the user's word."""
    overruled = f"accepted, though flagged: {'; '.join(reading.doubts).lower()}." if reading.doubts else ""
    said = reading.gap or overruled
    return f"{row.photo.name} (row {row.number}): {said}" if row.photo and said else ""
