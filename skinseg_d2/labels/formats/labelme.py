"""LabelMe keeps one JSON file a photo."""

import base64
import io
import os
from collections import defaultdict
from pathlib import Path

import numpy as np
from PIL import Image

from ...photo.masks import BoxMask
from ...photo.read import find_files, photo_size
from ...photo.rle import encode_rle
from ...utils.errors import InputError
from ...utils.notes import Notes, some
from ..documents import parse_size, read_json
from ..drafts import Draft
from ..locate import PhotoFolder
from ..shapes import Shape, circle_points, parse_shape, point_shape, union
from .labelme_out import MARK, is_untouched


def read_labelme(source: Path, photos: PhotoFolder, notes: Notes) -> tuple[list[Draft], list[str]]:
    drafts, others = [], []
    for file in find_files(source, [".json"]) if source.is_dir() else [source]:
        with notes.collect():
            document = read_json(file)
            if not isinstance(document, dict) or "shapes" not in document:
                others.append(str(file))
                continue
            try:
                drafts.append(_read_file(file, document, photos))
            except InputError as error:
                raise InputError(f"{file}: {error}") from None
            except (KeyError, TypeError, ValueError, AttributeError, OSError) as error:
                raise InputError(f"{file}: a shape is damaged ({error}). Redraw it in LabelMe.") from None
    if others:
        notes.warnings.append(f"Passed over JSON files that are not LabelMe's: {some(others)}.")
    return drafts, sorted({name for draft in drafts for name, _ in draft.labels}, key=str.casefold)


def _read_file(file: Path, document: dict, photos: PhotoFolder) -> Draft:
    path = _find_photo(file, str(document.get("imagePath") or ""), photos)
    size = parse_size(path.name, document.get("imageHeight"), document.get("imageWidth"))
    canvas = size or photo_size(path)
    objects: dict[tuple, list[Shape]] = defaultdict(list)
    for place, entry in enumerate(document["shapes"]):
        name, group = str(entry["label"]), entry.get("group_id")
        if not name.strip():
            raise ValueError("it has no label")
        if entry.get("shape_type") in ("point", "points"):
            objects |= {(name, place, n): [point_shape(*point)] for n, point in enumerate(entry["points"])}
        else:
            objects[name, place if group is None else str(group)].append(_read_shape(entry, canvas))
    labels = [
        (name, pieces[0] if len(pieces) == 1 else Shape(rle=union([p.rasterise(canvas) for p in pieces])))
        for (name, *_), pieces in objects.items()
    ]
    return Draft(
        path,
        photos.name(path),
        labels,
        stated_size=size,
        usually_upright=True,
        group=document.get(MARK, {}).get("group"),
        status="model-labelled" if is_untouched(document) else None if document["shapes"] else "clear",
    )


def _find_photo(file: Path, image_path: str, photos: PhotoFolder) -> Path:
    """By the file's own name before the recorded one, which goes stale when people rename the pair."""
    recorded = Path(os.path.normpath(file.absolute().parent / image_path.replace("\\", "/")))
    if recorded.stem == file.stem and recorded.is_file():
        return recorded
    try:
        return photos.find_stem(file.absolute().with_suffix("").as_posix())
    except InputError:
        return recorded if recorded.is_file() else photos.find(image_path or file.stem)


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
        return Shape(rle=encode_rle(mask.within((0, 0, size[1], size[0])), size))
    if kind in ("polygon", "oriented_rectangle"):
        return parse_shape(points.ravel().tolist())
    raise ValueError(f"its type {kind} is unknown")
