"""Mask pictures: one a photo, in which a pixel's value or colour is its class."""

import re
from collections.abc import Sequence
from pathlib import Path

import cv2
import numpy as np
from PIL import Image

from ...photo.classes import NORMAL_SKIN, normalise_name
from ...photo.masks import BoxMask
from ...photo.read import find_files, open_image, turn_upright
from ...photo.rle import encode_rle
from ...utils.errors import InputError
from ...utils.notes import Notes, some
from ...utils.parallel import map_photos
from ..drafts import Draft
from ..locate import PhotoFolder
from ..roles import BACKGROUND, resolve_class
from ..shapes import Shape

MAX_PIECES = 10_000
# A colour's code is this plus 0xRRGGBB; a grey's is its level.
COLOUR = 1 << 24

_ENDING = re.compile(r"[_.-](mask|masks|label|labels|seg|segmentation|gt)$", re.IGNORECASE)
_CLASS = re.compile(r"(?:(\d{1,5})|#([0-9a-fA-F]{6}))=(.+)")


def read_masks(
    source: Path, photos: PhotoFolder, classes: Sequence[str], notes: Notes
) -> tuple[list[Draft], list[str]]:
    """`classes` are names for the values 1, 2…, or `VALUE=name` and `#RRGGBB=name`."""
    names = _parse_classes(classes or ["lesion"])
    is_binary = list(names) == [1] and "=" not in "".join(classes)
    source = source.absolute()
    files = find_files(source)
    if photos.root.is_relative_to(source):  # Masks lie among the photos, so only their names tell them apart.
        files = [file for file in files if _ENDING.search(file.stem)]
        if not files:
            raise InputError(
                f"{source}: no files named <photo>_mask.png. Name the photos' folder with --images."
            )
    photos.exclude(files)

    def read(file: Path) -> Draft:
        stem = file.relative_to(source).with_suffix("").as_posix()
        try:
            path = photos.find_stem(stem)
        except InputError:
            path = photos.find_stem(_ENDING.sub("", stem))
        codes = _read_codes(file, is_binary)
        return Draft(
            path, photos.name(path), _instances(file, codes, names, is_binary), stated_size=codes.shape
        )

    return [draft for _, draft in map_photos(read, files, notes, "Reading masks")], list(names.values())


def _parse_classes(classes: Sequence[str]) -> dict[int, str]:
    names: dict[int, str] = {}
    for place, text in enumerate(classes, 1):
        if match := _CLASS.fullmatch(text):
            code = int(match[1]) if match[1] else int(_colour_codes(np.array(list(bytes.fromhex(match[2])))))
            name = match[3]
        elif "=" in text or (place == 1 and resolve_class(text) == BACKGROUND):
            raise InputError(
                f"--classes {text}: give the names of the values 1, 2… without background, or pairs such as "
                "255=psoriasis or '#ff0000=psoriasis'."
            )
        else:
            code, name = place, text
        if names.setdefault(code, name) != name:
            raise InputError(f"--classes gives {_show(code)} to both {names[code]} and {name}. Change one.")
    return names


def _colour_codes(rgb: np.ndarray) -> np.ndarray:
    red, green, blue = (rgb[..., channel].astype(np.int32) for channel in range(3))
    return np.where((red == green) & (green == blue), red, COLOUR | red << 16 | green << 8 | blue)


def _show(code: int) -> str:
    return f"#{code - COLOUR:06x}" if code >= COLOUR else str(code)


def _read_codes(file: Path, is_binary: bool) -> np.ndarray:
    with open_image(file) as (stored, header):
        image = turn_upright(stored, header.orientation)
        if image.mode == "1" or (image.mode == "P" and is_binary and _is_black_and_white(image)):
            image = image.convert("L")
        if image.mode in ("L", "P", "I") or image.mode.startswith("I;16"):
            return np.asarray(image)
        rgba = np.asarray(image.convert("RGBA"))
    alpha = rgba[..., 3]
    if not rgba[..., :3].any() and alpha.min() < 255:  # Black paint on a clear layer.
        return alpha
    return np.where(alpha > 0, _colour_codes(rgba), 0)


def _is_black_and_white(image: Image.Image) -> bool:
    """PNG optimisers give such a mask a palette in any order, so its indices mean nothing."""
    colours = {colour for _, colour in image.convert("RGB").getcolors() or []}
    return (255, 255, 255) in colours and colours <= {(0, 0, 0), (255, 255, 255)}


def _instances(
    file: Path, codes: np.ndarray, names: dict[int, str], is_binary: bool
) -> list[tuple[str, Shape]]:
    """Each connected piece of a lesion class is one lesion; normal skin stays whole."""
    present = set(np.unique(codes[codes != 0]).tolist())
    if is_binary and present in ({255}, {65535}):
        names = {max(present): names[1]}
    if present - names.keys():
        raise InputError(
            f"{file}: holds the values {some([_show(code) for code in sorted(present)], 8)}, and "
            "--classes does not name them all. Name each, as in 255=psoriasis 128=background; if they are "
            "blurred edges, export the masks again as PNG without smoothing."
        )
    size = codes.shape[0], codes.shape[1]
    labels = []
    for name in dict.fromkeys(names.values()):
        pixels = np.logical_or.reduce([codes == code for code in names if names[code] == name])
        if resolve_class(name) != BACKGROUND and (whole := BoxMask.tight(pixels)).area:
            masks = [whole] if normalise_name(name) == NORMAL_SKIN else _pieces(file, whole)
            labels += [(name, Shape(rle=encode_rle(mask, size))) for mask in masks]
    return labels


def _pieces(file: Path, whole: BoxMask) -> list[BoxMask]:
    count, numbers, stats, _ = cv2.connectedComponentsWithStats(whole.pixels.view(np.uint8), connectivity=8)
    if count > MAX_PIECES + 1:
        raise InputError(
            f"{file}: over {MAX_PIECES:,} separate lesions, which looks like noise. Clean it up."
        )
    return [
        BoxMask(whole.left + x, whole.top + y, numbers[y : y + height, x : x + width] == number)
        for number, (x, y, width, height, _) in enumerate(stats[1:].tolist(), 1)
    ]
