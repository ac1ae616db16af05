import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from skinseg_d2.structures.findings import Findings, Thresholds
from skinseg_d2.structures.postprocessing import segment
from skinseg_d2.structures.splitting import split_lesions

SIZE = (64, 96)
SKIN = ("psoriasis", "normal_skin")


def findings(masks=None, classes=None, scores=None, planes=None, size=SIZE):
    found = {}
    if masks is not None:
        found = {
            "boxes": np.zeros((len(masks), 4)),
            "scores": np.array(scores or [0.9] * len(masks)),
            "classes": np.array(classes or [0] * len(masks)),
            "masks": np.array(masks, np.uint8) * 255,
        }
    if planes is not None:
        found["probabilities"] = (np.array(planes) * 255).round().astype(np.uint8)
    return Findings.from_arrays(found, size)


def test_instances_pass_the_threshold_and_lesions_beat_skin(disc):
    plaque, faint, skin = disc(SIZE, 20, 20, 8), disc(SIZE, 70, 30, 8), disc(SIZE, 30, 30, 25)
    found = segment(findings([skin, plaque, faint], [1, 0, 0], [0.9, 0.5, 0.2]), SIZE, SKIN, Thresholds(0.3))
    assert (found.labels == np.where(plaque, 1, 2 * skin)).all()
    assert [lesion.score for lesion in found.lesions] == [0.5]
    assert found.lesion_share == plaque.sum() / (plaque | skin).sum()


def test_a_detection_inside_a_better_one_is_not_counted_again(disc):
    nested = findings([disc(SIZE, 30, 30, 15), disc(SIZE, 32, 30, 6)], scores=[0.9, 0.6])
    assert segment(nested, SIZE, SKIN, Thresholds()).lesion_count == 1


@pytest.mark.parametrize(("gap", "count"), [(0, 1), (5, 1), (15, 2), (30, 2)])
def test_touching_lesions_are_counted_apart(disc, gap, count):
    spots = disc(SIZE, 30, 30, 8) | disc(SIZE, 30 + gap, 30, 8)
    found = segment(findings(planes=[spots]), SIZE, ("acne",), Thresholds())
    assert found.lesion_count == count
    assert sum(lesion.mask.area for lesion in found.lesions) == spots.sum()


def test_the_smallest_size_changes_the_count_and_not_the_map(disc):
    spots = disc(SIZE, 30, 30, 8) | disc(SIZE, 70, 30, 2)
    found = segment(findings(planes=[spots]), SIZE, ("acne",), Thresholds(min_area=20))
    assert found.lesion_count == 1
    assert (found.labels == spots).all()


def test_detections_share_out_the_semantic_heads_lesion(disc):
    left, right, unseen = disc(SIZE, 20, 30, 12), disc(SIZE, 40, 30, 12), disc(SIZE, 80, 30, 6)
    lesion, false_alarm = left | right | unseen, disc(SIZE, 70, 55, 5)
    found = segment(findings([left, right, false_alarm], planes=[lesion, ~lesion]), SIZE, SKIN, Thresholds())
    assert (found.labels == np.where(lesion, 1, 2)).all()
    assert sorted(found.mask.left for found in found.lesions) == [8, 30, 74]


def test_each_lesion_class_keeps_its_label(disc):
    papule, pustule = disc(SIZE, 20, 30, 8), disc(SIZE, 60, 30, 8)
    found = segment(findings(planes=[papule, 0.8 * pustule]), SIZE, ("papule", "pustule"), Thresholds())
    assert (found.labels == papule + 2 * pustule).all()
    assert [(lesion.class_index, round(lesion.score, 2)) for lesion in found.lesions] == [(0, 1), (1, 0.8)]


def test_no_rim_of_background_opens_between_plaque_and_skin(disc):
    plaque = disc(SIZE, 30, 30, 10)
    assert (
        segment(findings(planes=[plaque, ~plaque]), (640, 960), SKIN, Thresholds(pixel=0.7)).labels.min() == 1
    )


@given(scale=st.floats(1.5, 9))
def test_lesions_follow_the_label_map_at_any_size(disc, scale):
    spots = disc(SIZE, 30, 30, 8) | disc(SIZE, 45, 30, 8) | disc(SIZE, 93, 3, 6)
    size = round(SIZE[0] * scale), round(SIZE[1] * scale)
    found = segment(findings(planes=[spots]), size, ("acne",), Thresholds())
    union = np.any([lesion.mask.full(size) for lesion in found.lesions], axis=0)
    assert found.lesion_count == 3
    assert (union != found.labels).sum() < 0.02 * union.sum()


def test_over_512_lesions_are_all_kept():
    dots = np.tile(np.pad(np.ones((2, 2), bool), 1), (24, 25))
    places = np.argwhere(dots[1::4, 1::4])
    masks = np.zeros((len(places), *dots.shape), bool)
    for mask, (row, column) in zip(masks, 4 * places + 1, strict=True):
        mask[row : row + 2, column : column + 2] = True
    for found in (findings(masks, size=dots.shape), findings(planes=[dots], size=dots.shape)):
        assert segment(found, dots.shape, ("acne",), Thresholds()).lesion_count == 600


@given(arrays(bool, (5, 6)))
def test_pieces_partition_any_mask(blocks):
    mask = np.kron(blocks, np.ones((6, 6), bool))
    pieces = split_lesions(mask, mask.astype(np.uint8), None)
    assert (sum(piece.full(mask.shape).astype(int) for piece in pieces) == mask).all()
