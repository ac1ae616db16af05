"""A ledger remembers which files of a folder are skinseg's, so that no other is replaced or read back."""

import hashlib
import json
import os
from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from threading import Lock
from typing import IO

from filelock import FileLock, Timeout

from .errors import InputError
from .files import PARTIAL, atomic_write, file_digest, partial_path, write_json

# The ledger maps each file's relative name to its digest, or to null while it is being written. The journal
# has one [name, digest] a line, added just before that file appears, so a kill leaves none unlisted.
LEDGER, JOURNAL, LOCK = (f".skinseg-{{}}.{ending}" for ending in ("json", "journal", "lock"))


class Ledger:
    """Names are relative to `folder`, with forward slashes. Several threads may write at once."""

    def __init__(
        self, folder: Path, command: str, digests: dict[str, str | None], journal: IO[bytes]
    ) -> None:
        self.folder, self.command, self.digests = folder, command, digests
        self._journal, self._adding = journal, Lock()

    def exists(self, name: str) -> bool:
        return os.path.lexists(self.folder / name)

    def may_write(self, name: str) -> bool:
        """A name may be written if it is free, or if its file is still as skinseg wrote it."""
        return not self.exists(name) or (
            self._is_listed(name) and self.digests[name] in (None, _digest(self.folder / name))
        )

    def claim(self, names: Iterable[str]) -> None:
        """Raises InputError unless all of `names` may be written."""
        if kept := [name for name in names if not self.may_write(name)]:
            cause = f"would be overwritten, and skinseg {self.command} did not write it"
            if self._is_listed(kept[0]):
                cause = f"has changed since skinseg {self.command} wrote it, and the changes would be lost"
            more = f" So would {len(kept) - 1} more." if len(kept) > 1 else ""
            raise InputError(f"{self.folder / kept[0]} {cause}.{more} Rename it, or choose another --out.")

    def write(self, name: str, content: bytes) -> None:
        self.claim([name])
        with atomic_write(self.folder / name) as file:
            file.write(content)
            self.note(name, hashlib.sha256(content).hexdigest())

    def write_with(self, name: str, writer: Callable[[Path], object]) -> None:
        """`writer` gets a path beside the file's own, and what it writes there becomes the file."""
        partial = partial_path(self.folder / name)
        try:
            writer(partial)
            self.claim([name])
            self.note(name, file_digest(partial))
            partial.replace(self.folder / name)
        finally:
            partial.unlink(missing_ok=True)

    def note(self, name: str, digest: str | None) -> None:
        with self._adding:
            self._journal.write(json.dumps([name, digest]).encode() + b"\n")
            self._journal.flush()
            self.digests[name] = digest

    def move(self, name: str, target: str) -> None:
        if self._is_listed(name) and self.exists(name):
            self.claim([target])
            self.note(target, self.digests[name])
            (self.folder / target).parent.mkdir(parents=True, exist_ok=True)
            (self.folder / name).replace(self.folder / target)

    def remove(self, names: Iterable[str]) -> None:
        """Deletes those of `names` that are skinseg's, or none if one has been edited."""
        ours = [name for name in dict.fromkeys(names) if self._is_listed(name)]
        self.claim(ours)
        for name in ours:
            if self.exists(name):
                (self.folder / name).unlink()
            del self.digests[name]

    def _is_listed(self, name: str) -> bool:
        # The ledger may come from anywhere, so it is trusted only inside its own folder.
        return name in self.digests and Path(os.path.realpath(self.folder / name)).is_relative_to(
            self.folder.resolve()
        )


@contextmanager
def open_ledger(folder: Path, command: str) -> Iterator[Ledger]:
    """Keeps other runs of `command` out of `folder`. The system lets go of the lock when a process dies."""
    folder.mkdir(parents=True, exist_ok=True)
    try:
        lock = FileLock(folder / LOCK.format(command)).acquire(timeout=0)
    except Timeout:
        raise InputError(
            f"Another skinseg {command} is writing to {folder}. Wait for it, or choose another --out."
        ) from None
    with lock:
        digests, journal = _listed(folder, command), folder / JOURNAL.format(command)
        if os.path.lexists(journal):  # The last run was killed.
            for name, digest in _journalled(journal):
                if name not in digests or digest in (None, _digest(folder / name)):
                    digests[name] = digest
            write_json(folder / LEDGER.format(command), digests)
            for parent in {(folder / name).parent.resolve() for name in digests}:
                if parent.is_relative_to(folder.resolve()):
                    for partial in parent.glob(f".{'?' * 16}{PARTIAL}"):
                        partial.unlink()
            journal.unlink()
        try:
            with journal.open("xb") as file:
                yield Ledger(folder, command, digests, file)
        finally:
            digests = {
                name: digest for name, digest in digests.items() if os.path.lexists(f"{folder}/{name}")
            }
            write_json(folder / LEDGER.format(command), digests)
            journal.unlink()


@contextmanager
def claimed_folder(folder: Path, command: str, names: Collection[str]) -> Iterator[None]:
    """The block writes the files `names`. What `command` left before is deleted, as it would look current."""
    with open_ledger(folder, command) as ledger:
        ledger.claim(names)
        ledger.remove(list(ledger.digests))
        for name in names:
            ledger.note(name, None)
        yield
        for name in names:
            ledger.note(name, _digest(folder / name))


def without_outputs(photos: list[tuple[Path, str]]) -> list[tuple[Path, str]]:
    """Leaves out the pictures that an earlier prediction wrote, into whatever folder."""

    @cache
    def written(folder: Path) -> set[str]:
        journalled = _journalled(folder / JOURNAL.format("predict"))
        return {*_listed(folder, "predict"), *(name for name, _ in journalled)}

    def is_output(path: Path) -> bool:
        return any(
            written(folder) and path.relative_to(folder).as_posix() in written(folder)
            for folder in path.parents
        )

    return [(path, name) for path, name in photos if not is_output(Path(os.path.realpath(path)))]


def _digest(path: Path) -> str | None:
    return file_digest(path) if os.path.isfile(path) else None  # noqa: PTH113 (it allows any name)


def _listed(folder: Path, command: str) -> dict[str, str | None]:
    ledger = folder / LEDGER.format(command)
    try:
        return dict(json.loads(ledger.read_bytes())) if os.path.lexists(ledger) else {}
    except (TypeError, ValueError):
        raise InputError(f"{ledger} is damaged. Delete it, with the earlier results beside it.") from None


def _journalled(journal: Path) -> list[tuple[str, str | None]]:
    try:
        # A kill may have cut the last line short, and then its file never appeared.
        return [(name, digest) for name, digest in map(json.loads, journal.read_bytes().split(b"\n")[:-1])]
    except FileNotFoundError:
        return []
    except (TypeError, ValueError):
        raise InputError(f"{journal} is damaged. Delete it, and run the command again.") from None
