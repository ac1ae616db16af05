"""The rows of one visit are gathered by rater and region here, so that no skin counts twice."""

from collections.abc import Iterator
from dataclasses import dataclass

from ..utils.tables import Problem
from .pasi import COVER_ROUNDING, REGION_WEIGHTS
from .rows import Row


@dataclass(frozen=True)
class Entry:
    """A region's `parts` are the rows whose photos or areas count. Its signs come from all its rows."""

    parts: list[Row]
    signs: dict[str, int]


def region_entries(rows: list[Row], problems: list[Problem]) -> dict[str, dict[str, Entry]]:
    """Entries go by rater and then by region. A row with no rater belongs to each of the visit's raters."""
    rows = [row for row in rows if row.region]
    raters = dict.fromkeys(row.rater for row in rows if row.rater) or dict.fromkeys(row.rater for row in rows)
    return {
        rater: {
            region: _entry(
                [row for row in rows if row.region == region and row.rater in (rater, "")], problems
            )
            for region in REGION_WEIGHTS
        }
        for rater in raters
    }


def target_problems(rows: list[Row]) -> Iterator[Problem]:
    firsts: dict[tuple[str, str], Row] = {}
    for row in rows:
        if row.site and (first := firsts.setdefault((row.site, row.rater), row)) is not row:
            advice = "Give a target lesion one row a visit, and each lesion a site of its own."
            yield row.number, f"site {row.site} is also in row {first.number}. {advice}"


def _entry(rows: list[Row], problems: list[Problem]) -> Entry:
    signs: dict[str, int] = {}
    for row in rows:
        for sign, grade in row.signs.items():
            if signs.setdefault(sign, grade) != grade:
                other = f"an earlier row for the same visit's {row.region} has {signs[sign]}"
                advice = "Grade a region once, or name each row's rater."
                problems.append((row.number, f"{sign} is {grade}, but {other}. {advice}"))
    parts = [row for row in rows if row.area is not None or row.photo]
    # An area typed for the whole region wins over its photos, and may be repeated on each of their rows.
    if whole := {row.area: row for row in parts if row.area is not None and row.covers == 100}:
        parts = [*whole.values(), *(row for row in parts if row.area is not None and row.covers != 100)]
    problems += _cover_problems(parts)
    return Entry(parts, signs)


def _cover_problems(parts: list[Row]) -> Iterator[Problem]:
    for row in parts:
        if row.covers is None:
            yield row.number, f"the photo has no covers_percent. Say how much of the {row.region} it shows."
    total = sum(row.covers or 0 for row in parts)
    if total > 100 + COVER_ROUNDING:
        numbers = sorted(row.number for row in parts)
        yield (
            numbers[-1],
            f"rows {', '.join(map(str, numbers))} cover {total:g} % of the {parts[0].region} between them. "
            "Keep one, or give each a covers_percent so that no skin counts twice.",
        )
