"""A photo gives random views. All of the geometry is one affine warp, and all of the colour one matrix."""

import math
import string
from dataclasses import dataclass, replace

import cv2
import numpy as np

from ..photo.masks import BoxMask, room_around
from ..structures.findings import CERTAIN, Size
from .cache import Sample

MAX_ZOOM = 12.0
CLEAR_CLOSE_UPS = 0.7
DEGRADED_SHARE, SHARPENED_SHARE = 0.25, 0.5
MILD = 0.4
LUMA = np.array([0.299, 0.587, 0.114])


@dataclass(frozen=True)
class Augmentation:
    """These fields are the keys of INPUT.AUGMENT, which config.py explains."""

    flips: bool = False
    quarter_turns: bool = False
    shift: float = 0.0
    rotate: float = 0.0
    zoom: tuple[float, float] = (1.0, 1.0)
    close_ups: float = 0.0
    far_views: float = 0.0
    on_lesion: float = 0.0
    mosaics: float = 0.0
    backdrops: float = 0.0
    marks: float = 0.0
    brightness: float = 0.0
    contrast: float = 0.0
    saturation: float = 0.0
    tint: float = 0.0
    blur: float = 0.0
    sharpen: float = 0.0
    noise: float = 0.0
    full_up_to: int = 0

    def for_one_of(self, photos: int, rng: np.random.Generator) -> "Augmentation":
        """Strong changes stand in for photos that are lacking. Where there are many, they only cost steps."""
        if not 0 < self.full_up_to < photos or rng.random() < self.full_up_to / photos:
            return self
        colours = {
            name: MILD * getattr(self, name) for name in ("brightness", "contrast", "saturation", "tint")
        }
        return replace(self, close_ups=0, marks=0, blur=0, sharpen=0, noise=0, **colours)

    def choose_view(
        self, rng: np.random.Generator, sample: Sample, working: Size, window: int, lesions: list[BoxMask]
    ) -> np.ndarray:
        """Returns the 2×3 matrix from the sample's pixel indices to the window's."""
        extent = np.array(working[::-1], float)
        to_working = extent / sample.pixels.shape[1::-1]
        if rng.random() < self.close_ups:
            centre, reach = _close_up(rng, sample, lesions)
            centre, zoom = centre * to_working, min(window / (2 * reach * to_working.min()), MAX_ZOOM)
        else:
            zoom = math.exp(rng.uniform(*np.log(self.zoom)))
            if self.far_views and window >= min(working) and rng.random() < self.far_views:
                zoom = 1 / rng.uniform(2, 4)
            reach = window / zoom / 2
            slack = np.abs(extent / 2 - reach)
            centre = extent / 2 + rng.uniform(-slack, slack)
            if lesions and max(working) > window and rng.random() < self.on_lesion:
                near = _pick_box(rng, lesions).mean(0) * to_working + rng.uniform(-reach, reach, 2) * 0.6
                centre = near.clip(extent / 2 - slack, extent / 2 + slack)
            centre += rng.uniform(-self.shift, self.shift, 2) * 2 * reach

        turn = cv2.getRotationMatrix2D((0, 0), rng.uniform(-self.rotate, self.rotate), zoom)[:, :2]
        if self.flips:
            turn = turn * rng.choice([-1, 1], 2)
        if self.quarter_turns and rng.random() < 0.5:
            turn = np.array([turn[1], -turn[0]])
        # A pixel's centre lies half a pixel past its index.
        return np.column_stack([turn * to_working, turn @ (to_working / 2 - centre) + (window - 1) / 2])

    def recolour(self, rng: np.random.Generator, image: np.ndarray) -> np.ndarray:
        brightness, contrast, saturation = 1 + rng.uniform(-1, 1, 3) * (
            self.brightness,
            self.contrast,
            self.saturation,
        )
        gains = brightness * (1 + rng.uniform(-self.tint, self.tint, 3))
        mixing = contrast * (saturation * np.eye(3) + (1 - saturation) * LUMA)
        offset = (1 - contrast) * np.array(cv2.mean(image)[:3])
        image = cv2.transform(image, np.column_stack([mixing, offset]) * gains[:, None])
        if self.blur and rng.random() < DEGRADED_SHARE:
            image = cv2.GaussianBlur(image, (0, 0), rng.uniform(0.1, 1) * self.blur)
        elif self.sharpen and rng.random() < SHARPENED_SHARE:
            amount, soft = rng.uniform(0, self.sharpen), cv2.GaussianBlur(image, (0, 0), rng.uniform(0.7, 3))
            image = cv2.addWeighted(image, 1 + amount, soft, -amount, 0)
        if self.noise and rng.random() < DEGRADED_SHARE:
            noise = rng.standard_normal(image.shape, np.float32) * rng.uniform(0, self.noise)
            image = cv2.add(image, noise, dtype=cv2.CV_8U)
        return image


def _pick_box(rng: np.random.Generator, lesions: list[BoxMask]) -> np.ndarray:
    return np.reshape(lesions[rng.integers(len(lesions))].box, (2, 2))


