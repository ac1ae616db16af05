"""A network that marks by colour stands in for a model, so only the framing and the checks are tested."""

from dataclasses import replace

import cv2
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image

from skinseg_d2.photo.read import Photo, read_photo
from skinseg_d2.structures.card import Familiarity, ModelCard
from skinseg_d2.structures.findings import Findings, Thresholds
from skinseg_d2.structures.framing import Framing
from skinseg_d2.structures.measuring import measure
from skinseg_d2.structures.subject import subject_box

CARD = ModelCard("", "", ("plaque", "normal_skin"), Framing(128, 0, 0, 0, 1.6, True), Thresholds())
SKIN, PLAQUE = (230, 180, 150), (200, 30, 40)


def is_plaque(pixels):
    return pixels[..., 0].astype(int) - pixels[..., 1] > 110


class ByColour:
    """Like a real network, it answers at a quarter of its window's resolution."""

    def __init__(self, sureness=1.0, strangeness=1.0):
        self.sureness, self.strangeness, self.windows = sureness, np.array([strangeness, 1]), 0

    def __call__(self, windows):
        self.windows += len(windows)
        return list(map(self.find, windows))

    def find(self, window):
        body, pale = window[..., 0] > 110, ~is_plaque(window)
        lesion = (body & ~pale) * self.sureness + (body & pale) * (1 - self.sureness)
        planes = [
            cv2.resize(p * 255.0, (32, 32), interpolation=cv2.INTER_AREA) for p in (lesion, body - lesion)
        ]
        return Findings((128, 128), None, np.array(planes).round().astype(np.uint8), self.strangeness)


def arm(plaques=((250, 200, 90),), size=(480, 720)):
    pixels = np.full((*size, 3), 20, np.uint8)
    pixels[20:-20, 20:-20] = SKIN
    for x, y, radius in plaques:
        cv2.circle(pixels, (x, y), radius, PLAQUE, -1)
    return pixels


def of(pixels, network=None, card=CARD):
    return measure(Photo(np.ascontiguousarray(pixels), pixels.shape[:2]), card, network or ByColour())


@settings(max_examples=12)
@given(st.floats(0, 1), st.floats(0, 1), st.integers(0, 3), st.sampled_from([0.5, 1]))
def test_distance_a_turn_and_pixels_do_not_move_the_share(down, across, turns, scale):
    near = arm()
    top, left = round(down * 960), round(across * 1440)
    far = cv2.copyMakeBorder(near, top, 960 - top, left, 1440 - left, cv2.BORDER_CONSTANT, value=(20,) * 3)
    far = np.rot90(cv2.resize(far, None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA), turns)
    found, truth = of(far), is_plaque(far)
    assert found.lesion_share == pytest.approx(of(near).lesion_share, abs=0.004) and found.lesion_count == 1
    assert ((found.labels == 1) & truth).sum() / ((found.labels == 1) | truth).sum() > 0.93


def test_an_ordinary_photo_takes_one_look():
    of(arm(), network := ByColour())
    assert network.windows == 1


def test_a_close_look_parts_small_lesions_that_one_look_joins():
    pairs = arm([(x + gap, y, 17) for x in (150, 500) for y in (120, 350) for gap in (0, 51)])
    once = replace(CARD, framing=replace(CARD.framing, look_again=False))
    truth = pairs[..., 1] == PLAQUE[1]
    errors = [((of(pairs, card=card).labels == 1) != truth).sum() for card in (once, CARD)]
    assert errors[1] < 0.9 * errors[0] and of(pairs).lesion_count == 8


def test_a_far_subject_is_decoded_again_at_its_own_resolution(tmp_path):
    far = cv2.copyMakeBorder(arm(), 1200, 1200, 1800, 1800, cv2.BORDER_CONSTANT, value=(20,) * 3)
    Image.fromarray(far).save(tmp_path / "far.jpg", quality=95)
    lazily, whole = (
        measure(photo, CARD, ByColour())
        for photo in (CARD.framing.read(tmp_path / "far.jpg"), read_photo(tmp_path / "far.jpg"))
    )
    assert lazily.lesion_share == pytest.approx(whole.lesion_share, abs=0.002)


@given(st.integers(16, 4000), st.integers(16, 4000), st.integers(2, 5))
def test_the_pixel_count_never_sets_the_scale_and_a_long_photo_keeps_its_shape(height, width, times):
    for framing in (CARD.framing, Framing(128, 1024)):
        assert framing.working_size((height, width)) == pytest.approx(
            framing.working_size((height * times, width * times)), abs=1
        )
    down, across = np.divide(CARD.framing.working_size((height, width)), (height, width))
    assert max(down / across, across / down) < 1.61 or max(height / width, width / height) > 8


def test_a_model_of_tiles_scales_a_whole_photo_to_their_source_or_withholds_it():
    known, unknown = (Framing(128, 0, 128, 128, source_side=side) for side in (720, 0))
    assert known.working_size((960, 1440)) == known.working_size((480, 720)) == (480, 720)
    assert of(arm(), card=replace(CARD, framing=known)).status == "ok"
    assert of(arm(), card=replace(CARD, framing=unknown)).reasons == ("unknown_scale",)


@given(st.integers(0, 50), st.integers(0, 50), st.integers(1, 14), st.integers(1, 14), st.floats(0.5, 2))
def test_the_subjects_box_holds_the_skin_and_lies_in_the_frame(x, y, width, height, aspect):
    is_skin = np.zeros((64, 64), bool)
    is_skin[y : y + height, x : x + width] = True
    box = 64 * subject_box(is_skin, aspect)
    assert (box[:2] <= (x + 1e-9, y + 1e-9)).all() and (box[2:] + 1e-9 >= (x + width, y + height)).all()
    assert box.min() >= 0 and box.max() <= 64 + 1e-9


@pytest.mark.parametrize(
    ("reason", "pixels", "network"),
    [
        ("too_small", arm()[::16, ::16], ByColour()),
        ("grey", arm()[..., 1:2].repeat(3, 2), ByColour()),
        ("blurred", cv2.GaussianBlur(arm(), (0, 0), 12), ByColour()),
        ("no_skin", arm()[..., ::-1] // 3, ByColour()),
        ("unfamiliar", arm(), ByColour(strangeness=1.3)),
        ("unstable", arm(), ByColour(sureness=0.6)),
    ],
)
def test_a_doubtful_photo_keeps_its_outlines_and_loses_its_figures(reason, pixels, network):
    card = replace(CARD, familiarity=Familiarity(1.2))
    found = of(pixels, network, card)
    assert reason in found.reasons and found.status == "review"
    assert (found.lesion_share, found.lesion_count) == (None, None)
    assert found.accepted().lesion_count == len(found.lesions) and of(arm(), card=card).status == "ok"


def test_a_fault_that_the_training_photos_shared_is_no_reason():
    card = replace(CARD, familiarity=Familiarity(None, ("grey",)))
    assert of(arm()[..., 1:2].repeat(3, 2), card=card).status == "ok"


def test_clear_skin_is_only_as_certain_as_the_model_is():
    sure, unsure = (of(arm([]), ByColour(sureness)).certainty for sureness in (0.999, 0.9))
    assert unsure == pytest.approx(0.9, abs=0.01) and sure > 0.99
