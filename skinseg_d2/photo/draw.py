"""Label maps are drawn over photos here."""

from collections.abc import Sequence

import cv2
import numpy as np

from .classes import NORMAL_SKIN

# No reds or browns, which skin hides. The first two and skin's differ in lightness and along blue–yellow,
# which red–green colour blindness leaves intact.
LESION_COLOURS = ((0, 229, 255), (255, 234, 0), (170, 110, 255), (0, 190, 120), (255, 255, 255))
SKIN_COLOUR = (40, 90, 220)
# Enough to tell which side of a line was counted, as on the pages.
LESION_FILL = 0.16
SKIN_FILL = 0.12


def class_colour(label: int, class_names: Sequence[str]) -> tuple[int, int, int]:
    """Gives the RGB colour of `label`, which counts from 1."""
    if class_names[label - 1] == NORMAL_SKIN:
        return SKIN_COLOUR
    return LESION_COLOURS[(label - 1) % len(LESION_COLOURS)]


def draw_overlay(pixels: np.ndarray, labels: np.ndarray, class_names: Sequence[str]) -> np.ndarray:
    """Copies RGB `pixels` with each class outlined and lightly filled. `labels` may be of any size."""
    height, width = pixels.shape[:2]
    labels = cv2.resize(labels, (width, height), interpolation=cv2.INTER_NEAREST_EXACT)
    overlay = pixels.copy()
    thickness = max(1, round(max(height, width) / 450))
    for label in range(len(class_names), 0, -1):  # Lesions last, so that their outlines lie on top.
        mask = (labels == label).view(np.uint8)
        outlines, _ = cv2.findContours(mask, cv2.RETR_LIST, cv2.CHAIN_APPROX_SIMPLE)
        if not outlines:
            continue
        colour = class_colour(label, class_names)
        is_skin = class_names[label - 1] == NORMAL_SKIN
        fill = SKIN_FILL if is_skin else LESION_FILL
        tint = np.column_stack([np.eye(3) * (1 - fill), np.multiply(colour, fill)])
        cv2.copyTo(cv2.transform(pixels, tint), mask, overlay)
        if not is_skin:  # A dark edge keeps a bright line visible on pale skin and scale.
            cv2.polylines(overlay, outlines, True, (0, 0, 0), thickness + 1)
        cv2.polylines(overlay, outlines, True, colour, thickness)
    return overlay