def _close_up(rng: np.random.Generator, sample: Sample, lesions: list[BoxMask]) -> tuple[np.ndarray, float]:
    """Returns the centre and half side of a square of clear skin or, so that blur is no clue, around a
    lesion.

    Labelled photos nearly all show disease, and a model that has seen no clear skin finds some anywhere.
    """
    skin = [region.mask for region in sample.regions if region.mask not in lesions]
    if lesions and rng.random() > CLEAR_CLOSE_UPS:
        box = _pick_box(rng, lesions)
        return box.mean(0), (box[1] - box[0]).max() * rng.uniform(0.5, 1.2)
    clear = np.full(sample.pixels.shape[:2], not skin)
    for mask in skin:
        clear[mask.slices] |= mask.pixels
    for mask in lesions:
        clear[mask.slices] &= ~mask.pixels
    depth = room_around(clear)
    spots = np.argwhere(depth >= depth.max() * rng.uniform(0.5, 1))
    y, x = spots[rng.integers(len(spots))]
    # Where there is no clear skin at all, a part of the lesion serves.
    return np.array([x, y]) + 0.5, float(depth[y, x]) or min(clear.shape) / 3


def warp_mask(mask: BoxMask, view: np.ndarray, window: int) -> BoxMask:
    """Returns `mask` in the window, computed inside its box alone."""
    x1, y1, x2, y2 = mask.box
    corners = view @ [[x1 - 1, x2, x1 - 1, x2], [y1 - 1, y1 - 1, y2, y2], [1, 1, 1, 1]]
    left, top = np.floor(corners.min(1)).clip(0, window).astype(int).tolist()
    right, bottom = np.ceil(corners.max(1) + 1).clip(0, window).astype(int).tolist()
    if right == left or bottom == top:
        return BoxMask(0, 0, np.zeros((0, 0), bool))
    local = np.column_stack([view[:, :2], view @ (x1, y1, 1) - (left, top)])
    warped = cv2.warpAffine(mask.pixels.view(np.uint8) * CERTAIN, local, (right - left, bottom - top))
    return BoxMask.tight(warped > CERTAIN // 2, left, top)


def swap_backdrop(rng: np.random.Generator, image: np.ndarray, is_body: np.ndarray) -> np.ndarray:
    """Replaces all but the body with blotches, stripes and blocks, as rooms and clothes have."""
    size = image.shape[1], image.shape[0]
    grey, colour = rng.uniform(0, 255), rng.normal(0, rng.uniform(0, 60), 3)
    cells = (*np.exp(rng.uniform(0.7, 4.5, 2)).astype(int), 1)
    texture = rng.normal(0, rng.uniform(0, 50), cells) + rng.normal(0, rng.uniform(0, 20), (*cells[:2], 3))
    backdrop = cv2.resize((grey + colour + texture).clip(0, 255).astype(np.uint8), size)
    for _ in range(rng.integers(5)):
        corners = rng.uniform(-0.3, 1.3, (4, 2)) * size
        cv2.fillPoly(
            backdrop, [corners.astype(np.int32)], (rng.uniform(0, 255) + rng.normal(0, 40, 3)).tolist()
        )
    # Eroded, or a rim of the old backdrop would give the outline away.
    body = cv2.blur(cv2.erode(is_body.astype(np.float32), np.ones((3, 3), np.uint8)), (3, 3))
    return cv2.blendLinear(image, backdrop, body, 1 - body)


def draw_marks(rng: np.random.Generator, image: np.ndarray) -> np.ndarray:
    """Lettering or hairs lie over the picture. Their fine, bright edges would otherwise pass for scale."""
    side, cover = len(image), np.zeros(image.shape[:2], np.uint8)
    if rng.random() < 0.5:
        for _ in range(rng.integers(1, 4)):
            text = "".join(rng.choice(list(string.ascii_letters), rng.integers(3, 12)))
            corner = (rng.uniform(-0.1, 0.9, 2) * side).astype(int).tolist()
            cv2.putText(
                cover, text, corner, cv2.FONT_HERSHEY_DUPLEX, rng.uniform(0.25, 0.9), (255,), 1, cv2.LINE_AA
            )
    else:
        count, lie = rng.integers(side // 8, side), rng.normal(0, 2, 2)
        steps = lie + rng.normal(0, 1.2, (count, 1, 2)) + rng.normal(0, 0.6, (count, 6, 2)).cumsum(1)
        hairs = rng.uniform(0, side, 2) + rng.normal(0, side / 4, (count, 1, 2)) + steps.cumsum(1)
        cv2.polylines(cover, list(hairs.astype(np.int32)), False, (255,), 1, cv2.LINE_AA)
    opacity = cover * np.float32(rng.uniform(0.2, 0.9) / 255)
    ink = np.full_like(image, rng.choice([rng.integers(70), rng.integers(200, 256)]))
    return cv2.blendLinear(ink, image, opacity, 1 - opacity)
