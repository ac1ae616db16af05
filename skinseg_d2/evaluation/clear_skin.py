"""False alarms are counted on close-ups of clear skin, for datasets that have no clear photo."""

from collections.abc import Callable, Sequence

import cv2
import numpy as np

from ..labels.dataset import LabelledPhoto
from ..photo.masks import room_around
from ..photo.read import read_photo
from ..structures.segmentation import Segmentation, paint_labels

MIN_SIDE = 64


def largest_square(mask: np.ndarray) -> tuple[slice, slice]:
    """Returns the rows and columns of a largest square of odd side that lies wholly in `mask`."""
    _, reach, _, (x, y) = cv2.minMaxLoc(room_around(mask))
    return slice(y - int(reach) + 1, y + int(reach)), slice(x - int(reach) + 1, x + int(reach))


def false_share_of_window(
    photo: LabelledPhoto, class_names: Sequence[str], measure: Callable[[np.ndarray], Segmentation]
) -> float:
    """Returns what `measure` marks as lesion in the photo's largest square of normal skin; NaN if that is
    tiny.
    """
    square = largest_square(paint_labels(photo.regions(class_names), photo.size) == len(class_names))
    if square[0].stop - square[0].start < MIN_SIDE:
        return np.nan
    found = measure(read_photo(photo.path).pixels[square])
    return found.lesion_pixels / found.labels.size
