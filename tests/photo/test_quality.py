import cv2
import numpy as np
import pytest

from skinseg_d2.photo.quality import photo_faults


def scene(tone=(205, 160, 135), backdrop=20, scale=1):
    """A round patch of smooth skin with one lesion, and its label map."""
    labels = np.zeros((384 * scale, 512 * scale), np.uint8)
    cv2.circle(labels, (256 * scale, 192 * scale), 110 * scale, 2, -1)
    cv2.circle(labels, (230 * scale, 170 * scale), 30 * scale, 1, -1)
    return np.array([[backdrop] * 3, np.multiply(tone, (1, 0.7, 0.7)), tone], np.uint8)[labels], labels


@pytest.mark.parametrize("backdrop", [0, 255])
@pytest.mark.parametrize("tone", [(250, 225, 210), (85, 58, 45)])
def test_neither_skin_tone_nor_backdrop_is_a_fault(tone, backdrop):
    assert photo_faults(*scene(tone, backdrop)) == []


@pytest.mark.parametrize("scale", [1, 3])
@pytest.mark.parametrize("smear", [(15, 15), (19, 1), (1, 19)])
def test_defocus_and_shake_are_seen_through_noise_at_any_size(scale, smear):
    pixels, labels = scene(scale=scale)
    noise = np.random.default_rng(0).integers(0, 8, pixels.shape, np.uint8)
    assert photo_faults(pixels + noise, labels) == []
    assert photo_faults(cv2.blur(pixels, [side * scale for side in smear]) + noise, labels) == ["blurred"]


@pytest.mark.parametrize("marked", [0, 1])
@pytest.mark.parametrize(("gain", "faults"), [(0.2, ["too_dark"]), (1, []), (2, ["too_bright"])])
def test_exposure_with_and_without_marked_skin(gain, faults, marked):
    pixels, labels = scene()
    assert photo_faults(cv2.convertScaleAbs(pixels, alpha=gain), labels * marked) == faults


@pytest.mark.parametrize("size", [(1, 1), (2, 3000)])
def test_a_blank_sliver(size):
    assert photo_faults(np.zeros((*size, 3), np.uint8), np.zeros(size, np.uint8)) == ["blurred", "too_dark"]
