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
# A hole or a speck of skin narrower than this share of the photo would only be clutter. Every lesion stays.
MIN_WIDTH = 0.01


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
    least = (MIN_WIDTH * max(photo.size)) ** 2
    for number, (name, mask) in enumerate([*([(NORMAL_SKIN, body)] if body else []), *lesions], 1):
        outlines = [
            (points, depth)
            for points, depth in _outlines(mask)
            if cv2.contourArea(points) >= least or (depth == 0 and name != NORMAL_SKIN)
        ]
        has_pieces = sum(depth == 0 for _, depth in outlines) > 1
        for points, depth in outlines:
            label = "_background_" if depth % 2 else name
            if depth % 2 and body and name != NORMAL_SKIN:
                if _covered_share(body, points) < 0.5:
                    continue  # The same hole in the skin cuts the lesion too.
                label = NORMAL_SKIN
            group = number if has_pieces and depth == 0 else None
            yield {"label": label, "points": points.tolist(), "group_id": group, "shape_type": "polygon"}


def _covered_share(body: BoxMask, points: np.ndarray) -> float:
    left, top, width, height = cv2.boundingRect(points)
    inside = cv2.fillPoly(np.zeros((height, width), np.uint8), [(points - (left, top)).astype(np.int32)], 1)
    hole = BoxMask(left, top, inside.view(bool))
    return body.overlap(hole) / hole.area


def _outlines(mask: BoxMask) -> Iterator[tuple[np.ndarray, int]]:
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
        yield ((points + 0.5) / 2 + (mask.left, mask.top)).astype(np.float32), depth
