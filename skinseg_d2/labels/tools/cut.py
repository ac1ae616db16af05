"""Photos are cut into tiles, or into squares around lesions, with their labels and groups."""

import random
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np

from ...photo.classes import NORMAL_SKIN
from ...photo.masks import BoxMask
from ...photo.read import read_photo
from ...photo.rle import decode_rle, encode_rle
from ...utils.notes import Notes
from ..dataset import CocoDataset, LabelledPhoto, settled_status
from ..duplicates import find_duplicates
from ..fingerprint import Fingerprint, fingerprint_all
from ..groups import merge_groups
from ..sources import distinct_photos
from ..write import save_pixels, write_dataset

Box = tuple[int, int, int, int]
Labels = Sequence[tuple[str, BoxMask]]
# Chooses the boxes (x1, y1, x2, y2) to cut from a photo.
Planner = Callable[[LabelledPhoto, Labels], list[Box]]


def tile_boxes(photo: LabelledPhoto, labels: Labels, size: tuple[int, int]) -> list[Box]:
    """The grid covers the photo. The last row and column step back to stay whole."""
    height, width = min(size[0], photo.size[0]), min(size[1], photo.size[1])
    tops = [min(top, photo.size[0] - height) for top in range(0, photo.size[0], height)]
    lefts = [min(left, photo.size[1] - width) for left in range(0, photo.size[1], width)]
    return [(left, top, left + width, top + height) for top in tops for left in lefts]


def crop_boxes(photo: LabelledPhoto, labels: Labels, side: int, jitter: float, seed: int) -> list[Box]:
    """A square holds each lesion, off its centre by up to `jitter` of the side."""
    rng = random.Random(f"{seed} {photo.name}")

    def start(low: int, high: int, length: int, limit: int) -> int:
        wanted = round((low + high - length) / 2 + rng.uniform(-jitter, jitter) * length)
        if high - low <= length:
            wanted = min(max(wanted, high - length), low)
        return min(max(wanted, 0), limit - length)

    boxes = []
    for x1, y1, x2, y2 in (mask.box for name, mask in labels if name != NORMAL_SKIN):
        length = min(max(side, x2 - x1, y2 - y1), *photo.size)
        left, top = start(x1, x2, length, photo.size[1]), start(y1, y2, length, photo.size[0])
        boxes.append((left, top, left + length, top + length))
    return list(dict.fromkeys(boxes))


def cut_dataset(
    splits: dict[str, CocoDataset], out: Path, plan: Planner, notes: Notes, skip_empty: bool = False
) -> dict[str, CocoDataset]:
    """Write the pieces of every split's photos as the same splits of a new dataset."""
    photos = distinct_photos(splits, notes)
    fingerprints = fingerprint_all([photo.path for photo in photos], notes)
    notes.report()
    # Pieces of two copies of a photo need not look alike, so the copies are tied together now.
    copies = [indices for indices, is_same in find_duplicates(photos, fingerprints) if is_same]
    grouped = {photo.path: photo for photo in merge_groups(photos, fingerprints, copies)}
    splits = {
        name: data.subset([grouped[photo.path] for photo in data.photos]) for name, data in splits.items()
    }
    return write_dataset(out, splits, partial(_cut_photo, plan, skip_empty, fingerprints))


def _cut_photo(
    plan: Planner,
    skip_empty: bool,
    fingerprints: Mapping[Path, Fingerprint],
    photo: LabelledPhoto,
    images: Path,
) -> list[LabelledPhoto]:
    labels = [(name, decode_rle(rle)) for name, rle in photo.annotations]
    boxes = plan(photo, labels)
    if not boxes:
        return []
    pixels = read_photo(photo.path).pixels
    extents = np.array([mask.box for _, mask in labels]).reshape(-1, 4)
    ignored = decode_rle(photo.ignored) if photo.ignored else None
    if not photo.is_tile:
        photo = replace(photo, source_size=photo.size, cut_from=fingerprints[photo.path])
    pieces = []
    for number, box in enumerate(boxes, 1):
        x1, y1, x2, y2 = box
        size = y2 - y1, x2 - x1
        near = np.flatnonzero((extents[:, :2] < box[2:]).all(1) & (extents[:, 2:] > box[:2]).all(1))
        parts = [(labels[index][0], labels[index][1].within(box)) for index in near]
        annotations = [(name, encode_rle(part, size)) for name, part in parts if part.area]
        if annotations or not skip_empty or photo.status == "unlabelled":
            name = f"{photo.name.removesuffix('.jpg')}_{number}_x{x1}_y{y1}.jpg"
            save_pixels(images / name, pixels[y1:y2, x1:x2])
            hidden = ignored.within(box) if ignored else None
            pieces.append(
                replace(
                    photo,
                    path=images / name,
                    name=name,
                    size=size,
                    is_tile=True,
                    annotations=annotations,
                    status=settled_status(photo.status, annotations),
                    ignored=encode_rle(hidden, size) if hidden and hidden.area else None,
                )
            )
    return pieces
