"""A comparison is made of sections, which hold tables, plots and photos."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from ..report.page import MISSING
from .statistics import Samples, interval
from .terms import INSTANCES, TERMS, term_of

# No more than this many figures, with their intervals, fit across a phone or a printed page.
MAX_COLUMNS = 4


class FigureRow(NamedTuple):
    """A row is of an arm or a rater, and of all its photos unless `subset` names some."""

    arm: str
    subset: str = ""


@dataclass(frozen=True)
class FigureTable:
    """Arms run down and figures across, so any number of arms fits and a column has one kind of number.

    `cells` gives each row's figures as (value, low, high). `term` is that of columns that name none.
    """

    title: str
    note: str
    cells: dict[FigureRow, dict[str, tuple[float, float, float]]]
    term: str = ""

    @classmethod
    def of(cls, title: str, note: str, rows: Mapping[FigureRow, Samples], term: str = "") -> "FigureTable":
        cells = {row: {name: interval(values) for name, values in rows[row].items()} for row in rows}
        return cls(title, note, {row: figures for row, figures in cells.items() if figures}, term)

    @property
    def columns(self) -> list[str]:
        return list(dict.fromkeys(column for row in self.cells.values() for column in row))

    @property
    def terms(self) -> set[str]:
        instances = {"instances"} if any(column.startswith(INSTANCES) for column in self.columns) else set()
        return {self.term or term_of(column) for column in self.columns} | instances

    def subsets(self) -> dict[str, list[FigureRow]]:
        return {row.subset: [r for r in self.cells if r.subset == row.subset] for row in self.cells}

    def column_blocks(self) -> Iterator[list[str]]:
        """The columns are dealt evenly into as few blocks as fit."""
        columns = self.columns
        for block in np.array_split(np.arange(len(columns)), math.ceil(len(columns) / MAX_COLUMNS)):
            yield [columns[index] for index in block]

    def shown(self, row: FigureRow, column: str) -> tuple[str, str]:
        """A cell is shown as its value and its interval, which is empty where it has none."""
        value, low, high = self.cells[row].get(column, (math.nan,) * 3)
        if math.isnan(value):
            return MISSING, ""
        form = f"z.{TERMS[self.term or term_of(column)].decimals}f"
        return f"{value:{form}}", f"{low:{form}} to {high:{form}}" if low < high else ""


class Chart(NamedTuple):
    title: str
    svg: bytes


class Overlays(NamedTuple):
    """One photo is drawn several times, each under the name of whose outlines it shows."""

    name: str
    pictures: list[tuple[str, np.ndarray]]


@dataclass
class Section:
    """A section is of one test set, or of the raters' photos."""

    title: str
    tables: list[FigureTable]
    notes: list[str] = field(default_factory=list)
    plots: list[Chart] = field(default_factory=list)
    worst: list[Overlays] = field(default_factory=list)

    def __post_init__(self) -> None:
        self.tables = [table for table in self.tables if table.cells]
