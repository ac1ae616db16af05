"""Tables are read as spreadsheets save them in any locale, and written so that one can safely open them."""

import csv
import io
import re
import unicodedata
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from difflib import get_close_matches
from itertools import pairwise
from pathlib import Path
from typing import Any

import ftfy

from .errors import InputError
from .files import atomic_write
from .grids import SAVE_AGAIN, Grid, csv_grids, workbook_grids

FORMULA_STARTS = ("=", "+", "-", "@")
ZIP_START = b"PK\x03\x04"
REMARKS = re.compile("note|comment|remark")

Problem = tuple[int, str]


@dataclass(frozen=True)
class Table:
    """`rows` maps a row's number, as a spreadsheet shows it, to its cells by column name.

    `others` are the headings that name none of the columns asked for. Their cells are in `rows` too.
    """

    rows: dict[int, dict[str, str]]
    delimiter: str
    problems: list[Problem]
    others: list[str]
    header_row: int


def read_text(path: Path, encoding: str | None = None, remedy: str = "Save it as UTF-8.") -> str:
    """Without an `encoding`, the text is UTF-16 if so marked, UTF-8 if valid, and otherwise Western."""
    data = path.read_bytes()
    try:
        return (data.decode(encoding) if encoding else ftfy.guess_bytes(data)[0]).removeprefix("\ufeff")
    except (UnicodeError, LookupError):
        raise InputError(f"{path} is not readable as {encoding or 'text'}. {remedy}") from None


def read_table(
    path: Path,
    columns: Mapping[str, Sequence[str]],
    required: Sequence[str],
    encoding: str | None = None,
    meanings: Mapping[str, str | None] | None = None,
) -> Table:
    """The table lies under the first row of a CSV or Excel file that names the `required` columns.

    `columns` gives each its other names. `meanings` overrules them: it maps a heading to its column, or to
    None for a heading that is none of them.
    """
    known: dict[str, str | None] = {
        heading_key(name): column for column, others in columns.items() for name in (column, *others)
    }
    known |= {heading_key(heading): column for heading, column in (meanings or {}).items()}
    tables = {}
    for grid in _grids(path, encoding):
        for number, cells in grid.rows.items():
            if set(required) <= {known.get(heading_key(cell)) for cell in cells}:
                tables[grid.title] = _table(grid, number, known)
                break
        if tables and grid.delimiter:
            break
    if not tables:
        raise InputError(
            f"{path} has no row that names the columns {', '.join(required)}. Give it this header, "
            f"less any column that no row needs: {','.join(columns)}"
        )
    filled = [title for title, table in tables.items() if table.rows or table.problems] or [*tables][:1]
    if len(filled) > 1:
        raise InputError(f"{path} has such rows on the worksheets {', '.join(filled)}. Put them all on one.")
    return tables[filled[0]]


def _grids(path: Path, encoding: str | None) -> Iterator[Grid]:
    with path.open("rb") as file:
        if file.read(len(ZIP_START)) == ZIP_START:
            return workbook_grids(path)
    text = read_text(path, encoding, "Save it as 'CSV UTF-8', or name its code page with --encoding.")
    if "\0" in text.rstrip("\0"):
        raise InputError(f"{path} is neither text nor an .xlsx file. {SAVE_AGAIN}")
    return csv_grids(text)


def _table(grid: Grid, header_row: int, known: Mapping[str, str | None]) -> Table:
    headings = [_clean(cell) for cell in grid.rows[header_row]]
    problems = [*grid.faults.items(), *((header_row, text) for text in _header_problems(headings, known))]
    header: list[str] = []
    for heading in headings:
        name = known.get(heading_key(heading)) or heading
        # A second column of one name, or one that is said not to be what it is called, stays apart.
        while name and (name in header or (name in known.values() and not known.get(heading_key(heading)))):
            name += "_"
        header.append(name)
    others = [name for name in header if name and name not in known.values()]
    cleaned = ((number, [_clean(cell) for cell in cells]) for number, cells in grid.rows.items())
    body = {
        number: cells
        for number, cells in cleaned
        if number > header_row and number not in grid.faults and any(cells) and cells != headings
    }
    shifted = _shifted_rows(header, others, body, grid.delimiter)
    rows = {n: dict(zip(header, cells, strict=False)) for n, cells in body.items() if n not in shifted}
    return Table(rows, grid.delimiter, [*problems, *shifted.items()], others, header_row)


