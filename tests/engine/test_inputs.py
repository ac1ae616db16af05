"""The data that users bring, through `train` and `evaluate`."""

import shutil
from dataclasses import replace
from types import SimpleNamespace

import pytest
import torch

from skinseg_d2 import Predictor
from skinseg_d2.config import framing_of
from skinseg_d2.config_loader import load_config
from skinseg_d2.data.selection import _fill_in_framing, prepare_training_data
from skinseg_d2.engine.trainer import Trainer
from skinseg_d2.structures.framing import Framing
from skinseg_d2.utils.errors import InputError


def test_classes_are_matched_by_name(finished, edit, tmp_path):
    def swap(coco):
        coco["categories"] = [{"id": 0, "name": "Normal Skin"}, {"id": 7, "name": "Psoriasis"}]
        for annotation in coco["annotations"]:
            annotation["category_id"] = {1: 7, 2: 0}[annotation["category_id"]]

    edit("plaques/val.json", swap)
    edit("plaques/test.json", swap)
    run = finished("yolact").but(folder=tmp_path / "run")
    run.train()
    run.assert_same_as(finished("yolact"))


def test_only_lesions_labelled(job, edit):
    def drop_skin(coco):
        coco["categories"] = coco["categories"][:1]
        coco["annotations"] = [a for a in coco["annotations"] if a["category_id"] == 1]

    for split in ("train", "val", "test"):
        edit(f"plaques/{split}.json", drop_skin)
    run = job("yolact")
    assert "share_error" not in run.train()["plaques_test"]["pixels"]
    assert run.card["class_names"] == ["psoriasis"]
    assert Predictor(run.folder)(edit.root / "plaques/images/test_0001.jpg").lesion_share is None


def test_skin_that_nobody_outlined_is_not_taught_as_background(job, edit):
    def keep(wanted):
        return lambda coco: coco.update(annotations=list(filter(wanted, coco["annotations"])))

    edit("plaques/test.json", keep(lambda found: found["category_id"] == 1), into="plaques/more.json")
    with pytest.raises(InputError, match="plaques_more has no normal_skin labels"):
        job("yolact", {"DATASETS.TRAIN": "plaques_train,plaques_more", "DATASETS.TEST": ()}).train()
    edit("plaques/train.json", keep(lambda found: found["image_id"] != 1))
    assert [photo.name for photo in prepare_training_data(job("yolact").cfg).bare] == ["train_0001.jpg"]


def test_without_val_the_last_weights_are_the_best(job):
    run = job("bcp", {"DATASETS.VAL": (), "SOLVER.MAX_ITER": 3})
    run.train()
    assert run.checkpoint("best")["iteration"] == 2 and run.card["thresholds"]["pixel"] == 0.5


@pytest.mark.parametrize(
    ("size", "is_tile", "limit", "framing"),
    [
        ((3000, 4000), False, 0, Framing(128)),
        ((3000, 4000), False, 1024, Framing(128, long_side=1024)),
        ((600, 800), False, 1024, Framing(128, long_side=800)),
        ((256, 256), False, 0, Framing(128)),
        ((256, 256), False, 1024, Framing(128, 0, 256, 256)),
        ((480, 640), True, 0, Framing(128, 0, 480, 640)),
        ((480, 640), True, 1024, Framing(128, 0, 128, 128)),
    ],
)
def test_framing_follows_the_training_photos(size, is_tile, limit, framing):
    cfg = load_config("acne/bcp_paper.yaml", ["INPUT.SIZE", 128, "INPUT.MAX_LONG_SIDE", limit])
    _fill_in_framing(cfg, [SimpleNamespace(size=size, is_tile=is_tile, source_size=None)])
    assert framing_of(cfg) == replace(framing, max_stretch=1.6, look_again=True)


