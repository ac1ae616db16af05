"""Labelled photos that are copies or pieces of one another are found here."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from .dataset import LabelledPhoto
from .fingerprint import SAME, Fingerprint, likeness

SOURCE_PREFIX = "source-"


def source_group(fingerprint: Fingerprint) -> str:
    """This group ties pieces and copies to a photo that was given none."""
    return SOURCE_PREFIX + fingerprint.digest[:12]


def prints_of(
    photo: LabelledPhoto, fingerprints: Mapping[Path, Fingerprint]
) -> list[tuple[Fingerprint, bool]]:
    """A photo is known by its own fingerprint and its source's. Each comes with whether it is of a tile."""
    own = fingerprints.get(photo.path)
    # Blank tiles of backdrop are equal without coming from one photo.
    prints = [(own, photo.is_tile)] if own and (own.sketches or not photo.is_tile) else []
    return prints + ([(photo.cut_from, False)] if photo.cut_from else [])


def find_duplicates(
    photos: Sequence[LabelledPhoto], fingerprints: Mapping[Path, Fingerprint]
) -> Iterator[tuple[list[int], bool]]:
    """Each set of indices into `photos` that look alike comes with whether they are surely one photo."""
    files = defaultdict(list)
    wholes = set()
    for index, photo in enumerate(photos):
        for value, is_tile in prints_of(photo, fingerprints):
            files[value].append(index)
            wholes |= set() if is_tile else {value}
    prints, copies = list(files), list(files.values())
    yield from ((indices, True) for indices in copies if len(indices) > 1)
    for first, second, alike in likeness(prints):
        # Two tiles may show little but one edge, and their groups already tie them to their photos.
        is_same = alike >= SAME and not wholes.isdisjoint((prints[first], prints[second]))
        yield copies[first] + copies[second], is_same
