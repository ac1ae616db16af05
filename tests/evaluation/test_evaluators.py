import math
import runpy
from pathlib import Path

import numpy as np
import pytest
import torch
from detectron2.evaluation import COCOEvaluator
from detectron2.structures import BitMasks, Instances
from hypothesis import assume, given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from skinseg_d2 import InstanceAPEvaluator, LabelMapEvaluator, register_coco
from skinseg_d2.evaluation.calibration import MIN_AREAS, Calibration
from skinseg_d2.evaluation.clear_skin import largest_square
from skinseg_d2.labels.coco import load_coco
from skinseg_d2.labels.dataset import CocoDataset, LabelledPhoto
from skinseg_d2.labels.synthetic import write_synthetic_dataset
from skinseg_d2.photo.masks import BoxMask
from skinseg_d2.photo.rle import encode_rle
from skinseg_d2.structures.findings import Findings
from skinseg_d2.structures.metrics import confusion, pixel_figures
from skinseg_d2.structures.segmentation import Region, Segmentation, paint_labels

SHARED = Path(__file__).parents[3] / "shared"
NAMES = ("psoriasis", "normal_skin")
label_maps = arrays(np.uint8, (3, 5, 6), elements=st.integers(0, 2))


def dataset_of(*photos, names=NAMES, size=(20, 20)):
    """Each photo is a list of (class name, bool mask)."""
    labels = [[(name, encode_rle(BoxMask.tight(mask), size)) for name, mask in photo] for photo in photos]
    return CocoDataset(
        names,
        [
            LabelledPhoto(Path(f"{n}.jpg"), f"{n}.jpg", n, size, str(n), False, found)
            for n, found in enumerate(labels, 1)
        ],
    )


def rows(first, last):
    mask = np.zeros((20, 20), bool)
    mask[first:last] = True
    return mask


def as_instances(regions, size, shift=0):
    masks = BitMasks(
        np.roll(np.array([r.mask.full(size) for r in regions], bool).reshape(-1, *size), shift, 2)
    )
    instances = Instances(
        size,
        pred_masks=masks.tensor,
        pred_boxes=masks.get_bounding_boxes(),
        pred_classes=torch.tensor([region.class_index for region in regions], dtype=torch.int64),
        scores=torch.linspace(0.99, 0.5, len(regions)),
    )
    return {"instances": instances}


def as_sem_seg(labels, classes=2):
    return {"sem_seg": 20.0 * (torch.from_numpy(labels) == torch.arange(classes + 1)[:, None, None])}


def score(evaluator, dataset, outputs):
    evaluator.reset()
    evaluator.process([{"image_id": photo.id, "file_name": photo.path} for photo in dataset.photos], outputs)
    return evaluator.evaluate()


@given(label_maps, label_maps)
def test_pixel_figures_equal_their_definitions(truth, found):
    figures = pixel_figures(np.array([confusion(*pair, 2) for pair in zip(truth, found, strict=True)]), NAMES)
    assume((truth == 1).any())
    true, marked = (np.stack([labels == 1, labels == 2]) for labels in (truth, found))
    for name, t, m in (("psoriasis", true[0], marked[0]), ("all classes", true, marked)):
        with np.errstate(invalid="ignore"):
            expected = {
                "dice": 2 * (t & m).sum() / (t.sum() + m.sum()),
                "jaccard": (t & m).sum() / (t | m).sum(),
                "precision": (t & m).sum() / m.sum(),
                "recall": (t & m).sum() / t.sum(),
                "accuracy": (t == m).mean(),
            }
        assert {key: figures[f"{key}/{name}"] for key in expected} == pytest.approx(expected, nan_ok=True)


def test_a_worked_case_with_a_clear_photo():
    dataset = dataset_of(
        [("psoriasis", rows(0, 4)), ("normal_skin", rows(0, 16))], [("normal_skin", rows(0, 10))]
    )
    found = [np.where(rows(0, 2), 1, 2 * rows(0, 16)), np.where(rows(0, 1), 1, 2 * rows(0, 10))]
    results = score(LabelMapEvaluator(dataset), dataset, [as_sem_seg(labels) for labels in found])
    pixels = results["pixels"]
    assert pixels["dice/psoriasis"] == pytest.approx(2 * 2 / (4 + 3))
    assert pixels["photo_dice/psoriasis"] == pytest.approx(2 * 2 / (4 + 2))  # the clear photo has no Dice
    assert pixels["share_error"] == pytest.approx((12.5 + 10) / 2)
    assert pixels["false_area_clear_photos"] == pytest.approx(5)
    assert pixels["false_area_normal_skin"] == pytest.approx(100 / 22)
    assert results["lesions"] == pytest.approx(
        {"precision": 0.5, "recall": 1, "f1": 2 / 3, "count_error": 0.5, "count_bias": 0.5}
    )


