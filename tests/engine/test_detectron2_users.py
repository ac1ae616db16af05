"""The examples of docs/detectron2.md, which are run as they stand there, and what else such users expect."""

import json
import re
import shutil
from pathlib import Path

import numpy as np
import pytest
import torch
import yaml
from detectron2.data import DatasetCatalog, MetadataCatalog
from detectron2.data.datasets import register_coco_instances
from detectron2.data.detection_utils import annotations_to_instances
from detectron2.engine import DefaultPredictor
from detectron2.structures import Instances
from pycocotools.coco import COCO

import skinseg_d2
from skinseg_d2 import InstanceAPEvaluator, LabelMapEvaluator, Predictor, Trainer, config_of_run
from skinseg_d2.config import NEWER_KEYS
from skinseg_d2.photo.read import read_photo
from skinseg_d2.utils.errors import InputError

MANUAL = (Path(__file__).parents[2] / "docs/detectron2.md").read_text()


def example(heading):
    return re.search(rf"## {heading}\n.*?```python\n(.*?)```", MANUAL, re.DOTALL)[1]


@pytest.fixture(autouse=True)
def own_names(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    yield
    for name in [name for name in DatasetCatalog if name.startswith("mine")]:
        DatasetCatalog.remove(name)
        MetadataCatalog.remove(name)


@pytest.fixture
def run_example(job, drawn, monkeypatch):
    """Its config is made tiny, and its data are drawn."""

    def run(heading, settings=(), **names):
        def tiny(config, options=()):
            return job(config, dict(settings) | dict(zip(options[::2], options[1::2], strict=True))).cfg

        monkeypatch.setattr(skinseg_d2, "load_config", tiny, raising=False)
        exec(example(heading), names)
        return names

    shutil.copytree(drawn / "spots/images", "more_photos")
    return run


def test_overriding_a_part_of_the_trainer(run_example):
    names = run_example("Change a part of the trainer")
    assert isinstance(names["trainer"].optimizer, torch.optim.RAdam)
    assert "pixels" in names["figures"]["plaques_test"]


def test_hook_mapper_and_optimiser_in_a_default_trainer(run_example):
    trainer = run_example(
        "Use your own DefaultTrainer", {"DATALOADER.NUM_WORKERS": 0, "TEST.EVAL_PERIOD": 0}
    )["trainer"]
    assert {"loss_mask", "bcp/pseudo_foreground"} <= set(trainer.storage.histories())
    assert "forward" not in vars(trainer.model)


def test_a_head_of_ones_own_on_a_vit(run_example):
    names = run_example("Add a head or a backbone", {"MODEL.TIMM.NAME": "test_vit"})
    model = names["trainer"].model
    assert type(model.decoder).__name__ == "LinearHead"
    assert all(block.mlp.fc1.weight.grad is not None for block in model.encoder.body.blocks)


def test_plain_dataset_dicts_train_and_score(run_example, drawn):
    def load(split):
        records = DatasetCatalog.get(f"plaques_{split}")
        return [record | {"image_id": f"photo-{9 - record['image_id']}"} for record in records]

    figures = run_example("Register a dataset", {"MODEL.YOLACT.SCORE_THRESH_TEST": 0}, load_my_dicts=load)[
        "figures"
    ]
    assert "dice/psoriasis" in figures["mine_test"]["pixels"]
    results = json.loads(Path("run/inference/mine_test/coco_instances_results.json").read_text())
    assert results and {found["image_id"] for found in results} <= {"photo-6", "photo-7", "photo-8"}


def test_default_predictor_gives_the_trained_model(run_example, finished, drawn):
    shutil.copy(drawn / "plaques/images/test_0001.jpg", "arm.jpg")
    run = finished("yolact").copy(Path("output/mine").absolute())
    run.train(resume=True)  # as if it had been trained there
    names = run_example("Predict and draw")
    ours = Predictor("output/mine")(read_photo(Path("arm.jpg")))
    assert np.mean(names["output"]["labels"].numpy() == ours.labels) > 0.99
    assert (names["output"]["instances"].scores > run.card["thresholds"]["score"]).all()
    assert names["metadata"].stuff_classes == ["background", "psoriasis", "normal_skin"]
    assert MetadataCatalog.get("plaques_test").thing_classes == names["metadata"].thing_classes

    moved = Path("output/mine").rename("moved")
    weights = DefaultPredictor(config_of_run(moved)).model.state_dict()
    assert all(
        value.equal(weights[name]) for name, value in torch.load(moved / "model_best.pth")["model"].items()
    )


def test_a_runs_config_trains_again_from_where_that_run_began(finished):
    cfg = skinseg_d2.load_config(finished("yolact").folder / "config.yaml")
    assert (cfg.MODEL.WEIGHTS, cfg.MODEL.YOLACT.SCORE_THRESH_TEST) == ("", 0.05)


def test_perfect_detections_score_100_whatever_the_ids(edit, tmp_path):
    def scramble(coco):
        for entry, key in [(i, "id") for i in coco["images"]] + [
            (a, "image_id") for a in coco["annotations"]
        ]:
            entry[key] = 10 - entry[key]
        for entry, key in [(c, "id") for c in coco["categories"]] + [
            (a, "category_id") for a in coco["annotations"]
        ]:
            entry[key] = 7 - 2 * entry[key]  # Normal skin comes first.

    edit("plaques/test.json", scramble)
    file = edit.root / "plaques/test.json"
    register_coco_instances("mine_odd", {}, str(file), str(file.parent / "images"))
    evaluators = InstanceAPEvaluator("mine_odd", output_dir=tmp_path), LabelMapEvaluator("mine_odd")
    for record in DatasetCatalog.get("mine_odd"):
        truth = annotations_to_instances(record["annotations"], (64, 64), "bitmask")
        fields = {"pred_classes": truth.gt_classes, "pred_masks": truth.gt_masks.tensor}
        found = Instances((64, 64), pred_boxes=truth.gt_boxes, scores=torch.ones(len(truth)), **fields)
        for evaluator in evaluators:
            evaluator.process([record], [{"instances": found}])
    assert evaluators[0].evaluate()["segm"]["AP"] == pytest.approx(100)
    assert evaluators[1].evaluate()["pixels"]["dice/psoriasis"] == 1
    coco = COCO(file)
    results = coco.loadRes(str(tmp_path / "coco_instances_results.json"))
    for image in coco.imgs:
        ours, theirs = (
            sorted((a["category_id"], side.annToMask(a).sum()) for a in side.imgToAnns[image])
            for side in (results, coco)
        )
        assert ours == theirs


@pytest.mark.parametrize(
    ("key", "value"),
    [
        ("DATALOADER.SAMPLER_TRAIN", "RepeatFactorTrainingSampler"),
        ("TEST.AUG.ENABLED", True),
        ("INPUT.MIN_SIZE_TRAIN", (640,)),
        ("MODEL.BACKBONE.FREEZE_AT", 0),
        ("MODEL.ROI_HEADS.SCORE_THRESH_TEST", 0.7),
        ("SOLVER.STEPS", (100,)),
    ],
)
def test_a_key_that_nothing_reads_is_refused(key, value, job):
    with pytest.raises(InputError, match=f"{key} has no effect"):
        Trainer(job("yolact", {key: value}).cfg)


def test_a_run_made_on_detectron2s_main_branch_opens(finished, tmp_path):
    run = finished("bcp").copy(tmp_path / "main")
    stored = yaml.safe_load((run.folder / "config.yaml").read_text())
    assert len(NEWER_KEYS) == 9 and stored["DATALOADER"]["REPEAT_SQRT"] is True
    stored["SOLVER"]["BASE_LR_END"] = 0.0001
    (run.folder / "config.yaml").write_text(yaml.dump(stored))
    assert Predictor(run.folder).card.name == "bcp_paper"


def test_a_second_trainer_needs_to_be_told_to_resume(finished, tmp_path):
    run = finished("bcp").copy(tmp_path / "run")
    trainer = Trainer(run.cfg)
    with pytest.raises(InputError, match="already holds a model"):
        trainer.train()
    trainer.resume_or_load()
    assert trainer.train() == run.card["metrics"]
