"""A printed ArUco marker beside a lesion gives a photo its scale and its tilt."""

from dataclasses import dataclass, replace
from itertools import product
from math import isfinite

import cv2
import numpy as np

from ..utils.errors import InputError
from .pixels import shrink
from .read import Photo
from .scale import Scale, project


@dataclass(frozen=True)
class MarkerRules:
    """The rules are plain data, so that a program in another language can keep to them."""

    dictionary: str = "DICT_4X4_50"
    cells: int = 6  # along the black square
    margin_cells: int = 1  # of white paper around it, left out of the skin too
    min_side_pixels: float = 40
    max_tilt_degrees: float = 50
    # How far one marker's area, measured with another's scale, may be from its true area.
    max_disagreement: float = 0.1
    # The fitted perspective errs more with distance, and less with a larger marker: one of n pixels a side
    # reaches `reach_per_pixel` × n of its own sides.
    reach_per_pixel: float = 0.08


RULES = MarkerRules()
# Each reason for giving no area has a title and advice.
NO_AREA = {
    "no_marker": ("No marker found", "Retake it with the whole marker sharp and free of glare."),
    "marker_small": ("Marker too small", "Retake it from closer, or use a larger marker."),
    "marker_steep": ("Marker too steep", "Retake it with the camera facing the marker."),
    "markers_disagree": ("Markers disagree", "Use one marker, lying level with the lesion."),
    "marker_far": ("Marker too far from the lesions", "Put it beside them, or use a larger marker."),
    "no_scale": ("No scale given", "Add the photo to the sheet of scales."),
}

SEARCHED_SIDE = 1280
SAMPLES = 24  # along a cell, when the marker is seen straight on
SQUARE = np.array([(-1, -1), (1, -1), (1, 1), (-1, 1)], np.float32) / 2


def dictionary() -> cv2.aruco.Dictionary:
    return cv2.aruco.getPredefinedDictionary(getattr(cv2.aruco, RULES.dictionary))


def check_positive(value: float | None, name: str) -> None:
    if value is not None and not (isfinite(value) and value > 0):
        raise InputError(f"{name} is {value:g}. Give a number above 0.")


def find_scale(photo: Photo, marker_mm: float | None, pixels_per_mm: float | None = None) -> Scale:
    """The scale is `pixels_per_mm` of the full-size photo if given, or else that of its markers."""
    scale = _marker_scale(photo, marker_mm) if marker_mm else Scale(fault="no_scale")
    if pixels_per_mm:
        return Scale(np.diag([1 / pixels_per_mm, 1 / pixels_per_mm, 1]), cards=scale.cards)
    return scale


def _marker_scale(photo: Photo, marker_mm: float) -> Scale:
    grey = cv2.cvtColor(photo.covering(photo.size).pixels, cv2.COLOR_RGB2GRAY)
    # Each maps the unit square around the origin into the photo.
    markers = [_refine(grey, cv2.getPerspectiveTransform(SQUARE, corners)) for corners in _detect(grey)]
    if not markers:
        return Scale(fault="no_marker")
    card = SQUARE * (1 + 2 * RULES.margin_cells / RULES.cells)
    seen = Scale(cards=tuple(project(marker, card) for marker in markers))
    best = max(markers, key=lambda marker: _sides(marker)[1])
    longest, shortest = _sides(best)
    if np.degrees(np.arccos(shortest / longest)) > RULES.max_tilt_degrees:
        return replace(seen, fault="marker_steep")
    if longest < RULES.min_side_pixels:
        return replace(seen, fault="marker_small")
    for other in markers:
        area = cv2.contourArea(project(np.linalg.inv(best) @ other, SQUARE).astype(np.float32))
        if abs(area - 1) > RULES.max_disagreement:
            return replace(seen, fault="markers_disagree")
    to_mm = np.diag([marker_mm, marker_mm, 1]) @ np.linalg.inv(best)
    return replace(
        seen, to_mm=to_mm, centre=tuple(best[:2, 2]), reach=RULES.reach_per_pixel * longest * shortest
    )


