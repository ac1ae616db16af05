"""A visit's name places it in a trial's schedule, and says which visit is the baseline."""

import re
import unicodedata
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from datetime import date
from typing import Protocol, TypeVar

from ..utils.errors import InputError, did_you_mean

ABBREVIATIONS = {"wk|w|weeks": "week", "mo|m|months": "month", "d": "day", "v": "visit", "bl": "baseline"}
# A patient's baseline has the first of these that any of their visits has.
BASELINE_NAMES = (r"(?<!pre)(?<!post)baseline", r"(^|[a-z\d])(week|day|month)0$")


class Dated(Protocol):
    @property
    def patient(self) -> str: ...
    @property
    def date(self) -> date: ...
    @property
    def name(self) -> str: ...


V = TypeVar("V", bound=Dated)


def visit_key(name: str) -> str:
    """`Week 4`, `wk04` and `W-4` are one visit, but `Week -4` is another."""
    name = unicodedata.normalize("NFKC", name).casefold()
    for short, word in ABBREVIATIONS.items():
        name = re.sub(rf"(?<![a-z])({short})(?![a-z])", word, name)
    name = re.sub(r"(?<=\s)[-−–](?=\d)|^[-−–](?=\d)", "minus", name)
    return "".join(re.findall(r"\d+(?:\.\d+)?|[^\W\d_]+", re.sub(r"(?<![\d.])0+(?=\d)", "", name))) or name


def is_screening(name: str) -> bool:
    return visit_key(name).startswith("scr") or "screening" in visit_key(name)


def is_unscheduled(name: str) -> bool:
    return visit_key(name).startswith("uns")


@dataclass(frozen=True)
class Baseline:
    """The baseline is the visit whose key has one of `patterns`, or the earliest where there are none."""

    patterns: tuple[str, ...]
    description: str

    @classmethod
    def of(cls, names: Iterable[str], chosen: str | None = None) -> "Baseline":
        """`names` are those of the sheet's visits, and `chosen` is the user's."""
        keys = {visit_key(name): name for name in names if name}
        if chosen is not None and visit_key(chosen) not in keys:
            raise InputError(
                f"--baseline {chosen}: the sheet's visit column has no such name."
                f"{did_you_mean(chosen, keys.values())}"
            )
        patterns = BASELINE_NAMES if chosen is None else (f"^{re.escape(visit_key(chosen))}$",)
        found = [name for key, name in keys.items() if any(re.search(pattern, key) for pattern in patterns)]
        if not found:
            return cls((), "the earliest visit")
        return cls(patterns, f"the visit named {' or '.join(found)}")

    def among(self, visits: Sequence[V]) -> V | None:
        """`visits` are one patient's, by date. No other visit stands in for a baseline that was missed."""
        if not self.patterns and visits and is_screening(visits[0].name) and len(visits) > 1:
            raise InputError(
                f"No visit is named baseline, and {visits[0].patient}'s earliest is {visits[0].name}. Pass "
                f'--baseline "{visits[1].name}", or the name of whichever visit change is measured from.'
            )
        for pattern in self.patterns:
            named = [visit for visit in visits if re.search(pattern, visit_key(visit.name))]
            if len(named) > 1:
                raise InputError(
                    f"{named[0].patient} has a baseline on {named[0].date} and another on {named[1].date}. "
                    "Name them differently, and pass --baseline NAME."
                )
            if named:
                return named[0]
        return None if not visits or (self.patterns and any(visit.name for visit in visits)) else visits[0]
