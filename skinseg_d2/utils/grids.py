"""A CSV file or an Excel worksheet becomes a grid here: the text of its cells, as a person sees them."""

import csv
import io
import re
import warnings
import zipfile
from collections.abc import Iterator
from dataclasses import dataclass, field
from datetime import date
from pathlib import Path
from typing import Any

from .errors import InputError

DELIMITERS = ",;\t|"
MAX_WORKBOOK_BYTES = 100 * 2**20
OPEN_QUOTE = 'a cell opens a quote (") that it does not close, which hides what follows. Remove the quote.'
SAVE_AGAIN = "Save it as an Excel workbook (.xlsx) with no password, or as 'CSV UTF-8'."


@dataclass(frozen=True)
class Grid:
    """`rows` and `faults` go by a row's number as a spreadsheet shows it. A worksheet has no `delimiter`."""

    rows: dict[int, list[str]]
    faults: dict[int, str] = field(default_factory=dict)
    delimiter: str = ""
    title: str = ""


def csv_grids(text: str) -> Iterator[Grid]:
    """The text is cut at each of the usual delimiters in turn."""
    # With an empty line added, a quote left open in the last row also runs over a line's end.
    lines = [*io.StringIO(text, newline=""), "\n"]
    for delimiter in DELIMITERS:
        reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True)
        rows, faults, spans, start = {}, {}, {}, 0
        try:
            for number, cells in enumerate(reader, 1):
                rows[number] = cells
                if reader.line_num > start + 1:
                    spans[number] = lines[start : reader.line_num]
                start = reader.line_num
        except csv.Error:  # The open cell has outgrown the reader's limit.
            faults[len(rows) + 1] = OPEN_QUOTE
        widths = sorted(len(cells) for cells in rows.values() if len(cells) > 1)
        for number, span in spans.items():
            if widths and _hides_rows(span, delimiter, widths[len(widths) // 2]):
                faults[number] = OPEN_QUOTE
        yield Grid(rows, faults, delimiter)


def _hides_rows(lines: list[str], delimiter: str, width: int) -> bool:
    """A row of several lines may hold a note with line breaks, or other rows between two stray quotes."""
    try:
        list(csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=True))
    except csv.Error:
        return True
    return sum(line.count(delimiter) >= max(width - 2, 2) for line in lines) > 1


def workbook_grids(path: Path) -> Iterator[Grid]:
    """Each visible worksheet gives one grid. A cell merged downwards stands in each of its rows."""
    shown, typed = _open_workbook(path, data_only=True), _open_workbook(path, data_only=False)
    for sheet in shown.worksheets:
        if sheet.sheet_state != "visible":
            continue
        texts, faults = {}, {}
        # `iter_rows` would create every cell up to the farthest one that was ever formatted.
        for place, cell in sheet._cells.items():
            if cell.value is not None:
                texts[place] = _shown(cell.value, cell.number_format)
            elif cell.data_type == "n" and typed[sheet.title].cell(*place).data_type == "f":
                faults[cell.row] = "a formula has no saved result. Open the file in Excel and save it."
        for merged in sheet.merged_cells.ranges:
            if text := texts.get((merged.min_row, merged.min_col)):
                texts |= dict.fromkeys(merged.left, text)
        rows: dict[int, list[str]] = {}
        for (number, column), text in sorted(texts.items()):
            cells = rows.setdefault(number, [])
            cells += [*[""] * (column - 1 - len(cells)), text]
        yield Grid(rows, faults, title=sheet.title)


def _open_workbook(path: Path, data_only: bool) -> Any:
    import openpyxl  # It takes a fifth of a second, which a CSV file need not wait for.

    try:
        # Given a file and not its name, openpyxl does not mind the extension.
        with path.open("rb") as file, warnings.catch_warnings(action="ignore"):
            if sum(part.file_size for part in zipfile.ZipFile(file).infolist()) <= MAX_WORKBOOK_BYTES:
                return openpyxl.load_workbook(file, data_only=data_only)
    except Exception as error:  # A damaged part fails in whatever way its parser does.
        raise InputError(f"{path} is damaged, or is no Excel workbook. {SAVE_AGAIN}") from error
    raise InputError(f"{path} unpacks to over {MAX_WORKBOOK_BYTES >> 20} MB. Save the rows alone as CSV.")


def _shown(value: Any, number_format: str) -> str:
    if isinstance(value, date):
        return value.isoformat()[:10]
    if isinstance(value, bool) or not isinstance(value, int | float):
        return str(value)
    # A quoted or escaped percent sign is only a caption, and does not multiply by 100.
    if "%" in re.sub(r'"[^"]*"|[\\_*].', "", number_format):
        return f"{100 * value:.15g}%"
    if re.fullmatch("0+", number_format):
        return f"{value:0{len(number_format)}.15g}"
    return f"{value:.15g}{'%' if '%' in number_format else ''}"
