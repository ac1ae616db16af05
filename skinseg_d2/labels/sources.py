"""The datasets behind a path that the user names."""

from dataclasses import replace
from pathlib import Path

from ..photo.classes import order_classes
from ..photo.read import unique_names
from ..utils.errors import InputError
from ..utils.notes import Notes
from .coco import read_coco
from .dataset import CocoDataset, LabelledPhoto
from .layout import find_splits, split_name


def read_splits(
    path: Path, image_root: Path | None, label_frame: str, notes: Notes
) -> dict[str, CocoDataset]:
    """Each split of a dataset folder, or the one in a COCO file, under the name that it registers with."""
    if path.is_dir():
        files = find_splits(path) or {split_name(file): file for file in sorted(path.glob("[!.]*.json"))}
    else:
        files = {split_name(path): path}
    if not files:
        raise InputError(
            f"{path}: no COCO file here. Expected <split>.json beside images/, or a Roboflow or CVAT export; "
            "for other formats see `skinseg data convert --help`."
        )
    splits = {}
    for name, file in files.items():
        with notes.collect():
            splits[name] = read_coco(file, image_root, label_frame, notes)
    return splits


def distinct_photos(splits: dict[str, CocoDataset], notes: Notes) -> list[LabelledPhoto]:
    """Each photo once, under a name of its own, though several splits may list it."""
    photos: dict[Path, tuple[str, LabelledPhoto]] = {}
    for split, dataset in splits.items():
        for photo in dataset.photos:
            first_split, first = photos.setdefault(photo.path, (split, photo))
            if first.annotations != photo.annotations:
                notes.problems.append(
                    f"{first_split} and {split} label {photo.name} differently. Give one file as PATH."
                )
            elif photo.has_group and not first.has_group:
                photos[photo.path] = split, photo
    names = unique_names([photo.name for _, photo in photos.values()])
    return [replace(photo, name=name) for (_, photo), name in zip(photos.values(), names, strict=True)]


def pool(splits: dict[str, CocoDataset], notes: Notes) -> CocoDataset:
    """All the splits as one dataset."""
    names = order_classes(name for dataset in splits.values() for name in dataset.class_names)
    return CocoDataset(names, []).subset(distinct_photos(splits, notes))