def test_without_skin_there_is_no_share_and_without_lesions_no_dice():
    dataset = dataset_of([], names=("wound",))
    pixels = score(LabelMapEvaluator(dataset), dataset, [as_sem_seg(np.zeros((20, 20)), 1)])["pixels"]
    assert "share_error" not in pixels
    assert math.isnan(pixels["dice/wound"]) and math.isnan(pixels["photo_dice/wound"])


def test_instances_are_also_scored_apart_from_the_semantic_head():
    dataset = dataset_of([("psoriasis", rows(0, 4))])
    output = as_sem_seg(rows(0, 4).astype(int)) | as_instances(
        [Region(0, BoxMask.tight(rows(0, 1)))], (20, 20)
    )
    results = score(LabelMapEvaluator(dataset), dataset, [output])
    assert results["pixels"]["dice/psoriasis"] == 1
    assert results["instances_alone"]["dice/psoriasis"] == pytest.approx(0.4)


def test_the_truth_scores_100_with_600_lesions_in_a_photo():
    dots = np.eye(600, dtype=bool).reshape(600, 20, 30)
    dataset = dataset_of([("acne", dot) for dot in dots], [], names=("acne",), size=(20, 30))
    outputs = [as_instances(photo.regions(("acne",)), photo.size) for photo in dataset.photos]
    results = score(InstanceAPEvaluator(dataset), dataset, outputs)
    assert results["bbox"]["AP"] == results["segm"]["AP"] == pytest.approx(100)


def test_finding_nothing_scores_0():
    dataset = dataset_of([("psoriasis", rows(0, 4))])
    assert score(InstanceAPEvaluator(dataset), dataset, [as_instances([], (20, 20))])["segm"]["AP50"] == 0


def test_ap_equals_detectron2s_own(tmp_path):
    write_synthetic_dataset(tmp_path, "psoriasis", {"drawn": 5}, (96, 96))
    dataset = load_coco(tmp_path / "drawn.json")
    register_coco(tmp_path.name, tmp_path / "drawn.json")
    outputs = [as_instances(photo.regions(NAMES), photo.size, shift=2) for photo in dataset.photos]
    ours = score(InstanceAPEvaluator(tmp_path.name), dataset, outputs)
    theirs = score(
        COCOEvaluator(tmp_path.name, distributed=False, output_dir=str(tmp_path)), dataset, outputs
    )
    for task in ("bbox", "segm"):
        assert 0 < ours[task]["AP"] < 100
        for figure in ("AP", "AP50", "AP75"):
            assert ours[task][figure] == pytest.approx(theirs[task][figure])


@pytest.mark.skipif(not SHARED.exists(), reason="needs the real photos")
def test_pooled_figures_equal_an_independent_scorers_on_real_labels():
    split = SHARED / "datasets/psoriasis/val.json"
    dataset = load_coco(split)
    found = {p.name: np.roll(paint_labels(p.regions(NAMES), p.size), 9, 1) for p in dataset.photos}
    ours = score(LabelMapEvaluator(dataset), dataset, [as_sem_seg(labels) for labels in found.values()])[
        "pixels"
    ]
    theirs = runpy.run_path(str(SHARED / "tools/score.py"))["score"](split, lambda photo: found[photo.name])
    assert [ours[f"dice/{name}"] for name in NAMES] == pytest.approx(
        [theirs[name] for name in NAMES], abs=1e-4
    )
    assert ours["share_error"] == pytest.approx(theirs["share_mae"], abs=0.01)


def test_calibration_finds_the_thresholds_that_part_true_from_false(disc):
    size = (48, 48)
    lesion, speck = disc(size, 14, 14, 8), disc(size, 36, 36, 2)
    arrays = {
        "boxes": np.zeros((2, 4)),
        "scores": np.array([0.22, 0.17]),
        "classes": np.zeros(2, int),
        "masks": np.array([lesion, disc(size, 36, 14, 6)], np.uint8) * 255,
        "probabilities": np.where(lesion | speck, 90, 60)[None].astype(np.uint8),
    }
    truth = Segmentation.of_regions([Region(0, BoxMask.tight(lesion))], size, ("acne",))
    thresholds, figures = Calibration([Findings.from_arrays(arrays, size)], [truth]).choose(
        (0.2, 0.3, 0.5), MIN_AREAS
    )
    assert (thresholds.score, thresholds.pixel, thresholds.min_area) == (0.2, 0.3, 16)
    assert figures["lesion_f1"] == 1


@given(arrays(bool, (4, 4)).filter(np.any))
def test_a_clear_window_holds_nothing_else(blocks):
    mask = np.kron(blocks, np.ones((5, 5), bool))
    square = mask[largest_square(mask)]
    assert square.all() and square.shape[0] == square.shape[1] >= 5
