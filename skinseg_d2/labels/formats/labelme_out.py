"""A model's outlines are written as a LabelMe file, which shows later whether a person has worked on it."""

import hashlib
import json
import os
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import cv2
import numpy as np

from ...photo.classes import NORMAL_SKIN
from ...photo.masks import BoxMask
from ...photo.rle import decode_rle
from ...utils.files import write_json
from ..dataset import LabelledPhoto
from ..shapes import union

# LabelMe keeps keys that it does not know, and puts its own version into every file that it saves.
MARK = "model_labelled"
VERSION = "5.0.0+model"
REVIEWED = "reviewed"
# Corners are dropped, so that a person can drag the rest, until an outline strays by this share of its width.
TOLERANCE = 0.01


def write_labelme(path: Path, photo: LabelledPhoto, model: str) -> None:
    """The file names the photo by its path from `path`, and holds none of its pixels."""
    shapes = list(_shapes(photo))
    image_path = str(photo.path.resolve())
    with suppress(ValueError):  # Windows has no relative path to another drive.
        image_path = os.path.relpath(image_path, path.resolve().parent)
    mark = {"model": model, "photo": photo.name, "shapes": _digest(shapes)} | (
        {"group": photo.group} if photo.has_group else {}
    )
    document = {"version": VERSION, "flags": {REVIEWED: False}, MARK: mark, "shapes": shapes}
    size = {"imageHeight": int(photo.size[0]), "imageWidth": int(photo.size[1])}
    write_json(path, document | {"imagePath": Path(image_path).as_posix(), "imageData": None} | size)


def is_untouched(document: dict) -> bool:
    """A model's file is untouched until somebody ticks its flag, changes a shape or saves it in LabelMe."""
    return (
        MARK in document
        and not (document.get("flags") or {}).get(REVIEWED)
        and document.get("version") == VERSION
        and document[MARK].get("shapes") == _digest(document["shapes"])
    )


def _digest(shapes: list[dict]) -> str:
    drawn = sorted((shape["label"], np.asarray(shape["points"], float).tolist()) for shape in shapes)
    return hashlib.sha256(json.dumps(drawn).encode()).hexdigest()[:32]


def _shapes(photo: LabelledPhoto) -> Iterator[dict]:
    """Skin runs on under the lesions, so that deleting a false one leaves skin. A hole is a shape inside."""
    lesions = [(name, decode_rle(rle)) for name, rle in photo.annotations if name != NORMAL_SKIN]
    has_skin = len(lesions) < len(photo.annotations)
    body = decode_rle(union([rle for _, rle in photo.annotations])) if has_skin else None
    for number, (name, mask) in enumerate([*([(NORMAL_SKIN, body)] if body else []), *lesions], 1):
        outlines = list(_outlines(mask))
        for points, depth in outlines:
            label, group = name, number if depth == 0 and sum(d == 0 for _, d in outlines) > 1 else None
            if depth % 2:
                label = NORMAL_SKIN if body and name != NORMAL_SKIN else "_background_"
            yield {"label": label, "points": points, "group_id": group, "shape_type": "polygon", "flags": {}}


def _outlines(mask: BoxMask) -> Iterator[tuple[list[list[float]], int]]:
    """Each outline comes with the number of outlines around it, which is odd for a hole."""
    if not mask.area:
        return
    # Contours run through pixels' centres. At twice the size they pass outside the centres of the real ones.
    doubled = cv2.resize(mask.pixels.view(np.uint8), None, fx=2, fy=2, interpolation=cv2.INTER_NEAREST)
    contours, links = cv2.findContours(doubled, cv2.RETR_TREE, cv2.CHAIN_APPROX_SIMPLE)
    for contour, (*_, parent) in zip(contours, links[0], strict=True):
        depth = 0
        while parent >= 0:
            depth, parent = depth + 1, links[0, parent, 3]
        width = np.sqrt(cv2.contourArea(contour))
        corners = cv2.approxPolyDP(contour, float(np.clip(TOLERANCE * width, min(width / 12, 1.2), 4)), True)
        points = (corners if len(corners) > 2 else contour)[:, 0]
        yield ((points + 0.5) / 2 + (mask.left, mask.top)).tolist(), depth
