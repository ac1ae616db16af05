"""`skinseg data merge` adds reviewed photos to a dataset, and keeps each patient in their split."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from ...photo.classes import order_classes
from ...photo.pixels import resize
from ...photo.read import read_photo, unique_names
from ...utils.notes import Notes, some
from ..dataset import CocoDataset, LabelledPhoto, used_classes
from ..duplicates import find_duplicates
from ..fingerprint import Fingerprint, fingerprint_all
from ..groups import merge_groups, names_patient
from ..layout import WAITING, split_families, split_role
from ..patients import name_patients
from ..sources import distinct_photos
from .reviewed import MergeOptions

# Two files of one photo differ by no more than this in any pixel of their thumbnails.
SAME_PIXELS = 8


def merge(
    splits: dict[str, CocoDataset], new: CocoDataset, options: MergeOptions, notes: Notes
) -> tuple[dict[str, CocoDataset], Counter[str]]:
    """The result is the splits with the new photos in them, and how many met each fate."""
    old = distinct_photos(splits, notes)
    fingerprints = fingerprint_all([photo.path for photo in (*old, *new.photos)], notes)
    notes.report()
    photos, fates = _absorb(old, new.photos, fingerprints, options.replace, notes)
    patients = _old_patients(splits, old, photos, options, notes)
    links = [indices for indices, _ in find_duplicates(photos, fingerprints) if max(indices) >= len(old)]
    photos = merge_groups(photos, fingerprints, links, patients + [""] * (len(photos) - len(old)))

    names = unique_names([photo.name for photo in photos])  # The old photos come first and keep theirs.
    current = {photo.path: replace(photo, name=name) for photo, name in zip(photos, names, strict=True)}
    parts = {name: [current[photo.path] for photo in data.photos] for name, data in splits.items()}
    waiting = parts.pop(WAITING, [])
    homes = {name: {photo.group for photo in members} for name, members in parts.items()}
    families = split_families(parts if "train" in map(_role, parts) else [*parts, "train"])

    def place(photo: LabelledPhoto) -> list[str]:
        return [name for family in families if (name := _home(photo, family, homes, notes))]

    for before in old:
        if current[before.path].status != before.status:
            place(current[before.path])  # Its patient may have a name now, and be in another split.
    # What waited for a person may have been labelled by now.
    parts[WAITING] = [photo for photo in waiting if not photo.is_truth]
    for photo in [photo for photo in waiting if photo.is_truth]:
        for name in place(photo) or [WAITING]:
            parts.setdefault(name, []).append(photo)
    for photo in list(current.values())[len(old) :]:
        for name in (targets := place(photo) or [WAITING]):
            parts.setdefault(name, []).append(photo)
        fates[f"{photo.status}, added to {some(targets, 3)}"] += 1

    known = order_classes(name for dataset in splits.values() for name in dataset.class_names)
    if fresh := sorted(used_classes(photos) - set(known)):
        notes.warnings.append(
            f"The new photos bring the class {some(fresh)}. If it is a misspelling, see --rename."
        )
    notes.report()
    everything = CocoDataset(order_classes([*known, *fresh]), [])
    return {name: everything.subset(members) for name, members in parts.items() if members}, fates


def _old_patients(
    splits: Mapping[str, CocoDataset],
    old: Sequence[LabelledPhoto],
    photos: Sequence[LabelledPhoto],
    options: MergeOptions,
    notes: Notes,
) -> list[str]:
    """Old photos may have patients in their names only. If held-out ones have any, new photos need theirs."""
    named = name_patients(old, Notes(), options.group_pattern, options.groups)
    held = {p.path for name, data in splits.items() if _role(name) in ("val", "test") for p in data.photos}
    is_named = any(p.path in held and (name or names_patient(p)) for p, name in zip(old, named, strict=True))
    placed = {p.path for name, data in splits.items() if name != WAITING for p in data.photos}
    before = {photo.path: photo.status for photo in old}
    arriving = [
        p for p in photos if p.path not in placed and p.status != before.get(p.path, "model-labelled")
    ]
    nameless = [photo.name for photo in arriving if not names_patient(photo)]
    if nameless and is_named and not options.new_patients:
        notes.problems.append(
            f"No patient is named for {some(nameless)}, so a test patient could end up in train. Give "
            "--group-pattern or --groups, or --new-patients if none of them is in the dataset yet."
        )
    return ["" if names_patient(photo) else name for photo, name in zip(old, named, strict=True)]


def _absorb(
    old: Sequence[LabelledPhoto],
    new: Sequence[LabelledPhoto],
    fingerprints: Mapping[Path, Fingerprint],
    may_replace: bool,
    notes: Notes,
) -> tuple[list[LabelledPhoto], Counter[str]]:
    """The old photos take any labels that came for them, and those that are really new follow."""
    photos = [*old, *new]
    earlier: dict[int, set[int]] = defaultdict(set)
    for indices, is_same in find_duplicates(photos, fingerprints):
        for index in indices if is_same else ():
            earlier[index] |= {other for other in indices if other < index}
    kept = dict(enumerate(old))
    fates: Counter[str] = Counter()
    clashes = []
    for index, photo in enumerate(new, len(old)):
        twins = (
            i for i in sorted(earlier[index] & kept.keys()) if _is_one_photo(kept[i], photo, fingerprints)
        )
        if (place := next(twins, None)) is None:
            kept[index] = photo
            continue
        twin = kept[place]
        is_equal = (twin.annotations, twin.ignored) == (photo.annotations, photo.ignored)
        if not photo.is_truth or (twin.is_truth and is_equal):
            fates["already there"] += 1
        elif twin.is_truth and not may_replace:
            clashes.append(photo.name)
        else:
            group = twin.group if names_patient(twin) or not names_patient(photo) else photo.group
            kept[place] = replace(
                twin, annotations=photo.annotations, ignored=photo.ignored, status=photo.status, group=group
            )
            fates["already there, and now with the new labels"] += 1
    if clashes:
        notes.problems.append(
            f"The dataset already has other labels by a person for {some(clashes)}. Give --replace to use "
            "the new ones, or leave these photos out."
        )
    return list(kept.values()), fates


def _is_one_photo(first: LabelledPhoto, second: LabelledPhoto, prints: Mapping[Path, Fingerprint]) -> bool:
    """A mirrored or resized copy is not, since the labels of one do not fit the other."""
    if first.size != second.size or prints[first.path].digest == prints[second.path].digest:
        return first.size == second.size
    one, other = (resize(read_photo(p.path).pixels, (64, 64)).astype(int) for p in (first, second))
    return bool(np.abs(one - other).max() <= SAME_PIXELS)


def _home(photo: LabelledPhoto, family: list[str], homes: Mapping[str, set[str]], notes: Notes) -> str | None:
    """A photo joins its patient, and a new patient trains. Only truth enters val and test."""
    found = [name for name in family if photo.group in homes.get(name, ())]
    if len({_role(name) for name in found}) > 1:
        notes.problems.append(
            f"{photo.name} belongs with photos in both {found[0]} and {found[-1]} (group {photo.group}). "
            "Check its patient, or split the dataset again with its patients named."
        )
    name = next(iter(found or [name for name in family if _role(name) == "train"]), None)
    return (
        name if name and (photo.is_truth or (photo.status, _role(name)) == ("unlabelled", "train")) else None
    )


def _role(name: str) -> str:
    """A split such as `all` is trained on."""
    return (split_role(name) or ("", "train"))[1]
