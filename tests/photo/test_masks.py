import numpy as np
import torch
import torch.nn.functional as F
from detectron2.layers.mask_ops import paste_masks_in_image
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from skinseg_d2.photo.masks import BoxMask, match_masks
from skinseg_d2.structures.findings import Findings
from skinseg_d2.structures.segmentation import Region, Segmentation, paint_labels

SIZE = (9, 12)
frames = arrays(bool, SIZE)
seeds = st.integers(0, 2**16)


@given(frames)
def test_a_tight_mask_loses_nothing(frame):
    mask = BoxMask.tight(frame)
    assert (mask.full(SIZE) == frame).all()
    assert mask.area == frame.sum()
    if mask.area:
        assert all(edge.any() for edge in (*mask.pixels[[0, -1]], *mask.pixels.T[[0, -1]]))


@given(frames, st.integers(0, 11), st.integers(0, 8), st.integers(1, 12), st.integers(1, 9))
def test_within_is_a_crop(frame, x, y, width, height):
    crop = frame[y : y + height, x : x + width]
    part = BoxMask.tight(frame).within((x, y, x + width, y + height))
    assert (part.full(crop.shape) == crop).all()


@given(frames, frames)
def test_overlap_counts_the_shared_pixels(a, b):
    assert BoxMask.tight(a).overlap(BoxMask.tight(b)) == (a & b).sum()


@given(st.lists(frames, max_size=4), st.lists(frames, max_size=4))
def test_matches_are_one_to_one_and_leave_no_good_pair(first, second):
    def iou(i, j):
        return (first[i] & second[j]).sum() / max((first[i] | second[j]).sum(), 1)

    pairs = match_masks(list(map(BoxMask.tight, first)), list(map(BoxMask.tight, second)), 0.3)
    left, right = {i for i, _ in pairs}, {j for _, j in pairs}
    assert len(left) == len(right) == len(pairs)
    assert all(iou(*pair) >= 0.3 for pair in pairs)
    assert all(
        iou(i, j) < 0.3 for i in set(range(len(first))) - left for j in set(range(len(second))) - right
    )


@given(frames, frames)
def test_the_lesion_wins_an_overlap_in_any_order(lesion, skin):
    regions = [Region(0, BoxMask.tight(lesion)), Region(1, BoxMask.tight(skin))]
    for order in (regions, regions[::-1]):
        assert (paint_labels(order, SIZE) == np.where(lesion, 1, 2 * skin)).all()


def test_the_share_is_of_skin_and_undefined_without_any():
    labels = np.zeros((100, 100), np.uint8)
    names = ("psoriasis", "normal_skin")
    labels[0, 0] = 1
    assert Segmentation(labels, [], names).lesion_share is None
    labels[:10], labels[10:40] = 1, 2
    assert Segmentation(labels, [], names).lesion_share == 0.25
    assert Segmentation(labels.clip(max=1), [], ("wound",)).lesion_share is None


def only_detection(size, box, **masks):
    found = {"boxes": np.array([box]), "scores": np.ones(1), "classes": np.zeros(1, int)}
    findings = Findings.from_arrays(found | masks, size)
    return findings, findings.detections[0]


def assert_same_but_for_rounding(mask, values):
    assert not (mask != (values > 127.5))[np.abs(values - 127.5) > 6].any()


@given(seeds, st.integers(20, 90), st.integers(20, 90))
def test_enlarging_inside_the_box_equals_enlarging_the_frame(seed, height, width):
    rng = np.random.default_rng(seed)
    cells = np.zeros((1, 12, 12), np.uint8)
    y, x = rng.integers(0, 10, 2)
    patch = cells[0, y : y + 5, x : x + 4]
    patch[:] = rng.integers(0, 256, patch.shape)
    findings, detection = only_detection((48, 48), [0, 0, 48, 48], masks=cells)
    mask = detection.mask.cut(findings.scale_to((height, width)), (height, width))
    whole = F.interpolate(torch.from_numpy(cells)[None].float(), (height, width), mode="bilinear")
    assert_same_but_for_rounding(mask.full((height, width)), whole[0, 0].numpy())


@given(seeds)
def test_box_masks_are_pasted_as_detectron2_does(seed):
    rng = np.random.default_rng(seed)
    corner = rng.uniform(-5, 30, 2)
    box = np.concatenate([corner, corner + rng.uniform(10, 40, 2)])
    cells = rng.integers(0, 256, (1, 7, 7), np.uint8)
    _, detection = only_detection((60, 60), box, box_masks=cells)
    theirs = paste_masks_in_image(
        torch.from_numpy(cells) / 255, torch.tensor(box[None]).float(), (60, 60), -1
    )
    assert_same_but_for_rounding(detection.mask.cut(np.ones(4), (60, 60)).full((60, 60)), theirs[0].numpy())
