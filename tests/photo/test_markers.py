import json
from dataclasses import asdict, replace

import cv2
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from PIL import Image

from skinseg_d2.bench.markers import Scene, area_error, random_scene
from skinseg_d2.cli import main
from skinseg_d2.photo.markers import RULES, dictionary, find_scale
from skinseg_d2.photo.masks import BoxMask
from skinseg_d2.photo.read import Photo, read_photo
from skinseg_d2.photo.scale import Scale, project
from skinseg_d2.structures.segmentation import Region, Segmentation

SMALL = Scene(size=(480, 640))
CLASSES = ("wound", "normal_skin")


def scale_of(pixels):
    return find_scale(Photo(np.ascontiguousarray(pixels), pixels.shape[:2]), 30)


def test_on_flat_scenes_the_median_error_is_under_two_percent():
    errors = np.abs([area_error(random_scene(seed), seed) for seed in range(9, 18)])
    assert np.median(errors) < 0.02 and errors.max() < 0.05


@pytest.mark.parametrize("linear_light", [False, True])
def test_blur_does_not_bias_the_scale(linear_light):
    assert abs(area_error(replace(SMALL, blur=2, linear_light=linear_light))) < 0.025


def test_a_mirrored_photo_and_one_decoded_small_give_the_same_area(tmp_path):
    pixels, lesion = replace(SMALL, tilt=30).draw()
    mirrored = scale_of(pixels[:, ::-1]).area_cm2(BoxMask.tight(lesion[:, ::-1].copy()))
    Image.fromarray(pixels).resize((2560, 1920)).save(tmp_path / "large.jpg")
    large = find_scale(read_photo(tmp_path / "large.jpg", (1, 1)), 30)
    areas = [mirrored, large.area_cm2(BoxMask.tight(lesion.repeat(4, 0).repeat(4, 1)))]
    assert areas == pytest.approx([SMALL.area_cm2] * 2, rel=0.02)


@pytest.mark.parametrize(
    ("changes", "fault"),
    [
        ({"markers": ()}, "no_marker"),
        ({"distance": 500}, "marker_small"),
        ({"tilt": 60, "tilt_direction": 90}, "marker_steep"),
        ({"markers": ((0, 45, 30), (0, -45, 24))}, "markers_disagree"),
        ({"markers": ((0, 45, 30), (0, -45, 30)), "tilt": 20}, None),
    ],
)
def test_a_doubtful_marker_gives_a_reason_and_no_area(changes, fault):
    scene = replace(SMALL, **changes)
    pixels, lesion = scene.draw()
    found = Segmentation(lesion.astype(np.uint8), [], CLASSES).scaled(scale_of(pixels))
    assert (found.no_area, found.lesion_cm2 is None) == (fault, fault is not None)
    assert len(found.scale.cards) == len(scene.markers)


def test_a_card_on_a_dark_ground_near_the_frames_edge_is_found():
    grey = np.full((480, 720), 60, np.uint8)
    grey[4:124, 4:124] = np.pad(dictionary().generateImageMarker(1, 90), 15, constant_values=255)
    assert scale_of(np.dstack([grey] * 3)).pixels_per_mm() == pytest.approx(3, rel=0.005)


def test_the_marker_is_neither_skin_nor_lesion_and_reaches_only_so_far():
    scale = scale_of(replace(SMALL, distance=350).draw()[0])
    (left, top), (right, bottom) = np.int32([scale.cards[0].min(0), scale.cards[0].max(0)])
    on_marker = Region(0, BoxMask(left - 1, top - 1, np.ones((bottom - top, right - left), bool)))
    near, far = (Region(0, BoxMask(x, y, np.ones((20, 20), bool))) for x, y in ((310, 230), (0, 0)))
    skin = Region(1, BoxMask(0, 0, np.ones(SMALL.size, bool)))
    found = Segmentation.of_regions([on_marker, near, skin], SMALL.size, CLASSES).scaled(scale)
    assert (found.lesion_count, found.lesion_pixels) == (1, 400)
    assert not found.labels[top + 1 : bottom, left + 1 : right].any()
    assert Segmentation.of_regions([far], SMALL.size, CLASSES).scaled(scale).no_area == "marker_far"


@settings(max_examples=40, derandomize=True, deadline=None)
@given(arrays(bool, (3, 5, 6)), arrays(float, (3, 3), elements=st.floats(-1, 1)))
def test_an_area_is_that_of_its_pixels_and_the_lesions_add_up_to_it(masks, bend):
    to_mm = np.eye(3) + bend * [[0.3], [0.3], [0.005]]
    regions = [Region(0, BoxMask.tight(mask, 3, 2)) for mask in masks]
    found = Segmentation.of_regions(regions, (9, 9), CLASSES).scaled(Scale(to_mm))
    square = np.array([(-1, -1), (1, -1), (1, 1), (-1, 1)]) / 2
    pixels = [project(to_mm, place[::-1] + square).astype(np.float32) for place in np.argwhere(found.labels)]
    assert found.lesion_cm2 == pytest.approx(sum(map(cv2.contourArea, pixels)) / 100, rel=1e-3)
    assert sum(size.area_cm2 for size in found.lesion_sizes) == pytest.approx(found.lesion_cm2)
    assert all(size.width_mm <= size.length_mm + 1e-9 for size in found.lesion_sizes)


def test_the_rules_are_plain_data():
    assert json.loads(json.dumps(asdict(RULES))) == asdict(RULES)


def test_the_sheet_prints_markers_of_the_size_asked_for(tmp_path, monkeypatch):
    def save(sheet, file, *kind, **options):
        saved.append((sheet, options["resolution"]))
        real_save(sheet, file, *kind, **options)

    saved, real_save, pdf = [], Image.Image.save, tmp_path / "markers.pdf"
    monkeypatch.setattr(
        Image.Image, "save", lambda *a, **k: (save if "resolution" in k else real_save)(*a, **k)
    )
    assert main(["marker", "--out", str(pdf)]) == 0
    sheet, dots_per_inch = saved[0]
    scale = scale_of(np.array(sheet.convert("L").reduce(4).convert("RGB")))
    assert len(scale.cards) == 20
    assert scale.pixels_per_mm() == pytest.approx(dots_per_inch / 4 / 25.4, rel=0.003)
    assert pdf.read_bytes().startswith(b"%PDF")
    pdf.write_text("mine")
    assert (main(["marker", "--out", str(pdf)]), pdf.read_text()) == (1, "mine")