def test_all_faults_in_the_data_stop_the_run_together(job, edit):
    images = edit.root / "spots/images"
    (images / "train_0002.jpg").write_bytes((images / "train_0002.jpg").read_bytes()[:700])
    shutil.copy(images / "train_0001.jpg", images / "test_0001.jpg")
    run = job("bcp", {"DATASETS.VAL": "spots_vla"})
    with pytest.raises(InputError) as error:
        run.train()
    for words in ("train_0002.jpg", "train_0001.jpg = test_0001.jpg", "Did you mean spots_val"):
        assert words in str(error.value)
    assert not run.files()


def test_val_and_test_must_differ_whatever_their_names(job, edit):
    edit("spots/val.json", lambda coco: None, into="spots/clinic.json")
    with pytest.raises(InputError, match="hold the same photo"):
        job("bcp", {"DATASETS.TEST": "spots_clinic"}).train()


def test_unlabelled_folder_must_not_hold_test_photos(job, drawn):
    with pytest.raises(InputError, match="hold the same photo"):
        job("bcp", {"BCP.UNLABELLED_DIR": drawn / "spots/images"}).train()


def test_nan_loss_names_the_term_and_the_photos(finished, start, tmp_path):
    run = finished("yolact").but(folder=tmp_path / "run")
    code, (line,) = start(run.arguments(), "poison", 3, 0)()
    assert code == 1 and "Step 3" in line and "loss_mask" in line and "train_000" in line
    assert run.checkpoint("last")["iteration"] == 1


def test_nan_gradient_of_a_finite_loss_is_never_saved(job, monkeypatch):
    run_step = Trainer.run_step

    def spoil(trainer):
        if trainer.iter == 3:
            next(trainer.model.parameters()).register_hook(lambda gradient: gradient * torch.nan)
        run_step(trainer)

    monkeypatch.setattr(Trainer, "run_step", spoil)
    run = job("bcp", {"SOLVER.MAX_ITER": 4})
    with pytest.raises(InputError, match="no finite value"):
        run.train()
    assert run.checkpoint("last")["iteration"] == 1


def test_eval_only_repeats_the_figures_and_changes_nothing(finished, tmp_path):
    run = finished("yolact").copy(tmp_path / "run")
    assert run.evaluate() == run.card["metrics"]
    assert run.files() == finished("yolact").files()


@pytest.mark.parametrize("other", ["weights", "setting"])
def test_eval_only_keeps_other_models_figures_out_of_the_run(other, finished, tmp_path):
    run = finished("bcp").copy(tmp_path / "run")
    changes = {
        "weights": {"MODEL.WEIGHTS": run.folder / "model_final.pth"},
        "setting": {"MODEL.PIXEL_MEAN": [0, 0, 0]},
    }
    run.but(changes[other] | {"DATASETS.TEST": "spots_test,spots_val"}).evaluate()
    assert run.files() == finished("bcp").files()
    assert len(list(run.folder.glob("inference/model_*/*.json"))) == 2


def test_eval_only_records_as_test_sets_only_unseen_photos(finished, edit, tmp_path):
    run = finished("bcp").copy(tmp_path / "run")
    for source, name in (("train", "seen"), ("val", "tuned"), ("test", "fresh")):
        edit(f"spots/{source}.json", lambda coco: None, into=f"spots/{name}.json")
    for name in ("spots_seen", "spots_tuned"):
        with pytest.raises(InputError, match="cannot test this model"):
            run.but({"DATASETS.TEST": name}).evaluate()
    run.but({"DATASETS.TEST": "spots_train,spots_fresh"}).evaluate()
    assert run.card["test_sets"] == ["spots_test", "spots_fresh"] and "spots_train" in run.card["metrics"]


def test_eval_only_does_without_the_training_data(finished, edit, tmp_path):
    run = finished("bcp").copy(tmp_path / "run")
    for split in ("train", "val"):
        (edit.root / f"spots/{split}.json").unlink()
    assert run.evaluate() == finished("bcp").card["metrics"]


def test_eval_only_without_a_model_leaves_no_folder(job):
    run = job("bcp")
    with pytest.raises(InputError, match=r"model_best\.pth cannot be read"):
        run.evaluate()
    assert not run.folder.exists()
