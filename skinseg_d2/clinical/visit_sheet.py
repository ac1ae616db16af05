"""The sheet of visits: its rows, checked one by one and against each other."""

import unicodedata
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from datetime import date
from pathlib import Path
from typing import Any

from ..utils.errors import InputError
from ..utils.tables import read_table
from .cells import parse_date, parse_percent, parse_region, parse_sign
from .pasi import COVER_ROUNDING, SIGNS

COLUMNS = {
    "patient": ["patient id"],
    "date": ["visit date"],
    "region": ["body region"],
    "photo": [],
    "covers_percent": ["covers", "coverage", "coverage percent"],
    "area_percent": [],  # Not "area", which on PASI forms is the 0–6 score.
    "erythema": ["redness"],
    "induration": ["thickness", "infiltration"],
    "scale": ["scaling", "desquamation"],
}
REQUIRED = ("patient", "date", "region")
NO_VALUE = {"", "-", "–", "—", "na", "n/a", "#n/a", "nan", "null"}
MAX_PROBLEMS_SHOWN = 30

Problem = tuple[int, str]


@dataclass(frozen=True)
class Row:
    """`area` is the affected percentage of the part of the region that the row `covers`."""

    number: int
    patient: str
    date: date
    region: str
    photo: Path | None
    covers: float | None
    area: float | None
    signs: dict[str, int]


@dataclass(frozen=True)
class Entry:
    """One region at one visit: the rows whose photos or areas count, and the signs from all its rows."""

    patient: str
    date: date
    region: str
    parts: list[Row]
    signs: dict[str, int]


def read_sheet(path: Path, date_order: str | None = None, encoding: str | None = None) -> list[Entry]:
    """Raises one InputError that names every row at fault."""
    table = read_table(path, COLUMNS, REQUIRED, encoding)
    problems = list(table.problems)
    groups: dict[tuple[str, date, str], list[Row]] = defaultdict(list)
    for number, cells in table.rows.items():
        # Every locale whose spreadsheets write semicolons and dotted dates puts the day first.
        dotted = table.delimiter == ";" and cells.get("date", "").count(".") >= 2
        row = _parse_row(number, cells, path.parent, date_order or ("dmy" if dotted else None), problems)
        if row:
            groups[row.patient, row.date, row.region].append(row)
    problems += _near_namesakes(rows[0] for rows in groups.values())
    entries = [_entry(rows, problems) for rows in groups.values()]
    raise_problems(path, problems)
    if not any(entry.parts for entry in entries):
        raise InputError(f"{path} has no row with a photo or an area_percent. Fill in one of those columns.")
    return entries


def raise_problems(path: Path, problems: list[Problem]) -> None:
    lines = [f"  row {number}: {problem}" for number, problem in sorted(problems)]
    if len(lines) > MAX_PROBLEMS_SHOWN:
        lines[MAX_PROBLEMS_SHOWN:] = [f"  and {len(lines) - MAX_PROBLEMS_SHOWN} more."]
    if lines:
        raise InputError("\n".join([f"{path} cannot be scored as it is:", *lines]))


def _parse_row(
    number: int, cells: dict[str, str], folder: Path, date_order: str | None, problems: list[Problem]
) -> Row | None:
    found_before = len(problems)

    def value(column: str, parse: Callable[[str], Any]) -> Any:
        text = cells.get(column, "")
        if column in REQUIRED and not text:
            problems.append((number, f"{column} is empty. Give it on every row, or delete the row."))
        elif column in REQUIRED or text.casefold() not in NO_VALUE:
            try:
                return parse(text)
            except InputError as error:
                problems.append((number, f"{column} {text!r} {error}"))
        return None

    area, covers = value("area_percent", parse_percent), value("covers_percent", parse_percent)
    if covers == 0:
        problems.append(
            (number, "covers_percent is 0. Give the part of the region shown, or delete the row.")
        )
    row = Row(
        number,
        patient=value("patient", _parse_patient),
        date=value("date", lambda text: parse_date(text, date_order)),
        region=value("region", parse_region),
        photo=value("photo", lambda text: folder / text.replace("\\", "/")),
        covers=100 if covers is None and area is not None else covers,
        area=area,
        signs={sign: grade for sign in SIGNS if (grade := value(sign, parse_sign)) is not None},
    )
    return row if len(problems) == found_before else None


def _parse_patient(text: str) -> str:
    return unicodedata.normalize("NFC", " ".join(text.split()))


def _near_namesakes(rows: Iterable[Row]) -> Iterator[Problem]:
    firsts: dict[str, Row] = {}
    for row in rows:
        first = firsts.setdefault(row.patient.casefold().replace(" ", ""), row)
        if first.patient != row.patient:
            yield (
                row.number,
                f"patient {row.patient!r} differs only in case or spaces from {first.patient!r} in row "
                f"{first.number}. Spell one patient one way.",
            )


def _entry(rows: list[Row], problems: list[Problem]) -> Entry:
    signs: dict[str, int] = {}
    for row in rows:
        for sign, grade in row.signs.items():
            if signs.setdefault(sign, grade) != grade:
                other = f"an earlier row for the same visit's {row.region} has {signs[sign]}"
                problems.append((row.number, f"{sign} is {grade}, but {other}. Grade a region once."))
    parts = [row for row in rows if row.area is not None or row.photo]
    # An area typed for the whole region wins over its photos, and may be repeated on each of their rows.
    if whole := {row.area: row for row in parts if row.area is not None and row.covers == 100}:
        parts = [*whole.values(), *(row for row in parts if row.area is not None and row.covers != 100)]
    problems += _cover_problems(parts)
    return Entry(rows[0].patient, rows[0].date, rows[0].region, parts, signs)


def _cover_problems(parts: list[Row]) -> Iterator[Problem]:
    firsts: dict[Path, Row] = {}
    for row in parts:
        if row.covers is None:
            yield row.number, f"the photo has no covers_percent. Say how much of the {row.region} it shows."
        if row.photo and (first := firsts.setdefault(row.photo, row)) is not row:
            yield row.number, f"the photo is also in row {first.number}, so it would count twice. Delete one."
    total = sum(row.covers or 0 for row in parts)
    if total > 100 + COVER_ROUNDING:
        numbers = sorted(row.number for row in parts)
        yield (
            numbers[-1],
            f"rows {', '.join(map(str, numbers))} cover {total:g} % of the {parts[0].region} between them. "
            "Keep one, or give each a covers_percent so that no skin counts twice.",
        )
