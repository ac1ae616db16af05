"""Recognising one photo in two files, also after resizing, recompression, mirroring or a quarter turn."""

import hashlib
import json
import os
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import astuple, dataclass
from itertools import product
from pathlib import Path

import cv2
import numpy as np

from ..photo.read import read_photo
from ..utils.errors import InputError
from ..utils.files import file_digest, write_json
from ..utils.notes import Notes
from ..utils.parallel import map_photos

SIDE = 64  # Of the grey thumbnail.
BAND = 16  # The lowest BAND × BAND cosine frequencies give one bit each.
# Differing bits of 256. A resized or recompressed copy mostly differs in under 15, one cropped by 2 %
# in up to 31, and no two of 3,400 distinct clinical photos and crops in under 56.
SAME_BITS = 20
SIMILAR_BITS = 44
# A thumbnail with less detail than this (grey levels, in the finer frequencies) has only noise for bits.
MIN_DETAIL = 1.0
# Of later photos, for each photo. A long burst stays one chain without listing every pair in it.
MAX_MATCHES = 32
BLOCK = 1024


@dataclass(frozen=True)
class Fingerprint:
    """`digest` is of the file's bytes. `signs` are hex bits, or empty for a featureless picture."""

    digest: str
    signs: str


def fingerprint(path: Path) -> Fingerprint:
    """Decodes the whole file, so it fails on a truncated one."""
    grey = cv2.cvtColor(read_photo(path, (2 * SIDE, 2 * SIDE)).pixels, cv2.COLOR_RGB2GRAY)
    thumbnail = cv2.resize(grey, (SIDE, SIDE), interpolation=cv2.INTER_AREA)
    spectrum = cv2.dct(thumbnail.astype(np.float32))[:BAND, :BAND]
    signs = np.packbits(spectrum > 0).tobytes().hex() if np.median(np.abs(spectrum)) >= MIN_DETAIL else ""
    return Fingerprint(file_digest(path)[:32], signs)


def fingerprint_all(paths: Sequence[Path], notes: Notes, fresh: bool = False) -> dict[Path, Fingerprint]:
    """The readable photos' fingerprints, remembered until a file changes unless `fresh`."""
    paths = list(dict.fromkeys(paths))
    key = hashlib.sha256(os.fsencode("\0".join(sorted(str(path.absolute()) for path in paths)))).hexdigest()
    cache_home = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
    cache_file = cache_home / "skinseg" / "fingerprints-1" / f"{key[:32]}.json"
    known = {}
    if not fresh:
        with suppress(OSError, ValueError, TypeError, AttributeError):
            known = {stamp: Fingerprint(*row) for stamp, row in json.loads(cache_file.read_bytes()).items()}

    def look_up(path: Path) -> tuple[str, Fingerprint]:
        try:
            stat = path.stat()
        except OSError as error:
            raise InputError(f"{path}: cannot be read ({error.strerror}). Check the path.") from None
        facts = (str(path.absolute()), stat.st_size, stat.st_mtime_ns, stat.st_ctime_ns)
        stamp = hashlib.sha256(ascii(facts).encode()).hexdigest()[:32]  # File names can name patients.
        return stamp, known.get(stamp) or fingerprint(path)

    found = map_photos(look_up, paths, notes, "Reading")
    current = dict(entry for _, entry in found)
    if current != known:
        with suppress(OSError):  # A read-only home only costs time.
            write_json(cache_file, {stamp: astuple(value) for stamp, value in current.items()})
    return {path: value for path, (_, value) in found}


def look_alikes(fingerprints: Sequence[Fingerprint]) -> Iterator[tuple[int, int, int]]:
    """(i, j, differing bits) for i < j within SIMILAR_BITS of each other, whichever way up."""
    indices = [index for index, value in enumerate(fingerprints) if value.signs]
    packed = np.frombuffer(bytes.fromhex("".join(fingerprints[i].signs for i in indices)), np.uint8)
    signs = np.unpackbits(packed).reshape(-1, BAND, BAND).astype(np.float32) * 2 - 1
    # Mirroring negates the odd frequencies along that axis, and transposing swaps the axes.
    mirrors = [np.ones(BAND, np.float32), np.resize(np.array([1, -1], np.float32), BAND)]
    for start in range(0, len(indices), BLOCK):
        block = signs[start : start + BLOCK]
        later = signs[start:].reshape(-1, BAND * BAND).T
        agreement = np.zeros((len(block), later.shape[1]), np.float32)
        for turned, down, across in product([block, block.transpose(0, 2, 1)], mirrors, mirrors):
            flipped = (turned * np.outer(down, across)).reshape(len(block), -1)
            np.maximum(agreement, flipped @ later, out=agreement)
        for row, scores in enumerate(agreement):
            columns = row + 1 + np.flatnonzero(scores[row + 1 :] >= BAND * BAND - 2 * SIMILAR_BITS)
            for column in columns[np.argsort(-scores[columns], kind="stable")[:MAX_MATCHES]]:
                yield indices[start + row], indices[start + column], int(BAND * BAND - scores[column]) // 2
