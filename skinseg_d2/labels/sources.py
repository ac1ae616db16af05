"""The datasets behind a path that the user names are read here."""

from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from ..photo.classes import order_classes
from ..photo.read import unique_names
from ..utils.errors import InputError
from ..utils.notes import Notes
from .coco import read_coco
from .dataset import CocoDataset, LabelledPhoto
from .documents import read_json
from .drafts import Rules
from .layout import find_splits, split_name, split_role


def read_splits(
    path: Path, image_root: Path | None, rules: Rules | str, notes: Notes
) -> dict[str, CocoDataset]:
    """Each split of a dataset folder, or the one in a COCO file, has the name that it registers with."""
    splits = {}
    for name, file in (_coco_files(path) if path.is_dir() else {split_name(path): path}).items():
        with notes.collect():
            splits[name] = read_coco(file, image_root, rules, notes)
    return splits


def _coco_files(folder: Path) -> dict[str, Path]:
    """An export may lack its photos, have a folder for each split, or hold other JSON files too."""
    files = {name: file for name, file in find_splits(folder).items() if _may_be_coco(file)}
    for pattern in ("[!.]*.json", "annotations/[!.]*.json", "[!._]*/[!.]*.json"):
        found = [] if files else list(filter(_may_be_coco, sorted(folder.glob(pattern))))
        names = [file.parent.name if split_role(file.parent.name) else split_name(file) for file in found]
        files |= dict(zip(unique_names(names), found, strict=True))
    if not files:
        raise InputError(
            f"{folder}: no COCO file here. Expected <split>.json beside images/, or a Roboflow or CVAT "
            "export; for other formats see `skinseg data convert --help`."
        )
    return files


def _may_be_coco(file: Path) -> bool:
    """A damaged file may be, and reading it says what is wrong."""
    with suppress(InputError):
        if not split_role(split_name(file)):
            document = read_json(file)
            return isinstance(document, dict) and not document.keys().isdisjoint(("images", "annotations"))
    return True


def distinct_photos(splits: dict[str, CocoDataset], notes: Notes) -> list[LabelledPhoto]:
    """Each photo comes once, under a name of its own, though several splits may list it."""
    photos: dict[Path, tuple[str, LabelledPhoto]] = {}
    for split, dataset in splits.items():
        for photo in dataset.photos:
            first_split, first = photos.setdefault(photo.path, (split, photo))
            if first.is_truth != photo.is_truth:
                photos[photo.path] = (split, photo) if photo.is_truth else (first_split, first)
            elif first.annotations != photo.annotations:
                notes.problems.append(
                    f"{first_split} and {split} label {photo.name} differently. Give one file as PATH."
                )
            elif photo.has_group and not first.has_group:
                photos[photo.path] = split, photo
    names = unique_names([photo.name for _, photo in photos.values()])
    return [replace(photo, name=name) for (_, photo), name in zip(photos.values(), names, strict=True)]


def pool(splits: dict[str, CocoDataset], notes: Notes) -> CocoDataset:
    """All the splits become one dataset."""
    names = order_classes(name for dataset in splits.values() for name in dataset.class_names)
    return CocoDataset(names, []).subset(distinct_photos(splits, notes))
