"""A sheet of visits may come in a zip file, with its photos and label maps."""

import zipfile
import zlib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from ..clinical.visit_sheet import SheetVisit, raise_problems
from ..photo.read import find_files
from ..utils.errors import InputError

SHEET_NAMES = ("visits.csv", "visits.xlsx")
MAX_BYTES, MAX_FILES = 8 * 2**30, 50_000


def is_archive(path: Path) -> bool:
    return path.suffix.lower() == ".zip"


@contextmanager
def unpacked_sheet(path: Path) -> Iterator[Path]:
    """Yields the sheet itself, or the one in a zip file, which is unpacked while the block lasts."""
    if not is_archive(path):
        yield path
        return
    with TemporaryDirectory(prefix="skinseg-") as folder:
        try:
            with zipfile.ZipFile(path) as archive:
                parts = archive.infolist()
                if len(parts) > MAX_FILES or sum(part.file_size for part in parts) > MAX_BYTES:
                    raise InputError(
                        f"{path} holds over {MAX_FILES:,} files or {MAX_BYTES >> 30} GB. Unpack it, and give "
                        "the sheet."
                    )
                archive.extractall(folder)  # It keeps every name inside the folder, and makes no links.
        except (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError) as error:
            raise InputError(
                f"{path} cannot be unpacked ({error}). Save it again, with no password."
            ) from None
        sheets = [file for file in find_files(Path(folder), SHEET_NAMES) if file.name.lower() in SHEET_NAMES]
        if len(sheets) != 1:
            raise InputError(
                f"{path} holds {len(sheets)} files named {' or '.join(SHEET_NAMES)}. It needs one."
            )
        try:
            yield sheets[0]
        except InputError as error:
            raise InputError(str(error).replace(folder, str(path))) from None


def refuse_outside_files(sheet: Path, visits: Sequence[SheetVisit]) -> None:
    """A zip file may come from anyone, and must not put this computer's own photos on a page."""
    root = sheet.parent.resolve()
    files = [
        (row.number, file) for visit in visits for row in visit.rows for file in (row.photo, row.label_map)
    ]
    outside = [(number, file) for number, file in files if file and not file.resolve().is_relative_to(root)]
    advice = "lies outside the sheet's folder in the zip file. Put it beside or under the sheet."
    raise_problems(sheet, [(number, f"{file.name} {advice}") for number, file in outside])
