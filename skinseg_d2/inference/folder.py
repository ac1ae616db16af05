"""An output folder that remembers which files are skinseg's, so that no other is replaced or read back."""

import json
import os
from collections.abc import Collection
from functools import cache
from pathlib import Path

from ..errors import InputError
from ..files import write_json

LEDGER = ".skinseg-{command}.json"


def claim_folder(folder: Path, command: str, names: Collection[str]) -> None:
    """Make way for the files `names`, and delete what `command` left before, which would look current."""
    folder.mkdir(parents=True, exist_ok=True)
    earlier = _written(folder, command)
    if taken := [name for name in names if name not in earlier and os.path.lexists(folder / name)]:
        more = f" (and {len(taken) - 1} more)" if len(taken) > 1 else ""
        raise InputError(
            f"{folder / taken[0]}{more} would be overwritten, and skinseg {command} did not write it. "
            "Choose another --out, or move it away."
        )
    root = folder.resolve()
    for name in sorted(earlier):
        path = root / name
        # The ledger may come from anywhere, so it is trusted only inside its own folder.
        if path.parent.resolve().is_relative_to(root) and os.path.lexists(path):
            path.unlink()
    # Before any file, so that a killed run leaves none that is not listed.
    write_json(folder / LEDGER.format(command=command), list(names))


def without_outputs(photos: list[tuple[Path, str]]) -> list[tuple[Path, str]]:
    """The photos that are not label maps or overlays from an earlier prediction, into whatever folder."""
    written = cache(lambda folder: _written(folder, "predict"))

    def is_output(path: Path) -> bool:
        return any(path.relative_to(folder).as_posix() in written(folder) for folder in path.parents)

    return [(path, name) for path, name in photos if not is_output(path.resolve())]


def _written(folder: Path, command: str) -> set[str]:
    ledger = folder / LEDGER.format(command=command)
    return set(json.loads(ledger.read_bytes())) if ledger.exists() else set()
