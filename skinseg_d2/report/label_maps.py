"""A label map that the sheet names stands in for the model's outlines."""

import json
from collections.abc import Sequence
from pathlib import Path

import cv2
import numpy as np

from ..labels.roles import BACKGROUND, IGNORED, resolve_class
from ..photo.classes import count_lesion_classes, order_classes
from ..photo.read import open_image, turn_upright
from ..structures.segmentation import Segmentation
from ..utils.errors import InputError

COCO_FILE = "annotations/instances_default.json"
# A scaled copy of the photo's frame may be out by this share of its shape, from rounding.
SHAPE_TOLERANCE = 0.01
WHITE = 255


def coco_classes(folder: Path) -> list[str]:
    """The k-th name is that of the category with id k, in the COCO file under `folder` if there is one."""
    path = folder / COCO_FILE
    if not path.is_file():
        return []
    try:
        names = {int(kind["id"]): str(kind["name"]) for kind in json.loads(path.read_bytes())["categories"]}
        return [names[label] for label in range(1, max(names) + 1)]
    except (KeyError, TypeError, ValueError):
        raise InputError(
            f"{path} does not list categories with ids 1, 2… Name them with --classes."
        ) from None


def read_label_map(path: Path, size: tuple[int, int], class_names: Sequence[str]) -> Segmentation:
    """The file holds 0 for background and k for the k-th of `class_names`. `size` is the upright photo's."""
    values = _values(path)
    if abs(values.shape[0] * size[1] / (values.shape[1] * size[0]) - 1) > SHAPE_TOLERANCE:
        raise InputError(
            f"{path} is {values.shape[1]}×{values.shape[0]}, but its photo is {size[1]}×{size[0]} "
            "when upright. Save the label map in the photo's frame."
        )
    names = [resolve_class(name) for name in class_names]
    ordered = order_classes(name for name in names if name not in (BACKGROUND, IGNORED))
    present = set(np.flatnonzero(cv2.calcHist([values], [0], None, [256], [0, 256])).tolist())
    table = np.zeros(256, np.uint8)
    table[1 : len(names) + 1] = [ordered.index(name) + 1 if name in ordered else 0 for name in names]
    if present == {0, WHITE} and count_lesion_classes(ordered) == 1 and _is_mostly_black_around(values):
        table[WHITE], ordered = 1, ordered[:1]
    elif max(present) > len(names):
        legend = ", ".join(f"{label} {name}" for label, name in enumerate(names, 1))
        raise InputError(
            f"{path} holds the value {max(present)}. Save it with 0 background, {legend}, or name its "
            "classes with --classes."
        )
    labels = cv2.resize(cv2.LUT(values, table), size[::-1], interpolation=cv2.INTER_NEAREST_EXACT)
    return Segmentation(labels, [], ordered)


def _is_mostly_black_around(values: np.ndarray) -> bool:
    """A white border could be the background of a black lesion."""
    return bool(np.concatenate([values[0], values[-1], values[:, 0], values[:, -1]]).mean() < WHITE / 2)


def _values(path: Path) -> np.ndarray:
    with open_image(path) as (image, header):
        if header.format in ("JPEG", "MPO"):
            raise InputError(f"{path} is a JPEG, which blurs a label map's values. Save it as PNG.")
        image = turn_upright(image, header.orientation)
        if image.mode == "L" or image.mode.startswith("I"):
            return np.asarray(image).clip(0, WHITE).astype(np.uint8)
        red, green, blue, alpha = np.moveaxis(np.asarray(image.convert("RGBA")), 2, 0)
        # Editors reorder a palette of greys, so those go by value. Other palettes colour the indices.
        if np.array_equal(red, green) and np.array_equal(red, blue):
            return red * (alpha > 0)
        if image.mode == "P":
            return np.asarray(image)
    raise InputError(f"{path} is in colour. Save it in grey, with 0 for background and k for the k-th class.")
