"""The pixels of a mask picture are read here by the colours that a person sees."""

from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np

from ...photo.read import open_image, turn_upright
from ...utils.errors import InputError

# A colour's code is this plus 0xRRGGBB; a grey's is its level.
COLOUR = 1 << 24
# Greys this dark all look black: they are numbers, not tones.
MAX_NUMBER = 24


@dataclass(frozen=True)
class MaskPicture:
    """A picture has a code for each pixel, 0 where it is transparent, and perhaps palette `indices`.

    `paint` is set if it is a layer of paint on transparency, with no black and white of its own.
    """

    codes: np.ndarray
    indices: np.ndarray | None = None
    paint: np.ndarray | None = None


def colour_codes(rgb: np.ndarray) -> np.ndarray:
    red, green, blue = np.moveaxis(rgb, -1, 0)[:3]
    codes = np.ones(rgb.shape[:-1], np.int32)
    for channel in (red, green, blue):  # In place, since a mask may have 48 megapixels.
        codes <<= 8
        codes |= channel
    np.copyto(codes, red, where=(red == green) & (green == blue))
    return codes


def code_colours(codes: np.ndarray) -> np.ndarray:
    channels = [np.where(codes >= COLOUR, codes >> shift & 255, codes) for shift in (16, 8, 0)]
    return np.stack(channels, -1).astype(np.float32)


def show_code(code: int) -> str:
    return f"#{code - COLOUR:06x}" if code >= COLOUR else str(code)


def read_picture(file: Path) -> MaskPicture:
    with open_image(file) as (stored, header):
        image = turn_upright(stored, header.orientation)
        if image.mode == "F":
            return MaskPicture(_float_codes(file, np.asarray(image)))
        if image.mode in ("L", "I") or image.mode.startswith("I;16"):
            return MaskPicture(np.asarray(image))
        indices = np.asarray(image) if image.mode == "P" else None
        rgba = np.asarray(image.convert("RGBA"))
    codes, alpha = colour_codes(rgba), rgba[..., 3]
    if alpha.min() > alpha.max() // 2:
        return MaskPicture(codes, indices)
    paint = alpha > alpha.max() // 2
    brightest = rgba[paint, :3].max(1)
    has_own_ground = paint.any() and brightest.min() < 64 and brightest.max() > 191
    return MaskPicture(np.where(paint, codes, 0), indices, None if has_own_ground else paint)


def _float_codes(file: Path, values: np.ndarray) -> np.ndarray:
    """Numbers from 0 to 1 are probabilities, of which one half or more is the lesion."""
    if values.min() >= 0 and values.max() <= 1:
        return (values >= 0.5).view(np.uint8)
    if not (values.min() >= 0 and values.max() <= 255):
        raise InputError(f"{file}: its numbers are neither classes nor probabilities. Save it from 0 to 1.")
    return values.round().astype(np.uint8)


def two_tones(codes: np.ndarray, present: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray] | None:
    """The result is two RGB tones and the pixels nearer to the second, or None if there is a third tone.

    `present` lists the codes. Smoothing and JPEG make shades in between, but no flat patch of one.
    """
    colours = code_colours(present)
    if present[-1] < COLOUR and present[-1] > 255:
        colours *= 255 / (65535 if len(present) > 2 else present[-1])
    places, counts = np.empty(codes.shape, np.int32), np.zeros(len(present), np.int64)
    for row, values in zip(places, codes, strict=True):
        row[:] = np.searchsorted(present, values)
        np.add.at(counts, row, 1)
    first = colours[counts.argmax()]
    distances = np.abs(colours - first).max(1)
    second = colours[np.where(distances > 0.8 * distances.max(), counts, 0).argmax()]
    if len(present) <= 2:
        return first, second, places != counts.argmax()

    is_flat = cv2.morphologyEx(places.astype(np.float32), cv2.MORPH_GRADIENT, np.ones((5, 5), np.uint8)) == 0
    is_patch = np.isin(np.arange(len(present)), np.unique(places[is_flat]))
    far = distances > 0.8 * distances.max()
    if present[-1] < COLOUR and not is_patch[far].any() and len(present) > 8:
        # A blur or a probability that never levels off is on its way to black or white.
        second = np.full(3, 0 if first[0] > 127 else 255, np.float32)
    span = np.abs(second - first).max()
    between = np.minimum(distances, np.abs(colours - second).max(1)) > 0.2 * span
    if span <= MAX_NUMBER or (len(present) <= 8 and is_patch.sum() > 2):
        return None
    if (between & is_patch).any() or counts[between].sum() > 0.3 * codes.size:
        return None
    # Brightness has the sharper edge in a JPEG, and these weights keep to it where the tones differ in it.
    axis = (second - first) * (0.3, 0.59, 0.11)
    return first, second, ((colours - (first + second) / 2) @ axis > 0)[places]
