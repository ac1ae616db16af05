"""A sheet with a row for each photo divides the photos into subgroups by any of its columns."""

import math
import unicodedata
from collections import defaultdict
from collections.abc import Callable, Sequence
from pathlib import Path, PurePosixPath

import numpy as np

from ..labels.groups import patient_key
from ..photo.read import fold_name
from ..utils.errors import InputError, did_you_mean
from ..utils.notes import Notes, some
from ..utils.order import natural_key
from ..utils.tables import heading_key, read_table
from .statistics import MIN_GROUPS, Samples
from .tables import FigureRow, FigureTable

COLUMNS = {"file": ("file name", "photo", "image"), "patient": ("patient id", "subject")}
NOT_GIVEN = "not given"
BLANKS = ("", "na", "n/a", "nan")  # as R and pandas write them
# A column with more values than this is cut into thirds if they are numbers, and is otherwise free text.
MAX_LEVELS = 12


class PhotoSheet:
    """The sheet's `file` column names a photo, and its `patient` column, if any, groups the photos."""

    def __init__(self, path: Path, wanted: Sequence[str] = ()) -> None:
        """`wanted` are the columns to divide by; without any, all that can divide are used."""
        table = read_table(path, COLUMNS, ["file"])
        Notes([f"{path}, row {number}: {problem}" for number, problem in table.problems]).report()
        self.path, self.rows = path, table.rows
        self._by_name = defaultdict(list)
        for number, row in self.rows.items():
            written = _path(row.get("file", ""))
            self._by_name[written.name].append((number, written))

        present = {heading_key(name): name for row in self.rows.values() for name in row if name}
        if unknown := [name for name in wanted if heading_key(name) not in present]:
            hint = did_you_mean(unknown[0], present.values())
            raise InputError(f"{path} has no column {unknown[0]}.{hint} It has {some([*present.values()])}.")
        self.wanted = [present[heading_key(name)] for name in wanted]
        self.columns = self.wanted or table.others

    def notes(self, names: Sequence[str]) -> list[str]:
        """The notes say what the sheet was no use for. One that lists none of the photos is refused."""
        unlisted = {name for name in names if self._row_of(name) is None}
        if unlisted == set(names):
            raise InputError(
                f"{self.path} lists none of the photos. Put names such as {names[0]} under `file`."
            )
        notes = [f"{self.path.name} does not list {len(unlisted)} of the photos."] if unlisted else []
        return notes + [
            f"The column {column} is left out where it has over {MAX_LEVELS} values. --by brings it in."
            for column in self.columns
            if not self.subgroups(column, names)
        ]

    def groups(self, names: Sequence[str], known: Sequence[str]) -> list[str]:
        """Photos are one group if the sheet or their `known` groups say so."""
        merged: dict[str, str] = {}

        def root(group: str) -> str:
            while group in merged:
                group = merged[group]
            return group

        for name, group in zip(names, known, strict=True):
            patient = patient_key(self._cell(name, "patient"))
            if patient and root(group) != root(f"patient:{patient}"):
                merged[root(group)] = root(f"patient:{patient}")
        return list(map(root, known))

    def subgroups(self, column: str, names: Sequence[str]) -> dict[str, set[str]]:
        """Each level has its photos. A level is a cell as first spelt, or a third of many numbers."""
        spelt: dict[str, str] = {}
        cells = {name: self._cell(name, column) or NOT_GIVEN for name in names}
        levels = {name: spelt.setdefault(_fold(cell), cell) for name, cell in cells.items()}
        numbers = {name: value for name, level in levels.items() if math.isfinite(value := _number(level))}
        if column != "patient" and len(set(numbers.values())) > MAX_LEVELS:
            values = np.array([*numbers.values()])
            thirds = np.searchsorted(np.quantile(values, [1 / 3, 2 / 3], method="inverted_cdf"), values)
            spans = {
                t: f"{values[thirds == t].min():g} to {values[thirds == t].max():g}" for t in set(thirds)
            }
            levels |= {name: spans[third] for name, third in zip(numbers, thirds, strict=True)}
        ordered = sorted(set(levels.values()), key=lambda level: (level == NOT_GIVEN, natural_key(level)))
        if len(ordered) > MAX_LEVELS and not self.wanted:
            return {}
        return {level: {name for name in levels if levels[name] == level} for level in ordered}

    def tables(
        self, names: Sequence[str], rows: Callable[[str, set[str]], dict[FigureRow, Samples]]
    ) -> list[FigureTable]:
        """Each column gets a table, of the `rows` that each level gives with its photos."""
        by_row = defaultdict(set)
        for name in names:
            by_row[self._row_of(name)].add(name)
        by_row.pop(None, None)
        for number, meant in by_row.items():
            if len(meant) > 1:
                raise InputError(
                    f"{self.path}, row {number}: it could mean any of {some(sorted(meant))}. Give each "
                    "photo a row with its whole name."
                )
        note = f"The subgroups are from {self.path.name}. One of under {MIN_GROUPS} groups gets no interval."
        tables = []
        for column in self.columns if by_row else ():
            by_level = (rows(level, photos) for level, photos in self.subgroups(column, names).items())
            tables.append(FigureTable.of(f"By {column}", note, {r: f[r] for f in by_level for r in f}))
        return tables

    def _cell(self, name: str, column: str) -> str:
        cell = self.rows.get(self._row_of(name) or 0, {}).get(column, "")
        return "" if _fold(cell) in BLANKS else cell

    def _row_of(self, name: str) -> int | None:
        """A row may add or leave out leading folders, and leave out the suffix."""
        photo, matches = _path(name), defaultdict(list)
        for number, written in (*self._by_name.get(photo.name, ()), *self._by_name.get(photo.stem, ())):
            shared = list(zip(written.parent.parts[::-1], photo.parent.parts[::-1], strict=False))
            if all(a == b for a, b in shared):
                matches[len(shared), written.parent == photo.parent].append(number)
        best = sorted(matches[max(matches)]) if matches else []
        if len({tuple(_fold(v) for k, v in self.rows[n].items() if k != "file") for n in best}) > 1:
            raise InputError(f"{self.path}: rows {best[0]} and {best[-1]} differ for {name}. Keep one.")
        return best[0] if best else None


def read_subgroups(path: Path | None, wanted: Sequence[str]) -> PhotoSheet | None:
    if wanted and not path:
        raise InputError("--by names a column of a sheet of the photos. Give the sheet with --subgroups.")
    return PhotoSheet(path, wanted) if path else None


def _number(text: str) -> float:
    try:
        return float(_fold(text).replace(",", "."))
    except ValueError:
        return math.nan


def _fold(text: str) -> str:
    return " ".join(unicodedata.normalize("NFKC", text).casefold().split())


def _path(written: str) -> PurePosixPath:
    return PurePosixPath(fold_name(written).replace("\\", "/"))
