"""The sheet's rows are gathered into visits here, and checked against each other."""

import unicodedata
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from datetime import date
from pathlib import Path
from typing import TypeVar

from ..utils.errors import InputError, did_you_mean
from ..utils.files import file_digest
from ..utils.order import natural_key
from ..utils.tables import Problem, read_table
from .columns import COLUMNS, REQUIRED, doubtful_headings, names_a_picture
from .entries import Entry, region_entries, target_problems
from .pasi import REGION_WEIGHTS
from .rows import Row, doubtful_units, parse_rows
from .schedule import is_unscheduled, visit_key

MAX_PROBLEMS_SHOWN = 30
# Raters may score one named visit on different days, but not this far apart.
MAX_RATING_DAYS = 14

T = TypeVar("T")
K = TypeVar("K", bound=Hashable)


@dataclass(frozen=True)
class SheetVisit:
    """`entries` go by rater and then by region. `name` and `arm` are "" where the sheet gives none."""

    patient: str
    date: date
    name: str
    arm: str
    rows: list[Row]
    entries: dict[str, dict[str, Entry]]

    @property
    def counted_rows(self) -> list[Row]:
        """These are the target lesions' rows, and those whose photos or areas count toward a region."""
        parts = (row for own in self.entries.values() for entry in own.values() for row in entry.parts)
        return [*dict.fromkeys(parts), *(row for row in self.rows if row.site)]


def read_sheet(
    path: Path,
    date_order: str | None = None,
    encoding: str | None = None,
    meanings: Mapping[str, str | None] | None = None,
    percentages: bool = False,
    rater: str | None = None,
) -> list[SheetVisit]:
    """The visits come sorted by patient and date, or one InputError names every row at fault.

    `meanings` is as for `read_table`. With `percentages`, small areas are not taken for fractions or scores.
    With a `rater`, the other raters' rows are checked and then left out.
    """
    table = read_table(path, COLUMNS, REQUIRED, encoding, meanings)
    if table.rows and not any({"region", "site"} & set(cells) for cells in table.rows.values()):
        raise InputError(
            f"{path} has no column named region, or site for a target lesion. Add or rename one."
        )
    problems = [*table.problems, *doubtful_headings(table, meanings or {})]
    rows = _spelt_alike(parse_rows(table, path.parent, date_order, problems))
    problems += [*_near_namesakes(rows), *([] if percentages else doubtful_units(table, rows))]
    by_patient = grouped(rows, lambda row: row.patient)
    visits = [
        visit
        for patient in sorted(by_patient, key=natural_key)
        for visit in _visits(by_patient[patient], problems)
    ]
    problems += _reused_photos(visits)
    raise_problems(path, problems)
    if not any(row.photo or row.area is not None or row.area_cm2 is not None for row in rows):
        raise InputError(f"{path} has no row with a photo or an area_percent. Fill in one of those columns.")
    return visits if rater is None else _by_rater(path, visits, rater)


def _by_rater(path: Path, visits: list[SheetVisit], rater: str) -> list[SheetVisit]:
    """A visit that only others rated stays, with no scores, so that no other stands in for it."""
    raters = {_name_key(row.rater): row.rater for visit in visits for row in visit.rows if row.rater}
    if _name_key(rater) not in raters:
        raise InputError(f"--rater {rater}: {path} has no such rater.{did_you_mean(rater, raters.values())}")
    name, kept = raters[_name_key(rater)], []
    for visit in visits:
        rows = [row for row in visit.rows if row.rater in (name, "")]
        unrated = {name: {region: Entry([], {}) for region in REGION_WEIGHTS}} if visit.entries else {}
        kept.append(replace(visit, rows=rows, entries=region_entries(rows, []) or unrated))
    return kept


def raise_problems(path: Path, problems: list[Problem]) -> None:
    lines = [f"  row {number}: {problem}" for number, problem in sorted(set(problems))]
    if len(lines) > MAX_PROBLEMS_SHOWN:
        lines[MAX_PROBLEMS_SHOWN:] = [f"  and {len(lines) - MAX_PROBLEMS_SHOWN} more."]
    if lines:
        raise InputError("\n".join([f"{path} cannot be scored as it is:", *lines]))


def grouped(items: Iterable[T], key: Callable[[T], K]) -> dict[K, list[T]]:
    groups = defaultdict(list)
    for item in items:
        groups[key(item)].append(item)
    return dict(groups)


def _name_key(name: str) -> str:
    return unicodedata.normalize("NFKC", name).casefold().replace(" ", "").rstrip(".")


