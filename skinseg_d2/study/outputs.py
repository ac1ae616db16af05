"""A comparison is written as a page, as Markdown and CSV, and with each plot as a file."""

import math
import re
from base64 import b64encode
from collections.abc import Iterator, Sequence
from pathlib import Path

from ..photo.pixels import encode_jpeg
from ..report.page import write_page
from ..utils.files import atomic_write
from ..utils.ledger import claimed_folder
from ..utils.tables import write_csv
from .tables import FigureTable, Section
from .terms import DEFINITIONS, TERMS

PAGE, MARKDOWN, SHEET = "comparison.html", "comparison.md", "comparison.csv"
COLUMNS = ("table", "row", "arm", "value", "low", "high", "section", "subset")


def write_outputs(out: Path, sections: Sequence[Section], notes: Sequence[str], methods: str) -> Path:
    """The page is returned."""
    used = {term for section in sections for table in section.tables for term in table.terms}
    terms = DEFINITIONS | {name: term.definition for name, term in TERMS.items() if name in used}
    plots = [plot for section in sections for plot in section.plots]
    files = {f"plots/{n:02}_{_slug(plot.title)}.svg": plot.svg for n, plot in enumerate(plots, 1)}
    files[MARKDOWN] = "\n\n".join(_markdown(sections, notes, methods, terms)).encode(errors="replace") + b"\n"
    with claimed_folder(out, "compare", (PAGE, SHEET, *files)):
        write_csv(out / SHEET, COLUMNS, _rows(sections))
        for name, content in files.items():
            with atomic_write(out / name) as file:
                file.write(content)
        write_page(
            out / PAGE,
            "comparison.html",
            card=None,
            sections=sections,
            notes=notes,
            methods=methods,
            terms=terms,
            svg=lambda content: "data:image/svg+xml;base64," + b64encode(content).decode(),
            jpeg=lambda pixels: "data:image/jpeg;base64," + b64encode(encode_jpeg(pixels, 85)).decode(),
        )
    return out / PAGE


def remove_outputs(out: Path) -> None:
    with claimed_folder(out, "compare", (PAGE, MARKDOWN, SHEET)):
        pass


def _slug(title: str) -> str:
    return "_".join(re.findall(r"[a-z0-9]+", title.lower()))[:80]


def _rows(sections: Sequence[Section]) -> Iterator[dict]:
    for section in sections:
        for table in section.tables:
            for row, cells in table.cells.items():
                for figure, cell in cells.items():
                    numbers = (None if math.isnan(number) else number for number in cell)
                    values = table.title, figure, row.arm, *numbers, section.title, row.subset
                    yield dict(zip(COLUMNS, values, strict=True))


def _markdown(
    sections: Sequence[Section], notes: Sequence[str], methods: str, terms: dict[str, str]
) -> Iterator[str]:
    yield from ("# Comparison", *map(_escape, notes))
    for section in sections:
        if section.tables:
            yield from (f"## {_escape(section.title)}", *map(_escape, section.notes))
        for table in section.tables:
            yield from (f"### {_escape(table.title)}", _escape(table.note))
            yield from (_markdown_table(table, columns) for columns in table.column_blocks())
    yield from ("## Methods, as a draft", _escape(methods), "## Terms")
    yield "\n".join(f"- **{name}**: {definition}" for name, definition in terms.items())


def _markdown_table(table: FigureTable, columns: list[str]) -> str:
    lines = [["", *map(_escape, columns)], ["---", *["---:"] * len(columns)]]
    for row in table.cells:
        cells = (table.shown(row, column) for column in columns)
        name = _escape(": ".join(filter(None, (row.subset, row.arm))))
        lines.append([name, *(f"{value} ({ends})" if ends else value for value, ends in cells)])
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)


def _escape(text: str) -> str:
    return re.sub(r"([\\`*_\[\]<>|$&])", r"\\\1", " ".join(text.split()))
