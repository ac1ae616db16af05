"""A sketch describes a picture well enough to recognise a copy of it, and too poorly to draw it.

The disc in the middle of the picture is split into waves, like those of a drum. A sketch keeps one hex digit
for each wave: how many of the 15 waves most like it are weaker. A turn or a mirror changes only the waves'
phases, which are also what it would take to draw the picture, and neither they nor any colour is kept.
"""

from collections.abc import Iterator, Sequence
from functools import cache

import cv2
import numpy as np

from ..photo.pixels import resize

WORKING_SIDE = 320
RINGS, SPOKES = 32, 128
WAVES = 288
RADIUS = 0.47  # Of the frame's side, which keeps clear of the edge that padding blurs.
# A disc with less detail than this has only noise to rank.
MIN_DETAIL = 0.01
# Padding is flat to within what JPEG does to it, in grey levels.
PADDING_TOLERANCE = 6

# The centre as x + iy, the width, the height, and the turn in degrees.
Frame = tuple[complex, float, float, float]


def sketches(pixels: np.ndarray) -> tuple[str, ...]:
    """An RGB picture is sketched with and without its padding, both as it is and stretched to a square."""
    scale = min(WORKING_SIDE / max(pixels.shape[:2]), 1)
    height, width = (max(round(side * scale), 1) for side in pixels.shape[:2])
    grey = resize(cv2.cvtColor(pixels, cv2.COLOR_RGB2GRAY), (height, width)).astype(np.float32)
    found = [
        _sketch(grey, (centre, *sides, angle))
        for centre, across, down, angle in _frames(grey)
        for sides in dict.fromkeys([(across, down), (min(across, down),) * 2])
    ]
    return tuple(dict.fromkeys(filter(None, found)))


def as_vectors(hexes: Sequence[str]) -> np.ndarray:
    """The product of two of these rows is the correlation of their sketches."""
    packed = np.frombuffer(bytes.fromhex("".join(hexes)), np.uint8)
    ranks = np.stack([packed >> 4, packed & 15], 1).reshape(-1, WAVES).astype(np.float32) - 7.5
    return ranks / np.linalg.norm(ranks, axis=1, keepdims=True)


def _frames(grey: np.ndarray) -> Iterator[Frame]:
    """These are the whole picture, and what lies within flat colour: upright, and turned if it seems so."""
    height, width = grey.shape
    middle = complex(width - 1, height - 1) / 2
    yield middle, width, height, 0
    rims = [grey[0], grey[-1], grey[:, 0], grey[:, -1]]
    flattest = min(rims, key=lambda rim: np.abs(rim - np.median(rim)).mean())
    contrast = np.abs(grey - np.median(flattest))
    content = cv2.medianBlur((contrast > 2 * PADDING_TOLERANCE).view(np.uint8), 5)
    if not (outlines := cv2.findContours(content, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)[0]):
        return
    hull = cv2.convexHull(np.concatenate(outlines))
    _, sides, angle = cv2.minAreaRect(hull)
    angle = (angle + 45) % 90 - 45
    is_turned = abs(angle) > 0.7 and cv2.contourArea(hull) > 0.85 * sides[0] * sides[1]
    for turn in (0, angle) if is_turned else (0,):
        level = cv2.getRotationMatrix2D((middle.real, middle.imag), turn, 1)
        upright = cv2.warpAffine(contrast, level, (width, height)) if turn else contrast
        (left, right), (top, bottom) = (
            (_margin(line), len(line) - _margin(line[::-1])) for line in (upright.mean(0), upright.mean(1))
        )
        if right > left and 0.1 < (right - left) * (bottom - top) / grey.size < 0.995:
            offset = complex(left + right - width, top + bottom - height) / 2
            yield middle + offset * np.exp(1j * np.radians(turn)), right - left, bottom - top, turn


def _margin(contrast: np.ndarray) -> float:
    """The padding ends, to a fraction of a pixel, where the contrast with it has made half of its step."""
    start = int(np.argmax(contrast > PADDING_TOLERANCE))
    if not start:
        return 0
    half = contrast[start : start + 4].max() / 2
    end = start + int(np.argmax(contrast[start:] >= half))
    return end - 0.5 + float(np.interp(half, contrast[end - 1 : end + 1], (0, 1)))


def _sketch(grey: np.ndarray, frame: Frame) -> str:
    centre, width, height, angle = frame
    disc, orders, profiles, neighbours = _drum()
    points = (disc.real * width + 1j * disc.imag * height) * np.exp(1j * np.radians(angle)) + centre
    smooth = cv2.GaussianBlur(grey, (0, 0), max(min(width, height) / 128, 0.3))
    x, y = points.real.astype(np.float32), points.imag.astype(np.float32)
    rings = cv2.remap(smooth, x, y, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)
    strengths = np.abs((np.fft.rfft(rings, axis=1, norm="forward")[:, orders] * profiles).sum(0))
    if np.median(strengths) < MIN_DETAIL:
        return ""
    ranks = (strengths[:, None] > strengths[neighbours]).sum(1, dtype=np.uint8)
    return (ranks[::2] << 4 | ranks[1::2]).tobytes().hex()


@cache
def _drum() -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    """These are the sample points, and each wave's count round the centre, radial profile and neighbours."""
    radii = (np.arange(RINGS) + 0.5) / RINGS
    disc = RADIUS * radii[:, None] * np.exp(2j * np.pi * np.arange(SPOKES) / SPOKES)
    slopes = np.diff(np.eye(RINGS), axis=0) * np.sqrt(radii[1:, None] - 0.5 / RINGS) * RINGS / np.sqrt(radii)
    waves: list[tuple] = []
    for order in range(1, SPOKES // 2):
        stiffness = slopes.T @ slopes + np.diag((order / radii) ** 2)
        stiffness[-1, -1] += 2 * RINGS**2  # The skin is held at the rim, where copies differ most.
        squares, shapes = np.linalg.eigh(stiffness)
        waves += zip(np.sqrt(squares), [order] * RINGS, shapes.T * np.sqrt(radii / RINGS), strict=True)
    pitches, orders, profiles = map(np.array, zip(*sorted(waves, key=lambda w: w[0])[:WAVES], strict=True))
    places = pitches + 1j * orders
    neighbours = np.argsort(np.abs(places[:, None] - places), axis=1, kind="stable")[:, 1:16]
    # Finer waves are weaker in every photo, and this evens that out.
    return disc, orders, profiles.T * pitches**1.5 / 100, neighbours
