"""The shapes that label files hold are checked here, and turned into RLE masks."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from PIL import Image
from pycocotools import mask as coco_mask

from ..photo.masks import BoxMask
from ..photo.read import Header, turn_upright
from ..photo.rle import compress_runs, decode_rle, encode_rle, rle_runs, with_text_counts

# pycocotools walks every edge in fifths of a pixel, so one wild point would take all the memory.
MAX_COORDINATE = 200_000


@dataclass(frozen=True)
class Shape:
    """One object is flat x, y `polygons` in pixels, or a compressed `rle`; neither if nothing was outlined.

    With `is_box`, the polygon only says where the object is. With `is_point`, it is one x, y pair.
    """

    polygons: tuple[np.ndarray, ...] = ()
    rle: dict | None = None
    is_box: bool = False
    is_point: bool = False

    def fits(self, size: tuple[int, int]) -> bool:
        """A shape fits if it could have been drawn on a frame of `size`, with a slip over the edge."""
        if self.rle is not None:
            return tuple(self.rle["size"]) == size
        slack = 0.02 * max(size)
        return all(
            p[0::2].max() <= size[1] + slack and p[1::2].max() <= size[0] + slack for p in self.polygons
        )

    def stretched(self, canvas: tuple[int, int], size: tuple[int, int]) -> "Shape":
        """The polygons move to a frame of `size`, when their coordinates are shares of `canvas`."""
        scale = np.divide(size, canvas)[::-1]
        return replace(self, polygons=tuple((p.reshape(-1, 2) * scale).ravel() for p in self.polygons))

    def rasterise(self, size: tuple[int, int]) -> dict:
        """The compressed RLE on a frame of `size` is pixel for pixel as pycocotools draws it."""
        if self.rle is not None:
            if not self.fits(size):
                raise ValueError(
                    f"a mask is {show_size(self.rle['size'])} but the photo is {show_size(size)}"
                )
            return self.rle
        if not self.polygons:
            return compress_runs(np.array([size[0] * size[1]]), size)
        pieces = coco_mask.frPyObjects(list(self.polygons), *size)
        return with_text_counts(pieces[0]) if len(pieces) == 1 else union(pieces)


def union(rles: Sequence[dict]) -> dict:
    return with_text_counts(coco_mask.merge(list(rles)))


def without(rle: dict, holes: Sequence[dict]) -> dict:
    """The RLE loses the pixels of the `holes`."""
    if not holes:
        return rle
    return with_text_counts(coco_mask.merge([rle, inverted(union(holes))], intersect=True))


def inverted(rle: dict) -> dict:
    runs = rle_runs(rle)
    return compress_runs(np.append(0, runs) if runs[0] else runs[1:], tuple(rle["size"]))


def joined(pieces: Sequence[Shape], size: tuple[int, int]) -> Shape:
    return pieces[0] if len(pieces) == 1 else Shape(rle=union([piece.rasterise(size) for piece in pieces]))


def mask_shape(mask: BoxMask, size: tuple[int, int]) -> Shape:
    return Shape(rle=encode_rle(mask.within((0, 0, size[1], size[0])), size))


def ellipse_shape(x: float, y: float, across: float, down: float, degrees: float) -> Shape:
    """The half axes are `across` and `down` before a clockwise turn."""
    circle = np.reshape(circle_points(0, 0, 100), (-1, 2)) / 100
    points = circle @ (across, 1j * down) * np.exp(1j * np.radians(degrees)) + x + 1j * y
    return parse_shape(points.view(np.float64).tolist())


def box_shape(x: float, y: float, width: float, height: float) -> Shape:
    return replace(parse_shape([x, y, x + width, y, x + width, y + height, x, y + height]), is_box=True)


def point_shape(x: float, y: float) -> Shape:
    return Shape((parse_shape([x, y] * 3).polygons[0][:2],), is_point=True)


def circle_points(x: float, y: float, radius: float) -> list[float]:
    """The flat polygon has the circle's area."""
    corners = 32 if radius < 50 else 128
    step = 2 * np.pi / corners
    points = x + 1j * y + radius * np.sqrt(step / np.sin(step)) * np.exp(1j * step * np.arange(corners))
    return points.view(np.float64).tolist()


def parse_shape(segmentation: Any) -> Shape:
    """A COCO `segmentation` is read in any of its forms. ValueError says what is wrong with it."""
    if not segmentation:
        return Shape()
    try:
        if isinstance(segmentation, dict):
            return _parse_rle(segmentation)
        if not isinstance(segmentation, list):
            raise TypeError
        pieces = segmentation if isinstance(segmentation[0], list) else [segmentation]
        if len(pieces) > 2 and all(np.shape(piece) == (2,) for piece in pieces):
            pieces = [pieces]  # One polygon written as points.
        polygons = [np.asarray(piece, np.float64).ravel() for piece in pieces]
    except (TypeError, KeyError, OverflowError):
        raise ValueError("it is neither a list of polygons nor an RLE with size and counts") from None
    for polygon in polygons:
        if polygon.size % 2:
            raise ValueError("a polygon has an odd number of coordinates")
        if polygon.size and not np.abs(polygon).max() <= MAX_COORDINATE:
            raise ValueError(f"a polygon has a coordinate that is missing or beyond {MAX_COORDINATE}")
    return Shape(polygons=tuple(polygon for polygon in polygons if polygon.size >= 6))


def _parse_rle(segmentation: dict) -> Shape:
    counts = segmentation["counts"]
    if not counts:
        return Shape()
    height, width = map(int, segmentation["size"])
    rle = {"size": [height, width], "counts": counts}
    runs = rle_runs(rle)
    return Shape(rle=rle if isinstance(counts, str) else compress_runs(runs, (height, width)))


def turn_rle(rle: dict, header: Header) -> dict:
    """A mask of the photo's raw pixels is turned upright as they are."""
    if header.orientation == 1:
        return rle
    mask = decode_rle(rle)
    left, top, right, bottom = mask.box
    if header.orientation in (2, 3, 7, 8):
        left = header.raw_size[1] - right
    if header.orientation in (3, 4, 6, 7):
        top = header.raw_size[0] - bottom
    if header.orientation >= 5:
        left, top = top, left
    pixels = turn_upright(Image.fromarray(mask.pixels.view(np.uint8)), header.orientation)
    return encode_rle(BoxMask(left, top, np.asarray(pixels) > 0), header.size)


def show_size(size: Any) -> str:
    """A (height, width) is shown as people write it."""
    return f"{size[1]}×{size[0]}"
