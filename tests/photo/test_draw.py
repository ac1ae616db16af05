import numpy as np

from skinseg_d2.photo.draw import class_colour, draw_overlay

CLASSES = ("psoriasis", "eczema", "normal_skin")


def test_outline_and_faint_fill_at_the_size_of_the_pixels():
    pixels = np.full((100, 200, 3), (200, 120, 110), np.uint8)
    labels = np.zeros((10, 20), np.uint8)
    labels[:, :10] = 3
    labels[2:6, 2:6] = 1
    overlay = draw_overlay(pixels, labels, CLASSES)
    assert (pixels == (200, 120, 110)).all()
    assert tuple(overlay[20, 40]) == class_colour(1, CLASSES)
    assert 0 < np.abs(overlay[40, 40].astype(int) - pixels[40, 40]).max() < 40
    assert np.array_equal(overlay[:, 110:], pixels[:, 110:])


def test_skin_keeps_its_colour_whatever_its_number():
    assert len({class_colour(label, CLASSES) for label in (1, 2, 3)}) == 3
    assert class_colour(3, CLASSES) == class_colour(2, ("acne", "normal_skin"))
