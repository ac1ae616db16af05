"""`skinseg data merge` adds reviewed photos to a dataset, and keeps each patient in their split."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from ...photo.classes import order_classes
from ...photo.pixels import resize
from ...photo.read import find_files, read_photo, unique_names
from ...utils.errors import InputError
from ...utils.notes import Notes, some
from ..dataset import CocoDataset, LabelledPhoto, used_classes
from ..documents import read_json
from ..drafts import Rules
from ..duplicates import find_duplicates
from ..fingerprint import Fingerprint, fingerprint_all
from ..formats.labelme_out import MARK
from ..groups import merge_groups, names_patient
from ..importing import read_labels, with_patient_prefix
from ..layout import WAITING, split_families, split_role
from ..patients import name_patients
from ..review import as_reviewed, compare_with_model
from ..sources import distinct_photos, pool

# Two files of one photo differ by no more than this in any pixel of their thumbnails.
SAME_PIXELS = 8


@dataclass(frozen=True)
class MergeOptions:
    """These are the command's options, under their own names."""

    reviewed: bool = False
    model_labels: Path | None = None
    groups: Path | None = None
    group_pattern: str | None = None
    patient_prefix: str = ""
    new_patients: bool = False
    replace: bool = False


def read_new(
    source: Path, image_root: Path | None, rules: Rules, options: MergeOptions, scratch: Path, notes: Notes
) -> CocoDataset:
    """The new photos get their true statuses and their patients."""
    kind, has_statuses = _format_of(source)
    if not (has_statuses or options.reviewed or options.model_labels):
        raise InputError(
            f"{source} does not say which photos a person has reviewed. Give --model-labels with the COCO "
            "file from `predict --export-labels`, so that only the corrected ones count, or --reviewed if a "
            "person has labelled or checked them all."
        )
    dataset = pool(read_labels(kind, source, image_root, (), rules, notes, scratch, strays=False), notes)
    notes.report()
    photos = dataset.photos
    if options.model_labels:
        photos = compare_with_model(photos, options.model_labels, notes)
    elif options.reviewed:
        photos = [as_reviewed(photo) for photo in photos]
    patients = name_patients(photos, notes, options.group_pattern, options.groups)
    dataset = dataset.subset(
        replace(p, group=name or p.group) for p, name in zip(photos, patients, strict=True)
    )
    return with_patient_prefix(dataset, options.patient_prefix) if options.patient_prefix else dataset


def _format_of(source: Path) -> tuple[str, bool]:
    """The result is the format, and whether its files tell reviewed labels from a model's."""
    found = "coco", False
    for file in find_files(source, [".json", ".xml"]) if source.is_dir() else [source]:
        document = read_json(file) if file.suffix.lower() != ".xml" else None
        if isinstance(document, dict) and ("shapes" in document or MARK in document):
            return "labelme", True
        if isinstance(document, dict) and isinstance(images := document.get("images"), list):
            found = "coco", all(isinstance(i, dict) and {"status", "label_frame"} <= i.keys() for i in images)
        elif isinstance(document, list) and any(
            isinstance(task, dict) and "data" in task for task in document
        ):
            found = "label-studio", True
        elif document is None and not found[1]:
            found = "cvat", False
    return found


def merge(
    splits: dict[str, CocoDataset], new: CocoDataset, options: MergeOptions, notes: Notes
) -> tuple[dict[str, CocoDataset], Counter[str]]:
    """The result is the splits with the new photos in them, and how many met each fate."""
    old = distinct_photos(splits, notes)
    fingerprints = fingerprint_all([photo.path for photo in (*old, *new.photos)], notes)
    notes.report()
    photos, fates = _absorb(old, new.photos, fingerprints, options.replace, notes)
    added = range(len(old), len(photos))

    # A dataset that was split without patients may still have them in its names.
    patients = name_patients(photos[: len(old)], Notes(), options.group_pattern, options.groups)
    patients = ["" if names_patient(p) else name for p, name in zip(old, patients, strict=True)]
    held = {p.path for name, data in splits.items() if _role(name) in ("val", "test") for p in data.photos}
    is_named = any(
        p.path in held and (name or names_patient(p)) for p, name in zip(old, patients, strict=True)
    )
    nameless = [photos[index].name for index in added if not names_patient(photos[index])]
    if nameless and is_named and not options.new_patients:
        notes.problems.append(
            f"No patient is named for {some(nameless)}, so a test patient could end up in train. Give "
            "--group-pattern or --groups, or --new-patients if none of them is in the dataset yet."
        )
    links = [indices for indices, _ in find_duplicates(photos, fingerprints) if max(indices) >= len(old)]
    photos = merge_groups(photos, fingerprints, links, patients + [""] * len(added))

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
