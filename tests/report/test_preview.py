import re

import numpy as np

from skinseg_d2.photo.masks import BoxMask
from skinseg_d2.report.preview import Preview
from skinseg_d2.structures.segmentation import Region, Segmentation, paint_labels


def boxes(path):
    shapes = [np.array(text.split(), int).reshape(-1, 2) for text in re.findall("M(.*?)Z", path)]
    return [(*points.min(0), *points.max(0)) for points in shapes]


def test_lesions_that_touch_are_outlined_apart_at_the_size_shown():
    squares = [(40, 80, 40), (80, 80, 40), (0, 0, 1)]  # The last is too small to show.
    lesions = [Region(0, BoxMask(x, y, np.ones((side, side), bool))) for x, y, side in squares]
    found = Segmentation(paint_labels(lesions, (200, 400)), lesions, ("acne",))
    preview = Preview.of(np.zeros((50, 100, 3), np.uint8), found)
    assert boxes(preview.outlines["acne"]) == [(10, 20, 29, 29)]
    assert boxes(preview.lesions) == [(10, 20, 19, 29), (20, 20, 29, 29)]