def _shifted_rows(
    header: list[str], others: list[str], body: dict[int, list[str]], delimiter: str
) -> dict[int, str]:
    """A delimiter inside a value, as in 12,5, moves every later cell of its row one column on."""
    if not delimiter:
        return {}
    widths = {len(cells) for cells in body.values()}
    # A delimiter that ends every row is harmless; one more in some rows has shifted their cells.
    width = max(len(header), min(widths, default=0))
    named = max(index for index, name in enumerate(header, 1) if name)
    # A shifted row can still fit, where its last number lands in a column that it would have left empty.
    catching = [
        index
        for index, name in enumerate(header if delimiter == "," else ())
        if (name in others and (REMARKS.search(name.casefold()) or width > len(header)))
        or _is_for_text(index, body.values(), may_be_left_off=name in others and widths != {len(header)})
    ]
    shifted = {}
    for number, cells in body.items():
        last = max(index for index, cell in enumerate(cells) if cell)
        if len(cells) > width or last >= named:
            advice = f"Put quotes around a value that holds {delimiter!r}, or give the column a name."
            shifted[number] = f"it has more cells than the header has names. {advice}"
        elif last in catching and cells[last].isdigit() and _may_be_split(cells[: last + 1], header, others):
            shifted[number] = (
                f"{header[last]} holds only {cells[last]}, as when a decimal comma has shifted the row. "
                "Write decimals with a point, or save the sheet as .xlsx if the row is right."
            )
    return shifted


def _is_for_text(index: int, rows: Iterable[list[str]], may_be_left_off: bool) -> bool:
    """Numbers are rare in such a column: most of its cells are words, or are left off their rows."""
    cells = ["".join(row[index : index + 1]) for row in rows]
    numbers, words = sum(map(str.isdigit, cells)), sum(bool(re.search(r"[^\W\d]{3}", cell)) for cell in cells)
    return words >= max(3 * numbers, len(cells) / 2) or (may_be_left_off and numbers <= len(cells) / 2)


def _may_be_split(cells: list[str], header: list[str], others: list[str]) -> bool:
    pairs = zip(header, pairwise(cells), strict=False)
    return any(name not in others and re.fullmatch(r"\d+,\d+ ?%?", ",".join(pair)) for name, pair in pairs)


def _header_problems(headings: list[str], known: Mapping[str, str | None]) -> Iterator[str]:
    """A misspelt or doubled column would silently lose its values."""
    meant = [known.get(heading_key(heading)) for heading in headings]
    absent = [key for key, column in known.items() if column and column not in meant]
    for column in dict.fromkeys(meant):
        if column and meant.count(column) > 1:
            both = " and ".join(repr(h) for h, other in zip(headings, meant, strict=True) if other == column)
            yield f"two columns are named {column}: {both}. Remove or rename one."
    for heading in headings:
        key = heading_key(heading)
        if key not in known and (near := get_close_matches(key, absent, n=1, cutoff=0.85)):
            yield f"the column {heading!r} is unknown. Is it {known[near[0]]}? Rename it."


def _clean(cell: str) -> str:
    """The cell loses the spaces and invisible characters that surround pasted text."""
    return cell.strip("".join(char for char in cell if unicodedata.category(char) in ("Zs", "Cc", "Cf")))


def heading_key(name: str) -> str:
    """`Area (%)` and `area_percent` have one key, as have `Scale (0-4)` and `scale`."""
    name = unicodedata.normalize("NFKC", name).casefold()
    return re.sub(r"[\W_]+", "", re.sub(r"0\W(4|100)", "", name).replace("%", "percent"))


def write_csv(path: Path, columns: Sequence[str], rows: Iterable[Mapping[str, Any]]) -> None:
    """Only `columns` are written, and None and absent values are left empty."""
    text = io.StringIO()
    writer = csv.DictWriter(text, columns, extrasaction="ignore")
    writer.writeheader()
    writer.writerows({column: _cell(value) for column, value in row.items()} for row in rows)
    with atomic_write(path) as file:
        file.write(text.getvalue().encode(errors="backslashreplace"))


def _cell(value: Any) -> Any:
    # A spreadsheet would run such text as a formula.
    return f"'{value}" if isinstance(value, str) and value.lstrip().startswith(FORMULA_STARTS) else value
