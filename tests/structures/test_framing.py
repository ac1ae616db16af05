import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from skinseg_d2.photo.pixels import resize
from skinseg_d2.structures.findings import Findings, Thresholds
from skinseg_d2.structures.framing import PIXELS_PER_BATCH, Framing
from skinseg_d2.structures.postprocessing import segment

WINDOW = 32
TILED = Framing(WINDOW, tile_height=WINDOW, tile_width=WINDOW)


def red_as_probability(windows):
    return [Findings(window.shape[:2], probabilities=window[None, ..., 0]) for window in windows]


def red_patches_as_detections(windows):
    found = []
    for window in windows:
        count, patches, stats, _ = cv2.connectedComponentsWithStats(window[..., 0])
        arrays = {
            "boxes": np.hstack([stats[1:, :2], stats[1:, :2] + stats[1:, 2:4]]),
            "scores": np.full(count - 1, 0.9),
            "classes": np.zeros(count - 1, int),
            "masks": (patches == np.arange(1, count)[:, None, None]).astype(np.uint8) * 255,
        }
        found.append(Findings.from_arrays(arrays, window.shape[:2]))
    return found


@pytest.mark.parametrize(
    ("framing", "working"),
    [
        (Framing(320), (320, 320)),
        (Framing(320, tile_height=480, tile_width=640), (2000, 2000)),
        (Framing(128, long_side=1024), (768, 1024)),
        (Framing(128, long_side=128), (128, 128)),
    ],
)
def test_a_run_works_at_the_scale_it_was_trained_at(framing, working):
    assert framing.working_size((3000, 4000)) == working


@given(st.integers(WINDOW, 600))
def test_windows_cover_a_side_and_overlap(length):
    starts = TILED.starts(length)
    assert (starts[0], starts[-1] + WINDOW) == (0, length)
    assert all(0 < step <= 0.75 * WINDOW + 1 for step in np.diff(starts))


@given(st.integers(WINDOW, 150), st.integers(WINDOW, 150))
def test_blending_leaves_no_seam(height, width):
    pixels = np.random.default_rng(0).integers(0, 256, (height, width, 3), np.uint8)
    findings = TILED.scan(pixels, (height, width), red_as_probability)
    assert (findings.probabilities[0] == pixels[..., 0]).all()


def test_tiles_come_in_bounded_batches():
    sizes = []
    TILED.scan(
        np.zeros((700, 700, 3), np.uint8), (700, 700), lambda w: sizes.append(len(w)) or red_as_probability(w)
    )
    assert len(sizes) > 1
    assert max(sizes) * WINDOW**2 <= PIXELS_PER_BATCH


@given(x=st.integers(25, 45), y=st.integers(25, 70), radius=st.integers(3, 24))
def test_a_lesion_across_seams_is_one_lesion(disc, x, y, radius):
    size = (100, 120)
    truth = disc(size, x, y, radius) | disc(size, 100, 50, 7)
    pixels = np.dstack([truth.astype(np.uint8) * 255] * 3)
    found = segment(TILED.scan(pixels, size, red_patches_as_detections), size, ("wound",), Thresholds())
    assert found.lesion_count == 2
    assert (found.labels == truth).all()


def test_shrinking_does_not_alias():
    stripes = np.tile(np.array([0, 255], np.uint8), (900, 600))
    assert np.abs(resize(stripes, (100, 133)).astype(int) - 128).max() <= 2
