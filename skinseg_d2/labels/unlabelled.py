"""A folder of photos that have no labels is read here."""

from dataclasses import replace
from pathlib import Path

from ..photo.read import find_photos, photo_size
from ..utils.notes import Notes
from .dataset import LabelledPhoto, own_group
from .patients import name_patients


def unlabelled_photos(
    folder: Path | str, group_pattern: str = "", groups_file: Path | str = ""
) -> list[LabelledPhoto]:
    """The photos under `folder` are numbered from 1, with patients named as for `skinseg data split`."""
    notes = Notes()
    photos = []
    for number, (path, name) in enumerate(find_photos([Path(folder)]), 1):
        with notes.collect():
            size = photo_size(path)
            photos.append(LabelledPhoto(path, name, number, size, own_group(path), False, [], "unlabelled"))
    patients = name_patients(photos, notes, group_pattern, groups_file)
    notes.report()
    return [replace(p, group=patient or p.group) for p, patient in zip(photos, patients, strict=True)]
