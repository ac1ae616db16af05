"""Tables are read as spreadsheets save them in any locale, and written so that one can safely open them."""

import csv
import io
import re
import unicodedata
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from difflib import get_close_matches
from pathlib import Path
from typing import Any

import charset_normalizer

from .errors import InputError
from .files import atomic_write

ENCODINGS = ["utf_8", "utf_16", "cp1252"]
DELIMITERS = ",;\t|"
FORMULA_STARTS = ("=", "+", "-", "@")


@dataclass(frozen=True)
class Table:
    """`rows` maps a row's number, as a spreadsheet shows it, to its cells by column name."""

    rows: dict[int, dict[str, str]]
    delimiter: str
    problems: list[tuple[int, str]]


def read_text(path: Path, encoding: str | None = None, remedy: str = "Save it as UTF-8.") -> str:
    choices = [encoding] if encoding else ENCODINGS
    text = charset_normalizer.from_bytes(path.read_bytes(), cp_isolation=choices, threshold=1).best()
    if text is None:
        raise InputError(f"{path} is not readable as text. {remedy}")
    return str(text)


def read_table(
    path: Path, columns: Mapping[str, Sequence[str]], required: Sequence[str], encoding: str | None = None
) -> Table:
    """The rows under the first that names the `required` columns. `columns` gives each its other names."""
    text = read_text(path, encoding, "Save it as 'CSV UTF-8', or name its code page with --encoding.")
    known = {_key(name): column for column, others in columns.items() for name in (column, *others)}
    for delimiter in DELIMITERS:
        reader = csv.reader(io.StringIO(text, newline=""), delimiter=delimiter, skipinitialspace=True)
        try:
            lines = [[_clean(cell) for cell in cells] for cells in reader]
        except csv.Error as error:
            raise InputError(f"{path}, line {reader.line_num}: {error}. Save it again as CSV.") from error
        for number, cells in enumerate(lines, 1):
            header = [known.get(_key(cell), cell) for cell in cells]
            if set(required) <= set(header):
                body = {n: row for n, row in enumerate(lines, 1) if n > number and any(row) and row != cells}
                problems = [(number, problem) for problem in _header_problems(header, known)]
                return _table(header, body, delimiter, problems)
    raise InputError(
        f"{path} has no row that names the columns {', '.join(required)}. Save it as CSV with this header, "
        f"less any column that no row needs: {','.join(columns)}"
    )


def _table(
    header: list[str], body: dict[int, list[str]], delimiter: str, problems: list[tuple[int, str]]
) -> Table:
    # A delimiter that ends every row is harmless; one more in some rows has shifted their cells.
    width = max(len(header), min(map(len, body.values()), default=0))
    named = max(index for index, name in enumerate(header, 1) if name)
    rows = {}
    for number, cells in body.items():
        if len(cells) > width or any(cells[named:]):
            advice = f"Put quotes around a value that holds {delimiter!r}, or give the column a name."
            problems.append((number, f"it has more cells than the header has names. {advice}"))
        else:
            rows[number] = dict(zip(header, cells, strict=False))
    return Table(rows, delimiter, problems)


def _header_problems(header: list[str], known: dict[str, str]) -> list[str]:
    """Other columns are passed over, so a misspelt or doubled one would silently lose its values."""
    problems = []
    absent = [key for key, column in known.items() if column not in header]
    for name in dict.fromkeys(header):
        if name in known.values():
            if header.count(name) > 1:
                problems.append(f"two columns are named {name}. Remove or rename one.")
        elif meant := get_close_matches(_key(name), absent, n=1, cutoff=0.8):
            problems.append(f"the column {name!r} is unknown. Is it {known[meant[0]]}? Rename it.")
    return problems


def _clean(cell: str) -> str:
    """Without the spaces and invisible characters that surround pasted text."""
    return cell.strip("".join(char for char in cell if unicodedata.category(char) in ("Zs", "Cc", "Cf")))


def _key(name: str) -> str:
    """`Area (%)` and `area_percent` are one name, as are `Scale (0-4)` and `scale`."""
    return re.sub(r"[\W_]+", "", re.sub(r"\(?0\W4\)?", "", name.casefold()).replace("%", "percent"))


def write_csv(path: Path, columns: Sequence[str], rows: Iterable[Mapping[str, Any]]) -> None:
    """Only `columns` are written; None and absent values are left empty."""
    text = io.StringIO()
    writer = csv.DictWriter(text, columns, extrasaction="ignore")
    writer.writeheader()
    writer.writerows({column: _cell(value) for column, value in row.items()} for row in rows)
    with atomic_write(path) as file:
        file.write(text.getvalue().encode(errors="backslashreplace"))


def _cell(value: Any) -> Any:
    # A spreadsheet would run such text as a formula.
    return f"'{value}" if isinstance(value, str) and value.lstrip().startswith(FORMULA_STARTS) else value
