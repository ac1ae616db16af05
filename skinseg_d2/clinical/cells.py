"""Numbers, dates and body regions are read here as people and spreadsheets write them."""

import re
from contextlib import suppress
from datetime import date

from ..photo.classes import normalise_name
from ..structures.review import REASONS
from ..utils.errors import InputError, did_you_mean
from .pasi import MAX_SIGN, REGION_WEIGHTS

DATE_ORDERS = ("dmy", "mdy", "ymd")
MONTHS = (
    *("january", "february", "march", "april", "may", "june"),
    *("july", "august", "september", "october", "november", "december"),
)
OUTLINES = ("corrected", "reviewed", "model")
# A two-digit year that would lie in the future is of the last century from here on, as in POSIX.
FIRST_SHORT_YEAR = 69
TIME_OF_DAY = re.compile(r"[t\s,]+\d{1,2}:\d\d.*")
# Only names of whole regions: "back" or "left arm" as the region would be scored as all of it.
REGION_SPELLINGS = {
    "head": r"head(_?(and|&|/|\+|,)?_?neck)?",
    "arms": r"arms|upper_?(limbs?|extremit(y|ies))",
    "trunk": r"trunk|torso",
    "legs": r"legs|lower_?(limbs?|extremit(y|ies))",
}


def parse_region(text: str) -> str:
    for region, spellings in REGION_SPELLINGS.items():
        if re.fullmatch(spellings, normalise_name(text)):
            return region
    raise InputError(
        f"is not a whole PASI region.{did_you_mean(text.casefold(), REGION_WEIGHTS)} Use head, arms, trunk "
        "or legs, and covers_percent for a part of one."
    )


def parse_number(text: str) -> float | None:
    # Values hardly reach a thousand, so a comma or a point can only be the decimal mark.
    valid = re.fullmatch(r"\+?(\d+[.,]?\d*|[.,]\d+)(e[+-]?\d+)?", text, re.IGNORECASE)
    return float(text.replace(",", ".")) if valid else None


def parse_percent(text: str) -> float:
    value = parse_number(text.strip("%").strip())
    if value is None or value > 100:
        raise InputError("is not a percentage. Write one number from 0 to 100.")
    return value


def parse_measurement(text: str) -> float:
    value = parse_number(re.sub(r"\s*cm[2²]$", "", text))
    if value is None or value > 10**5:
        raise InputError("is not a size. Write one number, with no thousands separator.")
    return value


def parse_outlines(text: str) -> str:
    if text.casefold() not in OUTLINES:
        raise InputError(f"is not one of {', '.join(OUTLINES)}. Say where the photo's outlines came from.")
    return text.casefold()


def parse_reasons(text: str) -> tuple[str, ...]:
    reasons = tuple(re.findall(r"\w+", text.casefold()))
    if not set(reasons) <= set(REASONS):
        raise InputError(f"holds an unknown reason. Choose from {', '.join(REASONS)}.")
    return reasons


def parse_sign(text: str) -> int:
    value = parse_number(text)
    if value is None or value > MAX_SIGN or not value.is_integer():
        raise InputError(f"is out of range. Write a whole number from 0 to {MAX_SIGN}.")
    return int(value)


def parse_date(text: str, order: str | None = None) -> date:
    """The text must mean one date, today or earlier. `order`, of `DATE_ORDERS`, settles all-number dates."""
    text = TIME_OF_DAY.sub("", text.casefold())
    text = re.sub(r"^(\d{4})(\d\d)(\d\d)$", r"\1-\2-\3", text)
    parts = re.findall(r"\d+|[a-z]+", re.sub(r"(?<=\d)(st|nd|rd|th)\b", "", text))
    orders: tuple[str, ...] = (order,) if order else DATE_ORDERS
    if parts and len(parts[0]) == 4 and parts[0].isdigit():
        orders = ("ymd",)
    elif not all(part.isdigit() for part in parts) and order != "ymd":
        orders = ("dmy", "mdy")
    readings = set()
    for letters in orders:
        with suppress(ValueError):
            readings.add(_date(**dict(zip(letters, parts, strict=True))))
    if len(readings) > 1:
        raise InputError(
            f"could be {' or '.join(map(str, sorted(readings)))}. Write it as year-month-day, or pass "
            "--date-order dmy or --date-order mdy."
        )
    if not readings:
        raise InputError(f"is not a date{f' in the order {order}' if order else ''}. Write it as 2026-03-31.")
    day = readings.pop()
    if day > date.today():
        raise InputError(f"is {day}, which lies in the future. Correct it, or delete a visit yet to come.")
    return day


def _date(y: str, m: str, d: str) -> date:
    if len(y) not in (2, 4) or (len(y) == 4 and int(y) < 1900):
        raise ValueError(y)
    named = [number for number, name in enumerate(MONTHS, 1) if len(m) >= 3 and name.startswith(m)]
    year = int(y if len(y) == 4 else f"20{y}")
    if len(y) == 2 and year > date.today().year and int(y) >= FIRST_SHORT_YEAR:
        year -= 100
    return date(year, named[0] if named else int(m), int(d))