def _spelt_alike(rows: list[Row]) -> list[Row]:
    """`Placebo` and `placebo` are one arm, under its first spelling, and so for visits, raters and sites."""
    firsts: dict[tuple[str, str], str] = {}
    keys = {"visit": visit_key, "arm": _name_key, "rater": _name_key, "site": _name_key}
    spelt = []
    for row in rows:
        names: dict = {column: getattr(row, column) for column in keys}
        names = {column: firsts.setdefault((column, keys[column](n)), n) for column, n in names.items()}
        spelt.append(replace(row, **names))
    return spelt


def _near_namesakes(rows: Iterable[Row]) -> Iterator[Problem]:
    firsts: dict[str, Row] = {}
    for row in rows:
        first = firsts.setdefault(_name_key(row.patient), row)
        if first.patient != row.patient:
            yield (
                row.number,
                f"patient {row.patient!r} differs only in case or spaces from {first.patient!r} in row "
                f"{first.number}. Spell one patient one way.",
            )


def _visits(rows: list[Row], problems: list[Problem]) -> list[SheetVisit]:
    """`rows` are one patient's. An arm or a visit's name needs to stand on only one of its rows."""
    arm, *other_arms = [own[0] for name, own in grouped(rows, lambda row: row.arm).items() if name] or rows[
        :1
    ]
    for row in other_arms:
        advice = "Give each patient one arm, as randomised."
        problems.append((row.number, f"arm is {row.arm}, but row {arm.number} has {arm.arm}. {advice}"))
    gathered: list[tuple[str, list[Row]]] = []
    for _, day in sorted(grouped(rows, lambda row: row.date).items()):
        named = grouped(day, lambda row: row.visit)
        if "" in named and len(named) == 2:
            named = {max(named): day}
        elif "" in named and len(named) > 2:
            problems.append((named[""][0].number, "visit is empty on a day with several. Say which it is."))
        for name, own in named.items():
            earlier = next((rows for other, rows in reversed(gathered) if name and other == name), None)
            if earlier and _rated_again(earlier, own):
                earlier += own
                continue
            if earlier and arm.arm and not is_unscheduled(name):
                clash = (
                    f"visit {name} is on {own[0].date}, but on {earlier[0].date} in row {earlier[0].number}"
                )
                problems.append((own[0].number, f"{clash}. Give a visit one date, or rename one."))
            gathered.append((name, own))
    problems += [problem for _, own in gathered for problem in target_problems(own)]
    return [
        SheetVisit(arm.patient, own[0].date, name, arm.arm, own, region_entries(own, problems))
        for name, own in gathered
    ]


def _rated_again(earlier: list[Row], later: list[Row]) -> bool:
    raters = {row.rater for row in later}
    soon = (later[0].date - earlier[0].date).days <= MAX_RATING_DAYS
    return soon and "" not in raters and raters.isdisjoint(row.rater for row in earlier)


def _reused_photos(visits: list[SheetVisit]) -> Iterator[Problem]:
    """At its own visit a photo may serve one region and one target lesion, once for each rater."""
    identities = _identities({row.photo for visit in visits for row in visit.rows if row.photo})
    uses: dict[Hashable, list[tuple[SheetVisit, Row]]] = defaultdict(list)
    for visit in visits:
        for row in visit.rows:
            if row.photo not in identities:
                continue
            for other_visit, other in uses[identities[row.photo]]:
                same_place = (row.region, row.site) == (other.region, other.site)
                other_rater = row.rater and other.rater and row.rater != other.rater
                if other_visit is visit and (
                    bool(row.site) != bool(other.site) or (same_place and other_rater)
                ):
                    continue
                where = "is also in" if row.photo == other.photo else "is a copy of the one in"
                yield (
                    row.number,
                    f"the photo {where} row {other.number}. Give each region and visit a photo of its own, "
                    "once, and crop one that shows several regions.",
                )
                break
            else:
                uses[identities[row.photo]].append((visit, row))


def _identities(photos: set[Path]) -> dict[Path, Hashable]:
    """Files of equal content have one identity. Only those of equal size need to be read."""
    present = {photo for photo in photos if photo.is_file()}
    identities: dict[Path, Hashable] = {path: path for path in photos - present if names_a_picture(path.name)}
    for size, files in grouped(present, lambda path: path.stat().st_size).items():
        identities |= {path: file_digest(path) if size and len(files) > 1 else path for path in files}
    return identities
