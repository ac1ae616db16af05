"""The semantic model, the methods and the teacher learn, on drawn pictures."""

import json
import runpy
import shutil
from pathlib import Path

import cv2
import numpy as np
import pytest

from skinseg_d2 import Predictor
from skinseg_d2.data.catalog import load_dataset
from skinseg_d2.photo.read import read_photo
from skinseg_d2.semi.foundation import FoundationTeacher
from skinseg_d2.semi.sources import TrainingSamples
from skinseg_d2.structures.segmentation import paint_labels

NAMES = ("disc", "normal_skin")
DISCS = {f"DATASETS.{split.upper()}": f"discs_{split}" for split in ("train", "val", "test")}
QUICK = DISCS | {
    "MODEL.SEMANTIC.UNET_WIDTH": 4,
    "INPUT.SIZE": 48,
    "SOLVER.OPTIMIZER": "adamw",
    "SOLVER.BASE_LR": 0.02,
    "SOLVER.MAX_ITER": 90,
    "SOLVER.CHECKPOINT_PERIOD": 0,
    "TEST.EVAL_PERIOD": 0,
}


@pytest.fixture(scope="module", autouse=True)
def discs(drawn):
    runpy.run_path(str(Path(__file__).parents[1] / "formats/release.py"))["draw_discs"](drawn / "discs")
    return drawn / "discs"


def test_the_semantic_model_learns_and_knows_what_it_has_not_seen(job, discs):
    run = job("bcp", QUICK | {"BCP.LABELLED_FRACTION": 1})
    assert run.train()["discs_test"]["pixels"]["dice/disc"] > 0.7
    predictor, pixels = Predictor(run.folder), read_photo(discs / "images/train_0.png").pixels
    striped = np.where(np.arange(96)[:, None] // 12 % 2, pixels, np.uint8([40, 255, 90]))
    assert "unfamiliar" not in predictor(pixels).reasons
    assert "unfamiliar" in predictor(striped).reasons


def test_bcp_learns_from_mixed_images_alone(job):
    run = job("bcp", QUICK | {"BCP.GAMMA": 0, "BCP.PRETRAIN_ITERS": 0, "BCP.EMA_DECAY": 0.8})
    assert run.train()["discs_test"]["pixels"]["dice/disc"] > 0.7
    assert "loss_sem_seg" not in (run.folder / "metrics.json").read_text()


def test_the_teacher_labels_unlabelled_photos_finds_skin_in_clear_ones_and_is_cached(
    job, discs, tmp_path, monkeypatch
):
    (clear := tmp_path / "clear").mkdir()
    pixels = np.full((72, 96, 3), 30, np.uint8)
    pixels[10:60, 20:80] = 150, 180, 225
    cv2.imwrite(str(clear / "arm.png"), pixels)
    (more := tmp_path / "more").mkdir()
    hidden = load_dataset("discs_test").photos
    for photo in hidden:
        shutil.copy(photo.path, more)
    given = {"BCP.UNLABELLED_DIR": more, "DATASETS.CLEAR_DIR": clear, "DATASETS.TEST": ()}
    teacher = {
        "BCP.DINOV2.STEPS": 120,
        "BCP.DINOV2.VIEWS": 24,
        "BCP.DINOV2.SIZE": 96,
        "BCP.DINOV2.LABEL_SIZES": (96, 128),
    }
    cfg = job("yolact", DISCS | given | teacher).cfg
    samples = TrainingSamples.from_config(cfg)
    for photo, sample in zip(hidden, samples.unlabelled, strict=True):
        truth = paint_labels(photo.regions(NAMES), photo.size) == 1
        marked = cv2.resize(sample.guess[0], photo.size[::-1]) > 127
        assert 2 * (truth & marked).sum() / (truth.sum() + marked.sum()) > 0.7
    (skin,) = samples.labelled[-1].regions
    assert skin.class_index == 1 and skin.mask.area == pytest.approx(50 * 60, rel=0.25)

    monkeypatch.setattr(FoundationTeacher, "_encode", None)
    cfg = job("yolact", DISCS | given | teacher | {"INPUT.SIZE": 128}).cfg  # Another student shares it.
    assert np.array_equal(TrainingSamples.from_config(cfg).unlabelled[0].guess, samples.unlabelled[0].guess)


@pytest.mark.parametrize(
    ("config", "settings"),
    [
        ("yolact", {}),
        ("yolact", {"BCP.METHOD": "unimatch", "BCP.TEACHER": "both"}),
        ("psoriasis/mask_rcnn_lite.yaml", {"BCP.METHOD": "mean_teacher"}),
        ("bcp", {"BCP.TEACHER": "dinov2"}),
    ],
)
def test_a_folder_of_photos_is_all_that_any_model_needs_and_the_run_resumes(
    config, settings, job, discs, tmp_path
):
    given = settings | {"BCP.UNLABELLED_DIR": discs / "images", "SOLVER.MAX_ITER": 4, "DATASETS.TEST": ()}
    given["SOLVER.LR_SCHEDULER_NAME"] = "WarmupMultiStepLR"
    unbroken = job(config, given)
    unbroken.train()
    logged = [json.loads(line) for line in (unbroken.folder / "metrics.json").read_text().splitlines()]
    assert any("bcp/pseudo_foreground" in line for line in logged)
    run = unbroken.but(folder=tmp_path / "stopped")
    run.but({"SOLVER.MAX_ITER": 2}).train()
    run.train(resume=True)
    for name, value in unbroken.checkpoint("final")["model"].items():
        assert value.equal(run.checkpoint("final")["model"][name]), name
