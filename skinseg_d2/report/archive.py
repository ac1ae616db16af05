"""A sheet of visits may come in a zip file, with its photos and label maps."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from ..clinical.visit_sheet import SheetVisit, raise_problems
from ..labels.archive import unpacked
from ..photo.read import find_files
from ..utils.errors import InputError

SHEET_NAMES = ("visits.csv", "visits.xlsx")


def is_archive(path: Path) -> bool:
    return path.suffix.lower() == ".zip" and path.is_file()


@contextmanager
def unpacked_sheet(path: Path) -> Iterator[Path]:
    """Yields the sheet itself, or the one in a zip file, which is unpacked while the block lasts."""
    if not is_archive(path):
        yield path
        return
    with unpacked(path) as folder:
        sheets = [file for file in find_files(folder, SHEET_NAMES) if file.name.lower() in SHEET_NAMES]
        if len(sheets) != 1:
            raise InputError(
                f"{path} holds {len(sheets)} files named {' or '.join(SHEET_NAMES)}. It needs one."
            )
        try:
            yield sheets[0]
        except InputError as error:
            raise InputError(str(error).replace(str(folder), str(path))) from None


def refuse_outside_files(sheet: Path, visits: Sequence[SheetVisit]) -> None:
    """A zip file may come from anyone, and must not put this computer's own photos on a page."""
    root = sheet.parent.resolve()
    files = [
        (row.number, file) for visit in visits for row in visit.rows for file in (row.photo, row.label_map)
    ]
    outside = [(number, file) for number, file in files if file and not file.resolve().is_relative_to(root)]
    advice = "lies outside the sheet's folder in the zip file. Put it beside or under the sheet."
    raise_problems(sheet, [(number, f"{file.name} {advice}") for number, file in outside])
