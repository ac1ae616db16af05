"""Which labelled photos are copies of one another."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from .dataset import LabelledPhoto
from .fingerprint import SAME_BITS, Fingerprint, look_alikes

SOURCE_PREFIX = "source-"


def source_group(fingerprint: Fingerprint) -> str:
    """The group that ties pieces and copies to a photo that was given none."""
    return SOURCE_PREFIX + fingerprint.digest[:12]


def find_duplicates(
    photos: Sequence[LabelledPhoto], fingerprints: Mapping[Path, Fingerprint]
) -> Iterator[tuple[list[int], bool]]:
    """Sets of indices into `photos` that look alike, and whether they are surely one photo."""
    files = defaultdict(list)
    for index, photo in enumerate(photos):
        value = fingerprints.get(photo.path)
        # Blank tiles of backdrop are equal without coming from one photo.
        if value and (value.signs or not photo.is_tile):
            files[value].append(index)
    copies = list(files.values())
    yield from ((indices, True) for indices in copies if len(indices) > 1)
    for first, second, bits in look_alikes(list(files)):
        indices = copies[first] + copies[second]
        # Two tiles may show little but one edge, and their groups already tie them to their photos.
        yield indices, bits <= SAME_BITS and not all(photos[index].is_tile for index in indices)
