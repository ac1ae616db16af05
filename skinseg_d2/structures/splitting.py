"""A lesion mask is cut into lesions, so that touching ones are counted apart."""

from collections.abc import Iterator

import cv2
import numpy as np

from ..photo.masks import BoxMask

# Two bulges are two lesions if the waist between them is under this share of the smaller one.
WAIST = 0.8
MIN_RADIUS = 2.0


def split_lesions(
    is_lesion: np.ndarray, probability: np.ndarray, seeds: list[BoxMask] | None
) -> Iterator[BoxMask]:
    """Returns disjoint pieces that cover `is_lesion`.

    A connected patch is shared among the `seeds` that lie mostly in it or, where `seeds` is None,
    among its bulges. A patch with fewer than two stays whole.
    """
    count, patches, boxes, _ = cv2.connectedComponentsWithStats(is_lesion.view(np.uint8))
    seeds_in: dict[int, list[BoxMask]] = {}
    for seed in seeds or []:
        shares = np.bincount(patches[seed.slices][seed.pixels], minlength=2)[1:]
        if shares.max() > seed.area / 2:
            seeds_in.setdefault(int(shares.argmax()) + 1, []).append(seed)
    for number in range(1, count):
        x, y, width, height = boxes[number, :4].tolist()
        patch = BoxMask(x, y, patches[y : y + height, x : x + width] == number)
        if seeds is None:
            centres = _bulges(patch.pixels, probability[patch.slices])
        else:
            centres = [seed.within(patch.box) for seed in seeds_in.get(number, [])]
        yield from _share_out(patch, centres) if len(centres) > 1 else [patch]


def _bulges(inside: np.ndarray, probability: np.ndarray) -> list[BoxMask]:
    """Returns the peaks of depth × probability that a waist parts from every higher one, as small discs."""
    depth = cv2.distanceTransform(np.pad(inside.view(np.uint8), 1), cv2.DIST_L2, cv2.DIST_MASK_5)[1:-1, 1:-1]
    height = depth * probability
    candidates = np.argwhere(
        (height == cv2.dilate(height, np.ones((5, 5), np.uint8))) & (depth >= MIN_RADIUS)
    )
    peaks: list[np.ndarray] = []
    for point in sorted(candidates, key=lambda point: -height[*point]):
        lines = (
            np.linspace(point, peak, np.abs(point - peak).max() + 1).round().astype(int) for peak in peaks
        )
        if all(height[*line.T].min() < WAIST * height[*point] for line in lines):
            peaks.append(point)
    return [_disc(int(y), int(x), int(depth[y, x] / 2), inside.shape) for y, x in peaks]


def _disc(y: int, x: int, radius: int, size: tuple[int, ...]) -> BoxMask:
    pixels = cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (2 * radius + 1,) * 2).astype(bool)
    return BoxMask(x - radius, y - radius, pixels).within((0, 0, size[1], size[0]))


def _share_out(patch: BoxMask, centres: list[BoxMask]) -> Iterator[BoxMask]:
    """Gives each pixel to the nearest of `centres`, which are in the patch's coordinates."""
    owner = np.zeros(patch.pixels.shape, np.int32)
    for number, centre in enumerate(centres, 1):
        owner[centre.slices][centre.pixels] = number
    _, nearest = cv2.distanceTransformWithLabels(
        (owner == 0).view(np.uint8), cv2.DIST_L2, cv2.DIST_MASK_5, labelType=cv2.DIST_LABEL_PIXEL
    )
    # OpenCV numbers the zero pixels from 1, in reading order.
    owner = owner[owner > 0][nearest - 1] * patch.pixels
    for number in range(1, len(centres) + 1):
        piece = BoxMask.tight(owner == number, patch.left, patch.top)
        if piece.area:
            yield piece
