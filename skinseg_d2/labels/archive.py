"""An export can be read while it is still zipped."""

import shutil
import tempfile
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from ..photo.read import SYSTEM_NAMES
from ..utils.errors import InputError


@contextmanager
def unpacked(path: Path) -> Iterator[Path]:
    """A zip is a temporary folder within the block. Any other path stays as it is."""
    if path.suffix.lower() != ".zip" or not path.is_file():
        yield path
        return
    with tempfile.TemporaryDirectory(prefix="skinseg-") as scratch:
        folder = Path(scratch, path.name)  # So that messages name the zip.
        folder.mkdir()
        try:
            _extract(path, folder)
        except (zipfile.BadZipFile, zlib.error, RuntimeError, EOFError) as error:
            raise InputError(
                f"{path}: cannot be unzipped ({error}). Copy it again, or unzip it yourself."
            ) from None
        inside = [p for p in folder.iterdir() if p.name[0] != "." and p.name.lower() not in SYSTEM_NAMES]
        # Zipping a folder puts its name before every path.
        is_wrapped = len(inside) == 1 and inside[0].is_dir() and inside[0].name != "annotations"
        yield inside[0] if is_wrapped else folder


def _extract(path: Path, folder: Path) -> None:
    with zipfile.ZipFile(path) as archive:
        size = sum(member.file_size for member in archive.infolist())
        if size > shutil.disk_usage(folder).free:
            raise InputError(
                f"{path}: its {size >> 20:,} MiB do not fit in {folder.parent}. Unzip it elsewhere."
            )
        for member in archive.infolist():
            if not member.flag_bits & 0x800:
                with suppress(UnicodeError):  # macOS writes UTF-8 names without saying so.
                    member.filename = member.filename.encode("cp437").decode()
            member.filename = member.filename.replace("\\", "/")
            archive.extract(member, folder)
