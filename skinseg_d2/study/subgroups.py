"""A sheet with a row for each photo divides the photos into subgroups by any of its columns."""

import re
from collections import defaultdict
from collections.abc import Callable, Sequence
from pathlib import Path, PurePosixPath

import numpy as np

from ..photo.read import fold_name
from ..utils.errors import InputError, did_you_mean
from ..utils.notes import Notes, some
from ..utils.order import natural_key
from ..utils.tables import read_table
from .statistics import MIN_GROUPS, Samples
from .tables import FigureTable, Row

COLUMNS = {"file": ("file name", "photo", "image"), "patient": ("patient id", "subject")}
NOT_GIVEN = "not given"
# A column with more values than this is cut into thirds if they are numbers, and is otherwise free text.
MAX_LEVELS = 12


class PhotoSheet:
    """The sheet's `file` column names a photo, and its `patient` column, if any, groups the photos."""

    def __init__(self, path: Path, wanted: Sequence[str] = ()) -> None:
        """`wanted` are the columns to divide by; without any, all that can divide are used."""
        table = read_table(path, COLUMNS, ["file"])
        Notes([f"{path}, row {number}: {problem}" for number, problem in table.problems]).report()
        self.path, self.rows = path, {n: row for n, row in table.rows.items() if row.get("file")}
        self._by_stem = defaultdict(list)
        for number, row in self.rows.items():
            written = _path(row["file"])
            for stem in {written.name, written.stem}:
                self._by_stem[stem].append((number, written))
        self._found: dict[str, int | None] = {}

        present = {_fold(name): name for row in self.rows.values() for name in row if name and name != "file"}
        if unknown := [name for name in wanted if _fold(name) not in present]:
            hint = did_you_mean(unknown[0], list(present.values()))
            raise InputError(f"{path} has no column {unknown[0]}.{hint} It has {some([*present.values()])}.")
        chosen = [present[_fold(name)] for name in wanted] or [c for c in present.values() if c != "patient"]
        levels = {column: self._read_levels(column) for column in chosen}
        self.free_text = [c for c in chosen if not wanted and len(set(levels[c].values())) > MAX_LEVELS]
        self.columns = {column: levels[column] for column in chosen if column not in self.free_text}

    def notes(self, names: Sequence[str]) -> list[str]:
        """The notes say what the sheet was no use for. One that lists none of the photos is refused."""
        unlisted = {name for name in names if self._row_of(name) is None}
        if unlisted == set(names):
            raise InputError(
                f"{self.path} lists none of the photos. Put names such as {names[0]} under `file`."
            )
        notes = [f"{self.path.name} does not list {len(unlisted)} of the photos."] if unlisted else []
        return notes + [
            f"The column {column} has over {MAX_LEVELS} values and is left out. --by brings it in."
            for column in self.free_text
        ]

    def groups(self, names: Sequence[str], known: Sequence[str]) -> list[str]:
        """Photos are one group if the sheet or their `known` groups say so."""
        merged: dict[str, str] = {}

        def root(group: str) -> str:
            while group in merged:
                group = merged[group]
            return group

        for name, group in zip(names, known, strict=True):
            patient = _fold(self.rows.get(self._row_of(name) or 0, {}).get("patient", "")).replace(" ", "")
            if patient and root(group) != root(f"patient:{patient}"):
                merged[root(group)] = root(f"patient:{patient}")
        return list(map(root, known))

    def levels(self, column: str, names: Sequence[str]) -> np.ndarray:
        return np.array([self.columns[column].get(self._row_of(name) or 0, NOT_GIVEN) for name in names])

    def tables(
        self, names: Sequence[str], rows: Callable[[str, str], dict[Row, Samples]]
    ) -> list[FigureTable]:
        """Each column gets a table, of the `rows` that each of its levels gives."""
        if all(self._row_of(name) is None for name in names):
            return []
        if listed := _shared_rows({name: self._row_of(name) for name in names}):
            raise InputError(f"{self.path}: one row could mean any of {some(listed)}. Give each its folder.")
        note = f"The subgroups are from {self.path.name}. One of under {MIN_GROUPS} groups gets no interval."
        tables = []
        for column in self.columns:
            levels = sorted(set(self.levels(column, names).tolist()), key=_level_order)
            found = {row: figures for level in levels for row, figures in rows(column, level).items()}
            tables.append(FigureTable.of(f"By {column}", note, found))
        return tables

    def _row_of(self, name: str) -> int | None:
        """A row may add or leave out leading folders, and leave out the suffix."""
        if name not in self._found:
            photo, matches = _path(name), defaultdict(list)
            for number, written in self._by_stem.get(photo.stem, ()):
                shared = list(zip(written.parent.parts[::-1], photo.parent.parts[::-1], strict=False))
                if written.name in (photo.name, photo.stem) and all(a == b for a, b in shared):
                    matches[len(shared), written.parent == photo.parent].append(number)
            best = matches[max(matches)] if matches else []
            if len({tuple(_fold(v) for k, v in self.rows[n].items() if k != "file") for n in best}) > 1:
                raise InputError(f"{self.path}: rows {best[0]} and {best[-1]} differ for {name}. Keep one.")
            self._found[name] = best[0] if best else None
        return self._found[name]

    def _read_levels(self, column: str) -> dict[int, str]:
        """Each row's level is its cell as first spelt, or its third of a column of many numbers."""
        cells = {number: row[column] for number, row in self.rows.items() if row.get(column)}
        spelt: dict[str, str] = {}
        cells = {number: spelt.setdefault(_fold(cell), cell) for number, cell in cells.items()}
        numbers = {
            n: float(c.replace(",", ".")) for n, c in cells.items() if re.fullmatch(r"-?\d+([.,]\d+)?", c)
        }
        if column == "patient" or len(set(numbers.values())) <= MAX_LEVELS:
            return cells
        values = np.array(list(numbers.values()))
        thirds = np.searchsorted(np.quantile(values, [1 / 3, 2 / 3], method="inverted_cdf"), values)
        spans = {t: f"{values[thirds == t].min():g} to {values[thirds == t].max():g}" for t in set(thirds)}
        return cells | {number: spans[third] for number, third in zip(numbers, thirds, strict=True)}


def read_sheet(path: Path | None, wanted: Sequence[str]) -> PhotoSheet | None:
    if wanted and not path:
        raise InputError("--by names a column of a sheet of the photos. Give the sheet with --subgroups.")
    return PhotoSheet(path, wanted) if path else None


def _shared_rows(rows: dict[str, int | None]) -> list[str]:
    names = defaultdict(list)
    for name, row in rows.items():
        names[row].append(name)
    return next((found for row, found in names.items() if row is not None and len(found) > 1), [])


def _level_order(level: str) -> tuple:
    return level == NOT_GIVEN, natural_key(level)


def _fold(text: str) -> str:
    return " ".join(fold_name(text).split())


def _path(written: str) -> PurePosixPath:
    return PurePosixPath(fold_name(written).replace("\\", "/"))
