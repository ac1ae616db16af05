"""LabelMe keeps one JSON file a photo."""

import base64
import io
import os
import re
from collections import defaultdict
from contextlib import suppress
from pathlib import Path

import numpy as np
from PIL import Image

from ...photo.masks import BoxMask
from ...photo.read import find_files, photo_size
from ...utils.errors import InputError
from ...utils.notes import Notes
from ..documents import parse_size, read_json
from ..drafts import Draft
from ..locate import PhotoFolder
from ..shapes import Shape, circle_points, joined, mask_shape, parse_shape, point_shape
from .labelme_out import MARK, is_untouched


def read_labelme(
    source: Path, photos: PhotoFolder, scratch: Path | None, notes: Notes
) -> tuple[list[Draft], list[str]]:
    drafts, is_prediction = [], False
    for file in find_files(source, [".json"]) if source.is_dir() else [source]:
        with notes.collect():
            document = read_json(file)
            if not isinstance(document, dict) or "shapes" not in document:
                continue
            is_prediction |= MARK in document
            try:
                relative = file.relative_to(source) if source.is_dir() else Path(file.name)
                drafts.append(_read_file(document, *_find_photo(file, relative, document, photos, scratch)))
            except InputError as error:
                raise InputError(f"{file}: {error}") from None
            except (KeyError, TypeError, ValueError, AttributeError, OSError) as error:
                raise InputError(f"{file}: a shape is damaged ({error}). Redraw it in LabelMe.") from None
    if is_prediction:
        photos.exclude(photos.paths)  # The other pictures in a results folder are overlays.
    return drafts, sorted({name for draft in drafts for name, _ in draft.labels}, key=str.casefold)


def _read_file(document: dict, path: Path, photo_name: str) -> Draft:
    size = parse_size(path.name, document.get("imageHeight"), document.get("imageWidth"))
    canvas = size or photo_size(path)
    objects: dict[tuple, list[Shape]] = defaultdict(list)
    for place, entry in enumerate(document["shapes"]):
        name, group = "" if entry.get("label") is None else str(entry["label"]), entry.get("group_id")
        if not name.strip():
            raise ValueError("it has no label")
        if entry.get("shape_type") in ("point", "points"):
            objects |= {(name, place, n): [point_shape(*point)] for n, point in enumerate(entry["points"])}
        else:
            objects[name, place if group is None else str(group)].append(_read_shape(entry, canvas))
    labels = [(name, joined(pieces, canvas)) for (name, *_), pieces in objects.items()]
    return Draft(
        path,
        photo_name,
        labels,
        stated_size=size,
        usually_upright=True,
        group=document.get(MARK, {}).get("group"),
        status="model-labelled" if is_untouched(document) else None if document["shapes"] else "clear",
    )


def _find_photo(
    file: Path, relative: Path, document: dict, photos: PhotoFolder, scratch: Path | None
) -> tuple[Path, str]:
    """The file's own name comes before the recorded one, which goes stale when people rename the pair."""
    written = str(document.get("imagePath") or "").replace("\\", "/")
    recorded = Path(os.path.normpath(file.resolve().parent / written))
    name = relative.with_suffix("").as_posix().removesuffix(recorded.suffix) + recorded.suffix
    if MARK in document:  # The name that the photo was predicted under may hold its patient's folder.
        name = "/".join(
            part for part in re.split(r"[/\\:]", document[MARK].get("photo", name)) if part.strip(".")
        )
    if recorded.is_file() and (file.stem in (recorded.stem, recorded.name) or MARK in document):
        return recorded, photos.name(recorded) if recorded.is_relative_to(
            photos.root
        ) and MARK not in document else name
    for stem in (file.absolute(), relative):
        with suppress(InputError):
            path = photos.find_stem(stem.with_suffix("").as_posix())
            return path, photos.name(path)
    if document.get("imageData") and scratch:
        (scratch / name).parent.mkdir(parents=True, exist_ok=True)
        (scratch / name).write_bytes(base64.b64decode(document["imageData"]))
        return scratch / name, name
    path = recorded if recorded.is_file() else photos.find(written or file.stem)
    return path, photos.name(path)


def _read_shape(entry: dict, size: tuple[int, int]) -> Shape:
    kind = entry.get("shape_type") or "polygon"
    points = np.asarray(entry["points"], np.float64).reshape(-1, 2)
    if kind in ("line", "linestrip"):
        return Shape()
    if kind == "circle":
        centre, edge = points
        return parse_shape(circle_points(centre[0], centre[1], float(np.linalg.norm(edge - centre))))
    if kind == "rectangle":
        (x1, y1), (x2, y2) = points.min(0), points.max(0)
        return parse_shape([x1, y1, x2, y1, x2, y2, x1, y2])
    if kind == "mask":
        with Image.open(io.BytesIO(base64.b64decode(entry["mask"])), formats=["PNG"]) as image:
            mask = BoxMask(int(points[0, 0]), int(points[0, 1]), np.asarray(image.convert("L")) > 0)
        return mask_shape(mask, size)
    if kind in ("polygon", "oriented_rectangle"):
        return parse_shape(points.ravel().tolist())
    raise ValueError(f"its type {kind} is unknown")
