"""Which photos must stay on one side of a split."""

import re
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path, PurePosixPath

from ..photo.read import fold_name
from ..utils.errors import InputError
from ..utils.notes import Notes, some
from ..utils.tables import read_table
from .dataset import LabelledPhoto
from .duplicates import source_group
from .fingerprint import Fingerprint

CSV_COLUMNS = {"file": ("file_name", "photo", "image"), "group": ("patient", "patient_id", "subject")}

# Roboflow names the augmented copies of a photo <its name>.rf.<a hash>.jpg.
_ROBOFLOW_COPY = re.compile(r"(.+)\.rf\.\w+\.\w+")


def groups_from_pattern(photos: Sequence[LabelledPhoto], pattern: str) -> list[str]:
    """Each photo's patient: the first bracketed part of `pattern` in its name, or else the whole match."""
    try:
        expression = re.compile(pattern)
    except re.error as error:
        raise InputError(f"--group-pattern {pattern}: {error}. Give a regular expression.") from None
    matches = [expression.search(photo.name) for photo in photos]
    groups = [(match[min(expression.groups, 1)] or "") if match else "" for match in matches]
    if unmatched := [photo.name for photo, group in zip(photos, groups, strict=True) if not group]:
        raise InputError(f"--group-pattern {pattern} finds no patient in {some(unmatched)}. Widen it.")
    return groups


def groups_from_csv(photos: Sequence[LabelledPhoto], path: Path) -> list[str]:
    """Each photo's patient. A row may name a photo with or without its folders and suffix."""
    table = read_table(path, CSV_COLUMNS, list(CSV_COLUMNS))
    notes = Notes([f"{path}, row {number}: {problem}" for number, problem in table.problems])
    patients = defaultdict(set)
    for row in table.rows.values():
        if row.get("file") and row.get("group"):
            patients[fold_name(row["file"].replace("\\", "/"))].add(fold_name(row["group"]))
    groups, missing = [], []
    for photo in photos:
        name = PurePosixPath(fold_name(photo.name))
        # `convert` may have changed the suffix, as of a HEIC photo.
        spellings = [str(name), str(name.with_suffix("")), name.name, name.stem]
        spellings += [str(form.with_suffix(".heic")) for form in (name, PurePosixPath(name.name))]
        found = next((sorted(patients[key]) for key in spellings if key in patients), [])
        if len(found) > 1:
            notes.problems.append(f"{path} gives {photo.name} to {some(found)}. Keep one.")
        elif not found:
            missing.append(photo.name)
        groups += found[:1]
    if missing:
        notes.problems.append(f"{path} names no patient for {some(missing)}. Add a row for each.")
    notes.report()
    return groups


def roboflow_links(photos: Sequence[LabelledPhoto]) -> list[list[int]]:
    matches = [_ROBOFLOW_COPY.fullmatch(photo.path.name) for photo in photos]
    return _indices_by_key(match[1] if match else None for match in matches)


def merge_groups(
    photos: Sequence[LabelledPhoto],
    fingerprints: Mapping[Path, Fingerprint],
    links: Iterable[Sequence[int]],
    patients: Sequence[str] = (),
) -> list[LabelledPhoto]:
    """The photos, with one group for all that a group, a patient or a link (a set of indices) connects."""
    parents = list(range(len(photos)))

    def root(index: int) -> int:
        while parents[index] != index:
            parents[index] = parents[parents[index]]
            index = parents[index]
        return index

    # One table for both, so that two sets which stay apart cannot end up under one name.
    named = defaultdict(list)
    for index, photo in enumerate(photos):
        for name in (photo.group, *patients[index : index + 1]):
            named[fold_name(name)].append(index)
    for indices in (*links, *named.values()):
        for index in indices[1:]:
            parents[root(index)] = root(indices[0])

    merged = list(photos)
    for members in _indices_by_key(root(index) for index in range(len(photos))):
        group = min(
            [patients[index] for index in members if patients]
            or [photos[index].group for index in members if photos[index].has_group]
            or [source_group(fingerprints[photos[index].path]) for index in members]
        )
        for index in members:
            merged[index] = replace(photos[index], group=group)
    return merged


def _indices_by_key(keys: Iterable[object]) -> list[list[int]]:
    indices = defaultdict(list)
    for index, key in enumerate(keys):
        if key is not None:
            indices[key].append(index)
    return list(indices.values())
