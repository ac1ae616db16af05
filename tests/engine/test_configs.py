"""Every bundled config and every BCP arm trains, and the papers' configs hold the papers' values."""

import json
import math

import pytest
import torch

from skinseg_d2 import Predictor
from skinseg_d2.config_loader import CONFIGS, flatten, load_config

BUNDLED = sorted(
    path.relative_to(CONFIGS).as_posix() for path in CONFIGS.glob("*/*.yaml") if path.parent.name != "studies"
)
FAMILIES = ["psoriasis/yolactpp_lite.yaml", "psoriasis/mask_rcnn_lite.yaml", "acne/bcp_paper.yaml"]
NEEDS_GPU = pytest.mark.skipif(not torch.cuda.is_available(), reason="no GPU")


def losses(run):
    lines = [json.loads(line) for line in (run.folder / "metrics.json").read_text().splitlines()]
    found = {key: value for line in lines for key, value in line.items() if key.startswith("loss")}
    assert all(map(math.isfinite, found.values())) and sum(found.values()) > 0
    return set(found)


@pytest.mark.parametrize("config", BUNDLED)
def test_config_trains_into_a_folder_that_predicts_after_a_move(config, job, drawn, tmp_path):
    # Detectron2's ResNet has frozen batch norms, so without its weights only a tiny rate is stable.
    settings = {"SOLVER.BASE_LR": 1e-6, "MODEL.PIXEL_STD": [58.0] * 3, "SOLVER.IMS_PER_BATCH": 2}
    run = job(config, settings)
    results = run.train()
    (test_set,) = results
    assert losses(run) and "pixels" in results[test_set]
    assert ("segm" in results[test_set]) == config.startswith("psoriasis")
    assert run.card["test_sets"] == [test_set] and run.card["metrics"] == results
    assert len(run.card["class_names"]) == load_config(run.folder / "config.yaml").MODEL.ROI_HEADS.NUM_CLASSES
    assert 0 <= run.checkpoint("best")["val_score"] <= 1

    predictor = Predictor(run.folder.rename(tmp_path / "moved"), "cpu")
    assert predictor(drawn / "plaques/images/test_0001.jpg").labels.shape == (64, 64)
    for file in (tmp_path / "moved").glob("*.pth"):
        file.unlink()  # A ResNet-101's come to a gigabyte.


@pytest.mark.parametrize("config", FAMILIES)
@pytest.mark.parametrize(
    ("device", "precision"),
    [("cpu", "bfloat16"), *(pytest.param("cuda", p, marks=NEEDS_GPU) for p in ("float32", "bfloat16"))],
)
def test_precision_and_device_train_resume_and_predict(config, device, precision, job, drawn):
    run = job(config, {"MODEL.DEVICE": device, "MODEL.PRECISION": precision, "DATALOADER.NUM_WORKERS": 2})
    run.train()
    before = run.checkpoint("final")["model"]
    run.but({"SOLVER.MAX_ITER": 4}).train(resume=True)
    after = run.checkpoint("final")["model"]
    assert losses(run) and f"{device} in torch.{precision}" in run.log
    assert any(not torch.equal(before[name], after[name]) for name in after if name.endswith("weight"))
    assert {tensor.dtype for tensor in after.values()} <= {torch.float32, torch.int64}
    for where in {device, "cpu"}:
        assert Predictor(run.folder, where)(drawn / "spots/images/test_0001.jpg").labels.shape == (64, 64)


@pytest.mark.parametrize(
    ("settings", "terms"),
    [
        ({}, {"loss_sem_seg", "loss_in", "loss_out", "loss_labelled"}),
        ({"BCP.METHOD": "labelled_only"}, {"loss_sem_seg"}),
        ({"BCP.METHOD": "mean_teacher"}, {"loss_sem_seg", "loss_labelled", "loss_pseudo"}),
        ({"BCP.METHOD": "unimatch"}, {"loss_sem_seg", "loss_labelled", "loss_strong", "loss_dropped"}),
        ({"BCP.GAMMA": 0, "BCP.MIXED_PRETRAINING": True}, {"loss_mixed", "loss_in", "loss_out"}),
    ],
    ids=["bcp", "labelled_only", "mean_teacher", "unimatch", "original"],
)
def test_bcp_arm_trains_on_its_own_losses(settings, terms, job):
    run = job("bcp", settings | {"BCP.SAVE_SAMPLES": True})
    run.train()
    assert losses(run) == terms
    assert "4 labelled, 4 unlabelled" in run.log
    assert any(run.folder.glob("samples/*.jpg")) == (terms != {"loss_sem_seg"})


def test_bcp_learns_from_a_plain_folder(job, drawn):
    run = job("bcp", {"BCP.LABELLED_FRACTION": 1, "BCP.UNLABELLED_DIR": drawn / "plaques/images"})
    run.train()
    assert "8 labelled, 14 unlabelled" in run.log and "loss_in" in losses(run)


LIN = {
    "INPUT.SIZE": 550,
    "SOLVER.OPTIMIZER": "sgd",
    "SOLVER.BASE_LR": 0.0001,
    "SOLVER.MOMENTUM": 0.9,
    "SOLVER.IMS_PER_BATCH": 12,
    "SOLVER.MAX_ITER": 115_200,
}
PAPERS = {
    "psoriasis/yolactpp_r101_paper.yaml": LIN
    | {
        "MODEL.TIMM.NAME": "resnet101.a1_in1k",
        "MODEL.YOLACT.NMS_THRESH_TEST": 0.5,
        "MODEL.YOLACT.LOSS_WEIGHTS.CLASS": 1,
        "MODEL.YOLACT.LOSS_WEIGHTS.BOX": 1.5,
        "MODEL.YOLACT.LOSS_WEIGHTS.MASK": 6.125,
    },
    "psoriasis/mask_rcnn_r50_paper.yaml": LIN | {"MODEL.RESNETS.DEPTH": 50},
    "acne/bcp_paper.yaml": {
        "INPUT.SIZE": 256,
        "SOLVER.OPTIMIZER": "sgd",
        "SOLVER.BASE_LR": 0.01,
        "SOLVER.MOMENTUM": 0.9,
        "SOLVER.WEIGHT_DECAY": 0.0001,
        "SOLVER.IMS_PER_BATCH": 12,
        "SOLVER.MAX_ITER": 40_000,
        "BCP.PRETRAIN_ITERS": 10_000,
        "BCP.ALPHA": 0.5,
        "BCP.GAMMA": 0.5,
        "BCP.EMA_DECAY": 0.99,
        "BCP.BOX_SIDE": 2 / 3,
        "BCP.PSEUDO_THRESHOLD": 0.5,
    },
}


@pytest.mark.parametrize("config", PAPERS)
def test_paper_config_holds_the_papers_values(config):
    values = dict(flatten(load_config(config)))
    assert {key: values[key] for key in PAPERS[config]} == PAPERS[config]
