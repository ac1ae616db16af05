"""The subject of a photo is the part that holds its skin."""

import cv2
import numpy as np

WHOLE = np.array([0.0, 0, 1, 1])
# Pieces under this share of the largest are specks of backdrop, which must not widen the box.
MIN_PIECE = 0.05
MARGIN = 0.02
MAX_ZOOM = 6
# A subject that fills more of the frame than this gains nothing from a closer look.
LARGE = 0.45


def subject_box(is_skin: np.ndarray, aspect: float) -> np.ndarray | None:
    """A small subject gets a box x1, y1, x2, y2, in shares of a frame `aspect` times as wide as high."""
    count, _, stats, _ = cv2.connectedComponentsWithStats(is_skin.view(np.uint8))
    if count == 1:
        return None
    pieces = stats[1:][stats[1:, 4] >= MIN_PIECE * stats[1:, 4].max()]
    frame = np.array(is_skin.shape[::-1])
    low, high = pieces[:, :2].min(0) / frame, (pieces[:, :2] + pieces[:, 2:4]).max(0) / frame
    # A limb is long and thin; its box widens to a photo's shape, so that the window does not stretch it.
    sides = np.maximum((high - low) * (1 + 2 * MARGIN), 1 / MAX_ZOOM) * (aspect, 1)
    sides = np.minimum(np.maximum(sides, sides.max() / 1.5) / (aspect, 1), 1)
    if sides.prod() > LARGE:
        return None
    low = ((low + high - sides) / 2).clip(0, 1 - sides)
    return np.concatenate([low, low + sides])


def in_pixels(box: np.ndarray, size: tuple[int, ...]) -> tuple[int, int, int, int]:
    """A box of shares becomes one of at least a pixel, in a frame of `size` (height, width)."""
    x1, y1, x2, y2 = box * (size[1], size[0], size[1], size[0])
    left, top = min(round(x1), size[1] - 1), min(round(y1), size[0] - 1)
    return left, top, max(round(x2), left + 1), max(round(y2), top + 1)
