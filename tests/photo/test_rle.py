import tracemalloc

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis.extra.numpy import array_shapes, arrays
from pycocotools import mask as coco_mask

from skinseg_d2.photo.masks import BoxMask
from skinseg_d2.photo.rle import decode_rle, encode_rle, with_text_counts


@settings(max_examples=150, deadline=None, derandomize=True)
@given(arrays(bool, array_shapes(min_dims=2, max_dims=2, max_side=40)))
def test_both_ways_equal_pycocotools(frame):
    expected = with_text_counts(coco_mask.encode(np.asfortranarray(frame, np.uint8)))
    tight = BoxMask.tight(frame)
    assert encode_rle(tight, frame.shape) == expected
    assert encode_rle(BoxMask(0, 0, frame), frame.shape) == expected
    decoded = decode_rle(expected)
    assert decoded.box == tight.box
    assert np.array_equal(decoded.pixels, tight.pixels)


def test_uncompressed_counts_with_empty_runs():
    mask = decode_rle({"size": [3, 3], "counts": [1, 0, 3, 1, 0, 1, 3]})
    assert mask.box == (1, 1, 2, 3)
    assert mask.area == 2


@pytest.mark.parametrize("counts", [[4, 4], [10, -1], "", "1P", "~~~", "é"])
def test_damaged_counts_are_refused(counts):
    with pytest.raises(ValueError, match="its "):
        decode_rle({"size": [3, 3], "counts": counts})


def test_memory_follows_the_lesion_not_the_frame():
    mask = BoxMask(15_000, 11_000, np.eye(50, dtype=bool))
    tracemalloc.start()
    decoded = decode_rle(encode_rle(mask, (12_000, 16_000)))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert decoded.box == mask.box
    assert np.array_equal(decoded.pixels, mask.pixels)
    assert peak < 1e6
