"""The user says of single photos that they are accepted, or what their scale is."""

from collections.abc import Collection, Sequence
from dataclasses import replace
from pathlib import Path

from ..clinical.cells import parse_number
from ..photo.read import fold_name
from ..utils.errors import InputError, did_you_mean
from ..utils.notes import Notes, some
from ..utils.tables import read_table
from .folder import place_of
from .results import Result

COLUMNS = {
    "file": ("photo", "image", "name", "file_name"),
    "pixels_per_mm": ("px_per_mm", "px/mm", "pixels/mm"),
}
# A microscope has fewer pixels in a millimetre. From here on, 1,250 could also be a thousand and more.
MAX_PIXELS_PER_MM = 1000


class _Names:
    """A photo is named as in results.csv, or by its path from `base`."""

    def __init__(self, results: Sequence[Result], base: Path) -> None:
        self.base = base
        self.by_name = {fold_name(result.name): result.name for result in results}
        self.by_place = {result.source.place: result.name for result in results}

    def find(self, text: str) -> str | None:
        path = text.replace("\\", "/")
        spellings = fold_name(text), fold_name(path), fold_name(path.removeprefix("'"))
        named = [self.by_name[spelling] for spelling in spellings if spelling in self.by_name]
        return self.by_place.get(place_of(self.base / path)) or next(iter(named), None)


def with_accepted(results: Sequence[Result], accept: Collection[str], accept_all: bool) -> list[Result]:
    names, accepted = _Names(results, Path()), set()
    for text in accept:
        if not (name := names.find(text)):
            raise InputError(
                f"--accept {text}: none of the photos given has this name."
                f"{did_you_mean(text, names.by_name.values())} Name a given photo as results.csv does."
            )
        accepted.add(name)
    return [replace(one, accepted=True) if accept_all or one.name in accepted else one for one in results]


def with_scales(results: Sequence[Result], sheet: Path) -> list[Result]:
    """The sheet may also list other photos. One that it lacks keeps the scale that it had, if any."""
    table = read_table(sheet, COLUMNS, list(COLUMNS))
    names, problems = _Names(results, sheet.parent), list(table.problems)
    scales: dict[str, float | None] = {}
    for number, row in table.rows.items():
        text, name = row.get("pixels_per_mm", ""), names.find(row.get("file", ""))
        scale = parse_number(text)
        if text and not (scale and scale < MAX_PIXELS_PER_MM):
            advice = f"Write a number above 0 and under {MAX_PIXELS_PER_MM}, or nothing."
            problems.append((number, f"pixels_per_mm is {text!r}. {advice}"))
        elif name and scales.setdefault(name, scale) != scale:
            problems.append((number, f"{name} has another scale further up. Keep one."))
    Notes([f"{sheet}, row {number}: {problem}" for number, problem in sorted(problems)]).report()
    if not scales:
        raise InputError(
            f"{sheet} names none of the photos given. Name them as results.csv does: "
            f"{some(list(names.by_name.values()), 3)}."
        )
    return [replace(one, pixels_per_mm=scales.get(one.name, one.pixels_per_mm)) for one in results]
