"""A group is the photos that must stay on one side of a split."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from .dataset import LabelledPhoto
from .duplicates import SOURCE_PREFIX, source_group
from .fingerprint import Fingerprint

# Patients who share a photo become one group, which keeps both names.
JOIN = " & "

# This is a patient's id in a photo's name. Cameras name files P1010001, which is too long for it.
PATIENT_ID = re.compile(
    r"(?:(?<![^\W_])(?:(?:p|pt|pat|pid|subj?|case)[ _-]?\d{2,5}|(?:patient|subject|mrn)[ _-]?\d+)"
    r"|(?<![^/])p\d)(?![^\W_])",
    re.IGNORECASE,
)

# Roboflow names the augmented copies of a photo <its name>.rf.<a hash>.jpg.
_ROBOFLOW_COPY = re.compile(r"(.+)\.rf\.\w+\.\w+")


def patient_key(patient: str) -> str:
    """P017, p 017 and P-17 have one key, while 1-12 and 11-2 have two."""
    parts = re.split(r"(\d+)", unicodedata.normalize("NFKC", patient).casefold())
    words = ["".join(c for c in part if unicodedata.category(c)[0] not in "ZPC") for part in parts]
    return " ".join(word.lstrip("0") or "0" for word in words if word) or patient


def patient_keys(group: str) -> set[str]:
    return {patient_key(patient) for patient in group.split(JOIN)}


def names_patient(photo: LabelledPhoto) -> bool:
    return photo.has_group and not photo.group.startswith(SOURCE_PREFIX)


def evident_group(photo: LabelledPhoto) -> str:
    """This is the photo's group, or the patient in a name such as P017_elbow.jpg, or else empty."""
    found = None if names_patient(photo) else PATIENT_ID.search(photo.name)
    # A name that is nothing but p17 may as well number a picture.
    if found and found[0] != photo.path.stem:
        return found[0]
    return photo.group if photo.has_group else ""


def roboflow_source(photo: LabelledPhoto) -> str | None:
    match = _ROBOFLOW_COPY.fullmatch(photo.path.name)
    return match[1] if match else None


def merge_groups(
    photos: Sequence[LabelledPhoto],
    fingerprints: Mapping[Path, Fingerprint],
    links: Iterable[Sequence[int]],
    patients: Sequence[str] = (),
) -> list[LabelledPhoto]:
    """The photos get one group for all that a group, a patient or a link (a set of indices) connects."""
    parents = list(range(len(photos)))
    patients = patients or [""] * len(photos)

    def root(index: int) -> int:
        while parents[index] != index:
            parents[index] = parents[parents[index]]
            index = parents[index]
        return index

    # One table for both, so that two sets which stay apart cannot end up under one name.
    named = defaultdict(list)
    for index, (photo, patient) in enumerate(zip(photos, patients, strict=True)):
        for name in filter(None, (photo.group if photo.has_group else "", patient)):
            for key in patient_keys(name):
                named[key].append(index)
    copies = _indices_by_key(map(roboflow_source, photos))
    for indices in (*links, *copies, *named.values()):
        for index in indices[1:]:
            parents[root(index)] = root(indices[0])

    merged = list(photos)
    for members in _indices_by_key(root(index) for index in range(len(photos))):
        given = [patients[i] or photos[i].group for i in members if patients[i] or names_patient(photos[i])]
        names = sorted((name for group in given for name in group.split(JOIN)), reverse=True)
        group = JOIN.join(sorted({patient_key(name): name for name in names}.values())) or min(
            [photos[index].group for index in members if photos[index].has_group]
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
