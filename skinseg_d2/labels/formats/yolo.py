"""YOLO segmentation has one text file a photo, one polygon a line, in shares of the photo's sides."""

from collections.abc import Sequence
from pathlib import Path

import yaml

from ...photo.read import SUFFIXES, find_files
from ...utils.errors import InputError
from ...utils.notes import Notes
from ...utils.tables import read_text
from ..drafts import Draft
from ..locate import PhotoFolder
from ..shapes import Shape, box_shape, parse_shape

NAME_FILES = ("classes.txt", "obj.names")
# Text files of an export that are not labels.
OTHER_FILES = ("readme", "classes.", "license.")
SUBSETS = ("train", "val", "valid", "validation", "test")
# CVAT and Label Studio, which write these or lists of subsets, give unlabelled photos empty files too.
TOOL_FILES = ("obj.data", "notes.json")


def read_yolo(
    source: Path, photos: PhotoFolder, classes: Sequence[str], notes: Notes
) -> tuple[list[Draft], list[str]]:
    names = dict(enumerate(classes)) or _read_names(source)
    drafts = []
    is_export = any((source / name).exists() for name in TOOL_FILES)
    for file in find_files(source, [".txt"]):
        relative = file.relative_to(source)
        if "labels" not in relative.parts and file.name.lower().startswith(OTHER_FILES):
            continue
        with notes.collect():
            lines = [line.strip() for line in read_text(file).splitlines()]
            is_list = any(line.lower().endswith(tuple(SUFFIXES)) for line in lines[:1])
            if is_list or (len(relative.parts) == 1 and file.stem.lower() in SUBSETS):
                is_export = True
                continue
            path = photos.find_stem(relative.with_suffix("").as_posix())
            labels = [
                _read_line(f"{file}, line {n}", line.split(), names)
                for n, line in enumerate(lines, 1)
                if line
            ]
            drafts.append(Draft(path, photos.name(path), labels, usually_upright=True, canvas=(1, 1)))
    for draft in drafts if is_export else ():
        draft.blank = None
    return drafts, [names[index] for index in sorted(names)]


def _read_line(where: str, words: list[str], names: dict[int, str]) -> tuple[str, Shape]:
    try:
        index, *points = map(float, words)
    except ValueError as error:
        raise InputError(f"{where}: {error}. Write numbers with decimal points, between spaces.") from None
    if index not in names:
        raise InputError(f"{where}: class {words[0]} has no name. List every class with --classes.")
    if len(points) % 2 or not all(-0.5 <= value <= 1.5 for value in points):
        raise InputError(f"{where}: not x y pairs between 0 and 1. Export YOLO segmentation, without scores.")
    return names[int(index)], _read_shape(points)


def _read_shape(points: list[float]) -> Shape:
    if len(points) != 4:
        return parse_shape(points)
    x, y, width, height = points
    return box_shape(x - width / 2, y - height / 2, width, height)


def _read_names(source: Path) -> dict[int, str]:
    for file in [*sorted(source.glob("data*.y*ml")), *(source / name for name in NAME_FILES)]:
        if not file.is_file():
            continue
        if file.name in NAME_FILES:
            return dict(enumerate(read_text(file).strip().splitlines()))
        try:
            # Every value stays text, or a class named `no` would turn into False.
            names = yaml.load(read_text(file), yaml.BaseLoader)["names"]
            pairs = enumerate(names) if isinstance(names, list) else names.items()
            return {int(index): name.strip() for index, name in pairs}
        except (yaml.YAMLError, KeyError, TypeError, ValueError, AttributeError):
            raise InputError(f"{file}: no readable list of `names`. Mend it, or give --classes.") from None
    raise InputError(f"{source}: no data.yaml or classes.txt. Give the class names in order with --classes.")
