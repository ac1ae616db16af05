"""The sheet of visits has these columns, and a heading that only resembles one is never passed over."""

import re
from collections.abc import Iterable, Iterator, Mapping
from pathlib import PurePosixPath

from ..photo.read import SUFFIXES
from ..utils.errors import InputError, did_you_mean
from ..utils.tables import Problem, Table, heading_key

COLUMNS = {
    "patient": ["patient id"],
    "date": ["visit date"],
    "visit": ["visit name"],
    "arm": ["treatment arm", "study arm", "trial arm", "treatment group"],
    "rater": [],
    "region": ["body region"],
    "photo": [],
    "covers_percent": ["covers", "coverage", "coverage percent", "percent covered", "covered percent"],
    "area_percent": ["percent area", "percent affected", "affected percent"],  # "Area" alone is the score.
    "erythema": ["redness"],
    "induration": ["thickness", "infiltration"],
    "scale": ["scaling", "desquamation"],
    "site": ["target lesion", "lesion site"],
    "area_cm2": [],
    "pixels_per_mm": [],
    "label_map": [],
    "outlines": [],
    "review_reasons": [],
}
REQUIRED = ("patient", "date")
NO_VALUE = {"", "-", "–", "—", "na", "n/a", "#n/a", "nan", "null"}
OTHER = "other"

# A heading with one of these in its key may be the column, where the sheet has no values for that.
# The first that fits is suggested.
RESEMBLANCES = {
    "pixels_per_mm": r"(pixels?|px)(per)?[cm]m|[cm]m(per)?(pixel|px)",
    "area_cm2": r"[cm]m2|sq[cm]m",
    "label_map": r"mask|labelmap|labels|segmentation|corrected",
    "region": r"region$|bodypart|bodyarea",
    "area_percent": r"area(?!score)|affect|involve|extent",
    "covers_percent": r"(?<!re)(?<!dis)cover|percent|pct|share|fraction|portion|partof|shown|visible",
    "erythema": r"^ery|redness|^e$",
    "induration": r"^indur|thick|infiltr|elevation|^i$",
    "scale": r"^scal(?!p)|desquam|^[sd]$",
    "photo": "",  # Its values give it away, in any language.
    "visit": r"^(a|study)?(visit|timepoint|week|event)s?(id|no|nr|number|num|label|name|type|code)?$",
    "arm": r"^(group|arm(cd|code|name)|trt\w{0,3}|treatment|allocation|randomi[sz]ed\w*)$",
    "rater": r"^(rater|assessor|grader|scorer|reader|observer|evaluator|(rated|scored|assessed|graded)by)",
}
# A trial's sheet often holds these percentages too.
OTHER_FIGURES = r"bsa|pasi|total|change|improve|reduction|bodysurface|adherence|compliance|dose|concentration"


def parse_meanings(pairs: Iterable[str]) -> dict[str, str | None]:
    """Each pair is HEADING=COLUMN, where the column `other` is none of ours."""
    meanings: dict[str, str | None] = {}
    for pair in pairs:
        heading, _, column = pair.rpartition("=")
        if not heading or column not in (*COLUMNS, OTHER):
            raise InputError(
                f"--column {pair}: give HEADING=COLUMN, where COLUMN is one of {', '.join(COLUMNS)} or "
                f"{OTHER}.{did_you_mean(column, COLUMNS)}"
            )
        meanings[heading] = None if column == OTHER else column
    return meanings


def doubtful_headings(table: Table, meanings: Mapping[str, str | None]) -> Iterator[Problem]:
    values: dict[str, set[str]] = {}
    for cells in table.rows.values():
        for name, cell in cells.items():
            if cell.casefold() not in NO_VALUE:
                values.setdefault(name, set()).add(cell)
    absent = [column for column in RESEMBLANCES if column not in values]
    if "site" not in values:
        absent = [column for column in absent if column not in ("area_cm2", "pixels_per_mm")]
    elif "region" not in values:  # Wounds have no PASI.
        absent = [c for c in absent if c not in ("region", "area_percent", "covers_percent", "scale")]
    settled = set(map(heading_key, meanings))
    for heading in table.others:
        key = heading_key(heading)
        if heading not in values or key in settled or re.search(OTHER_FIGURES, key):
            continue
        column = next((column for column in absent if _resembles(column, key, values[heading])), None)
        if column:
            yield (
                table.header_row,
                f"the column {heading!r} may be {column}. Rename it, or pass --column "
                f'"{heading}={column}". If it is something else, pass --column "{heading}={OTHER}".',
            )


def names_a_picture(cell: str) -> bool:
    return PurePosixPath(cell).suffix.lower() in SUFFIXES


def _resembles(column: str, key: str, cells: set[str]) -> bool:
    if column in ("photo", "label_map") and not any(map(names_a_picture, cells)):
        return False
    if column.endswith("_percent") and not any(re.match(r"[\d.,]", cell) for cell in cells):
        return False
    if column == "covers_percent" and all(re.fullmatch(r"[\d.,\s]+%", cell) for cell in cells):
        return True
    return bool(re.search(RESEMBLANCES[column], key))
