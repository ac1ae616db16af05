"""One photo is recognised in two files, also after resizing, recompression, padding or turning."""

import hashlib
import json
import os
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np

from ..photo.read import read_photo
from ..utils.cache import cache_folder
from ..utils.errors import InputError
from ..utils.files import file_digest, write_json
from ..utils.notes import Notes
from ..utils.parallel import map_photos
from .sketch import WAVES, WORKING_SIDE, as_vectors, sketches

# These are correlations of sketches. A copy mostly has over 0.95, one cropped by 2 % over 0.8, and no two of
# 3,776 distinct clinical photos and crops have over 0.66.
SAME = 0.8
SIMILAR = 0.69
# Of other photos, for each photo. A long burst stays one chain without listing every pair in it.
MAX_MATCHES = 32
BLOCK = 256


@dataclass(frozen=True, order=True)
class Fingerprint:
    """The `digest` is of the file's bytes. A featureless picture has no `sketches`."""

    digest: str
    sketches: tuple[str, ...]

    def to_json(self) -> list[str]:
        return [self.digest, *self.sketches]

    @classmethod
    def from_json(cls, row: Any) -> "Fingerprint":
        if not isinstance(row, list) or not _ROW.fullmatch(" ".join(map(str, row))):
            raise ValueError("it is not a photo's fingerprint")
        return cls(row[0], tuple(row[1:]))


_ROW = re.compile(f"[0-9a-f]{{32}}( [0-9a-f]{{{WAVES}}})*")


def fingerprint(path: Path) -> Fingerprint:
    """This decodes the whole file, so it fails on a truncated one."""
    pixels = read_photo(path, (WORKING_SIDE // 2,) * 2).pixels
    return Fingerprint(file_digest(path)[:32], sketches(pixels))


def fingerprint_all(paths: Sequence[Path], notes: Notes, fresh: bool = False) -> dict[Path, Fingerprint]:
    """The readable photos' fingerprints are remembered until a file changes unless `fresh`."""
    paths = list(dict.fromkeys(paths))
    key = hashlib.sha256(os.fsencode("\0".join(sorted(str(path.absolute()) for path in paths)))).hexdigest()
    cache_file = cache_folder("fingerprints-2") / f"{key[:32]}.json"
    known = {}
    if not fresh:
        with suppress(OSError, ValueError, TypeError, AttributeError):
            rows = json.loads(cache_file.read_bytes())
            known = {stamp: Fingerprint.from_json(row) for stamp, row in rows.items()}

    def look_up(path: Path) -> tuple[str, Fingerprint]:
        try:
            stat = path.stat()
        except OSError as error:
            raise InputError(f"{path}: cannot be read ({error.strerror}). Check the path.") from None
        facts = (str(path.absolute()), stat.st_size, stat.st_mtime_ns, stat.st_ctime_ns)
        stamp = hashlib.sha256(ascii(facts).encode()).hexdigest()[:32]  # File names can name patients.
        return stamp, fingerprint(path) if fresh else known.get(stamp) or _remembered(path, stamp)

    found = map_photos(look_up, paths, notes, "Reading")
    current = dict(entry for _, entry in found)
    if current != known:
        with suppress(OSError):  # A read-only home only costs time.
            write_json(cache_file, {stamp: value.to_json() for stamp, value in current.items()})
    return {path: value for path, (_, value) in found}


@lru_cache(maxsize=1 << 16)
def _remembered(path: Path, stamp: str) -> Fingerprint:
    """One run asks about several selections of its photos, and the cache file is for one selection."""
    return fingerprint(path)


def likeness(
    first: Sequence[Fingerprint], second: Sequence[Fingerprint] | None = None
) -> Iterator[tuple[int, int, float]]:
    """Each pair that is at least SIMILAR gives (i, j, correlation). Alone, `first` meets itself."""
    others = first if second is None else second
    owners = np.repeat(np.arange(len(others)), [len(value.sketches) for value in others])
    vectors = as_vectors([sketch for value in others for sketch in value.sketches])
    for start in range(0, len(first), BLOCK):
        block = first[start : start + BLOCK]
        skipped = 0 if second is not None else int(np.searchsorted(owners, start))
        scores = as_vectors([sketch for value in block for sketch in value.sketches]) @ vectors[skipped:].T
        ends = np.cumsum([len(value.sketches) for value in block])
        for index, rows in enumerate(np.split(scores, ends[:-1]), start):
            best = rows.max(0, initial=0)
            columns = np.flatnonzero(
                (best >= SIMILAR) & (owners[skipped:] > (index if second is None else -1))
            )
            columns = columns[np.argsort(-best[columns], kind="stable")]
            # The first place of each photo among the columns is that of its best sketch.
            places = np.unique(owners[skipped + columns], return_index=True)[1]
            for column in columns[np.sort(places)[:MAX_MATCHES]]:
                yield index, int(owners[skipped + column]), float(best[column])