def _sides(marker: np.ndarray) -> np.ndarray:
    """Counts the pixels along a side at the marker's centre, in its most and least stretched directions."""
    return np.linalg.svd(marker[:2, :2] - np.outer(marker[:2, 2], marker[2, :2]), compute_uv=False)


def _detect(grey: np.ndarray) -> list[np.ndarray]:
    """Finds the rough (4, 2) corners of each marker; large ones in a small copy, where they are sharp."""
    settings = cv2.aruco.DetectorParameters()
    # Blur spoils the rims of the cells, so only their middles are read.
    settings.perspectiveRemovePixelPerCell, settings.perspectiveRemoveIgnoredMarginPerCell = 8, 0.3
    # By default a marker is grouped with its card's outline, and lost with it near the edge of the frame.
    settings.minMarkerDistanceRate = 0.05
    detector = cv2.aruco.ArucoDetector(dictionary(), settings)
    small = shrink(grey, SEARCHED_SIDE)
    # A phone's front camera mirrors the pattern.
    for picture, mirrored in product([small] if small is grey else [small, grey], (False, True)):
        if found := detector.detectMarkers(cv2.flip(picture, 1) if mirrored else picture)[0]:
            places = (np.concatenate(found) + 0.5) / picture.shape[::-1]
            if mirrored:
                places[..., 0] = 1 - places[..., 0]
            return list((places * grey.shape[::-1] - 0.5).astype(np.float32))
    return []


def _refine(grey: np.ndarray, marker: np.ndarray) -> np.ndarray:
    """Fits the homography to every edge between a black and a white cell.

    Blur and ink move all edges toward one colour, which would shrink or swell the outer square. The inner
    edges face both ways, so that shift is fitted too, and drops out.
    """
    cells = RULES.cells + 2
    step, first = 1 / (RULES.cells * SAMPLES), (0.5 - cells * SAMPLES / 2) / (RULES.cells * SAMPLES)
    view = np.array([[step, 0, first], [0, step, first], [0, 0, 1]])
    for _ in range(3):
        flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
        side = cells * SAMPLES
        flat = cv2.warpPerspective(grey, marker @ view, (side, side), None, flags, cv2.BORDER_REPLICATE)
        x, y, facing, moved = _edges(flat)
        zero, one = np.zeros_like(x), np.ones_like(x)
        across = np.column_stack([x, y, one, zero, zero, zero, -x * x, -x * y, facing, zero])
        y, x, facing, lowered = _edges(flat.T)
        zero, one = np.zeros_like(x), np.ones_like(x)
        down = np.column_stack([zero, zero, zero, x, y, one, -x * y, -y * y, zero, facing])
        change = np.linalg.lstsq(np.vstack([across, down]), np.concatenate([moved, lowered]), rcond=None)[0]
        marker = marker @ (np.eye(3) + np.append(change[:8], 0).reshape(3, 3))
    return marker / marker[2, 2]


def _edges(flat: np.ndarray) -> tuple[np.ndarray, ...]:
    """Gives each upright edge's x and y in the unit square, its facing (±1) and its offset from x."""
    cells, half, quarter = RULES.cells + 2, SAMPLES // 2, SAMPLES // 4
    rows = flat.reshape(cells, SAMPLES, -1)[:, quarter:-quarter].mean(1)  # clear of the cells' corners
    centres = rows[:, half::SAMPLES]
    white = np.pad(
        centres[1:-1, 1:-1] > (centres[1:-1, 1:-1].min() + centres[1:-1, 1:-1].max()) / 2,
        1,
        constant_values=True,
    )
    row, column = np.nonzero(white[:, 1:] != white[:, :-1])
    facing = np.where(white[row, column], -1.0, 1.0)
    profiles = rows[:, half:-half].reshape(cells, cells - 1, SAMPLES)[row, column]
    # Squared slopes, so that shading and noise beside an edge weigh little.
    slopes = np.maximum(np.diff(profiles) * facing[:, None], 1e-6) ** 2
    moved = slopes @ np.arange(1 - half, half) / slopes.sum(1) / SAMPLES
    return (
        (column + 1 - cells / 2) / RULES.cells,
        (row + 0.5 - cells / 2) / RULES.cells,
        facing,
        moved / RULES.cells,
    )
