"""An output folder that remembers which files are skinseg's, so that no other is replaced or read back."""

import json
import os
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path

from .errors import InputError
from .files import file_digest, write_json

# Maps each file's relative name to its digest, or to null while the run is unfinished.
LEDGER = ".skinseg-{command}.json"


@contextmanager
def claimed_folder(folder: Path, command: str, names: Collection[str]) -> Iterator[None]:
    """For writing the files `names`. What `command` left before is deleted, as it would look current."""
    folder.mkdir(parents=True, exist_ok=True)
    root, ledger = folder.resolve(), folder / LEDGER.format(command=command)
    # The ledger may come from anywhere, so it is trusted only inside its own folder.
    earlier = {
        name: digest
        for name, digest in _written(folder, command).items()
        if os.path.lexists(root / name) and (root / name).resolve().is_relative_to(root)
    }
    taken = [name for name in names if name not in earlier and os.path.lexists(folder / name)]
    _refuse(folder, taken, f"would be overwritten, and skinseg {command} did not write it")
    edited = [name for name, digest in earlier.items() if digest and digest != file_digest(folder / name)]
    _refuse(folder, edited, f"has changed since skinseg {command} wrote it, and the changes would be lost")
    for name in earlier:
        (folder / name).unlink()
    # Before any file, so that a killed run leaves none that is not listed.
    write_json(ledger, dict.fromkeys(names))
    yield
    write_json(ledger, {name: file_digest(folder / name) for name in names if os.path.lexists(folder / name)})


def without_outputs(photos: list[tuple[Path, str]]) -> list[tuple[Path, str]]:
    """The photos that are not label maps or overlays from an earlier prediction, into whatever folder."""
    written = cache(lambda folder: _written(folder, "predict"))

    def is_output(path: Path) -> bool:
        return any(path.relative_to(folder).as_posix() in written(folder) for folder in path.parents)

    return [(path, name) for path, name in photos if not is_output(Path(os.path.realpath(path)))]


def _written(folder: Path, command: str) -> dict[str, str | None]:
    ledger = folder / LEDGER.format(command=command)
    try:
        return dict(json.loads(ledger.read_bytes())) if os.path.lexists(ledger) else {}
    except (TypeError, ValueError):
        raise InputError(f"{ledger} is damaged. Delete it, with the earlier results beside it.") from None


def _refuse(folder: Path, names: list[str], reason: str) -> None:
    if names:
        more = f" The same goes for {len(names) - 1} more." if len(names) > 1 else ""
        raise InputError(f"{folder / names[0]} {reason}.{more} Choose another --out, or move it away.")
