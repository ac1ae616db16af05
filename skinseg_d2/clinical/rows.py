"""Each row of the sheet of visits is read and checked on its own here."""

import re
import unicodedata
from collections.abc import Callable
from dataclasses import dataclass
from datetime import date
from pathlib import Path
from typing import Any

from ..utils.errors import InputError
from ..utils.tables import Problem, Table
from .cells import (
    parse_date,
    parse_measurement,
    parse_outlines,
    parse_percent,
    parse_reasons,
    parse_region,
    parse_sign,
)
from .columns import NO_VALUE, REQUIRED
from .pasi import SIGNS

# Fewer areas than one visit has are too few to say that all are scores.
FEWEST_SCORES = 4


@dataclass(frozen=True, eq=False)
class Row:
    """A row describes part of a PASI `region`, or else the target lesion at a `site`. Absent text is "".

    `area` is the affected percentage of the part of the region that the row `covers`. `outlines` is one of
    `cells.OUTLINES`, and `reasons` are those that a model gave for reviewing its `label_map`.
    """

    number: int
    patient: str
    date: date
    visit: str
    arm: str
    rater: str
    region: str
    site: str
    photo: Path | None
    covers: float | None
    area: float | None
    signs: dict[str, int]
    area_cm2: float | None
    pixels_per_mm: float | None
    label_map: Path | None
    outlines: str
    reasons: tuple[str, ...]
    others: dict[str, str]

    @property
    def is_measured(self) -> bool:
        """A typed area wins over the row's photo."""
        return self.photo is not None and (self.area_cm2 if self.site else self.area) is None


def parse_rows(table: Table, folder: Path, date_order: str | None, problems: list[Problem]) -> list[Row]:
    rows = []
    for number, cells in table.rows.items():
        # Every locale whose spreadsheets write semicolons and dotted dates puts the day first.
        dotted = table.delimiter == ";" and cells.get("date", "").count(".") >= 2
        faults: list[str] = []
        row = _parse_row(
            number, cells, table.others, folder, date_order or ("dmy" if dotted else None), faults
        )
        problems += [(number, fault) for fault in faults or _contradictions(row)]
        if not faults:
            rows.append(row)
    return rows


def _parse_row(
    number: int, cells: dict[str, str], others: list[str], folder: Path, order: str | None, faults: list[str]
) -> Row:
    def given(*columns: str) -> bool:
        return any(cells.get(column, "").casefold() not in NO_VALUE for column in columns)

    def value(column: str, parse: Callable[[str], Any]) -> Any:
        text = cells.get(column, "")
        if column in REQUIRED and not text:
            faults.append(f"{column} is empty. Give it on every row, or delete the row.")
        elif column in REQUIRED or given(column):
            try:
                return parse(text)
            except InputError as error:
                faults.append(f"{column} {text!r} {error}")
        return None

    def name(column: str) -> str:
        return value(column, lambda text: unicodedata.normalize("NFC", " ".join(text.split()))) or ""

    def file(column: str) -> Path | None:
        return value(column, lambda text: folder / text.replace("\\", "/").replace("\0", ""))

    # On a row that scores a region, `site` is no target lesion: trials call their centres sites too.
    scores_region = given("region") and (
        given("covers_percent", "area_percent", *SIGNS) or not given("photo", "area_cm2")
    )
    is_target = given("site") and not scores_region
    if not is_target and not given("region"):
        faults.append("region is empty. Give it on every row, or a site for a target lesion.")
    area, covers = value("area_percent", parse_percent), value("covers_percent", parse_percent)
    carried = [*others, *([] if is_target else ["site"])]
    return Row(
        number,
        patient=name("patient"),
        date=value("date", lambda text: parse_date(text, order)),
        visit=name("visit"),
        arm=name("arm"),
        rater=name("rater"),
        region="" if is_target else value("region", parse_region),
        site=name("site") if is_target else "",
        photo=file("photo"),
        covers=100 if covers is None and area is not None else covers,
        area=area,
        signs={sign: grade for sign in SIGNS if (grade := value(sign, parse_sign)) is not None},
        area_cm2=value("area_cm2", parse_measurement),
        pixels_per_mm=value("pixels_per_mm", parse_measurement),
        label_map=file("label_map"),
        outlines=value("outlines", parse_outlines) or ("corrected" if given("label_map") else "model"),
        reasons=value("review_reasons", parse_reasons) or (),
        others={column: cells[column] for column in carried if cells.get(column)},
    )


def _contradictions(row: Row) -> list[str]:
    checks = {
        "covers_percent is 0. Give the part of the region shown, or delete the row.": row.covers == 0,
        "pixels_per_mm is 0. Give the photo's scale, or leave it empty.": row.pixels_per_mm == 0,
        "the label_map has no photo. Name the photo that it outlines.": row.label_map and not row.photo,
        f"outlines says {row.outlines}, but there is no label_map. Name the file, or use --accept.": (
            row.outlines != "model" and not row.label_map
        ),
        "a percentage needs a region. Give the region, or area_cm2 for a target lesion.": (
            row.site and row.covers is not None
        ),
        "area_cm2 is for a target lesion. Give that a row of its own, with a site and no region.": (
            row.region and row.area_cm2 is not None and "site" in row.others
        ),
    }
    return [problem for problem, found in checks.items() if found]


def doubtful_units(table: Table, rows: list[Row]) -> list[Problem]:
    """Areas that are all at most 1 may be fractions, and whole numbers up to 6 may be area scores."""
    typed: dict[tuple[str, str], dict[int, str]] = {}
    for row in rows:
        for column in ("area_percent", "covers_percent"):
            if re.search(r"\d", text := table.rows[row.number].get(column, "")):
                typed.setdefault((column, row.rater), {})[row.number] = text
    problems = []
    for (column, rater), texts in typed.items():
        bare = {number: parse_percent(text) for number, text in texts.items() if "%" not in text}
        highest, whole = max(bare.values(), default=0), all(value.is_integer() for value in bare.values())
        all_bare = len(bare) == len(texts)
        if (
            0 < highest <= 1
            and (all_bare or len(bare) >= FEWEST_SCORES)
            and (not whole or column != "area_percent")
        ):
            doubt = "is at most 1, as if it were a fraction"
        elif (
            0 < highest <= 6
            and whole
            and all_bare
            and len(bare) >= FEWEST_SCORES
            and column == "area_percent"
        ):
            doubt = "is a whole number up to 6, as if it were an area score"
        else:
            continue
        problems.append(
            (
                min(bare),
                f"every {column}{f' of {rater}' if rater else ''} {doubt}. Give percentages from 0 to 100. "
                "If these are percentages, write % after each or pass --percentages.",
            )
        )
    return problems
