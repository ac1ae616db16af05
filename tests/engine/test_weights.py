"""Starting from other weights: fine-tuning, the zoo, strangers' files and no network."""

import os
import pickle
import subprocess
import sys

import pytest
import timm
import torch
from detectron2.utils.file_io import PathManager
from safetensors.torch import save_file

from skinseg_d2 import Predictor
from skinseg_d2.config_loader import load_config
from skinseg_d2.runs.build import build_model
from skinseg_d2.runs.checkpoint import ZOO_STEM, read_checkpoint, transfer_weights
from skinseg_d2.utils.errors import InputError

SPOTS = {f"DATASETS.{split.upper()}": f"spots_{split}" for split in ("train", "val", "test")}


def unchanged(run, source):
    """The trained tensors of `run`, which learnt at rate 0: those that are `source`'s, and the others."""
    ours, theirs = run.checkpoint("final")["model"], source.checkpoint("best")["model"]
    names = {name for name in ours if name.endswith("weight") and ours[name].dim() > 1}
    same = {name for name in names if ours[name].equal(theirs[name])}
    return same, names - same


@pytest.mark.parametrize("other_classes", [False, True])
def test_fine_tuning_renews_class_layers_only_for_other_classes(other_classes, finished, job):
    source = finished("yolact")
    run = job("yolact", {"MODEL.WEIGHTS": source.folder / "model_best.pth", "SOLVER.BASE_LR": 0})
    run.but(SPOTS if other_classes else {}).train()
    layers = ["head.class_layer", "semantic_class_layer"] if other_classes else []
    assert unchanged(run, source)[1] == {f"{layer}.weight" for layer in layers}
    assert not any(run.checkpoint("final")["model"][f"{layer}.weight"].any() for layer in layers)
    assert (f"model_best.pth: {', '.join(layers)}\n" in run.log) == other_classes


def test_encoder_only(finished, job):
    source = finished("yolact")
    weights = {"MODEL.WEIGHTS": source.folder / "model_best.pth", "MODEL.ENCODER_ONLY": True}
    run = job("yolact", weights | {"SOLVER.BASE_LR": 0, "MODEL.YOLACT.WIDTH": 16})
    run.train()
    same, fresh = unchanged(run, source)
    assert same and all("bottom_up" in name for name in same)
    assert fresh and not any("bottom_up" in name for name in fresh)


def test_encoder_goes_from_the_semantic_model_to_yolact_and_back(job, tmp_path):
    semantic = job("acne/bcp_lite.yaml", {"MODEL.TIMM.NAME": "test_resnet"})
    semantic.train()
    for source, config in (
        (semantic, "yolact"),
        (job("yolact").but(folder=tmp_path / "yolact"), semantic.config),
    ):
        given = {"MODEL.WEIGHTS": source.folder / "model_best.pth", "MODEL.ENCODER_ONLY": True}
        run = job(
            config, given | {"MODEL.TIMM.NAME": "test_resnet", "SOLVER.BASE_LR": 0, "DATASETS.TEST": ()}
        )
        run = run.but(folder=tmp_path / ("yolact" if config == "yolact" else "back"))
        run.train()
        trained = [
            next(
                value for name, value in one.checkpoint("best")["model"].items() if "layer3.0.conv1.w" in name
            )
            for one in (run, semantic)
        ]
        assert trained[0].equal(trained[1])


@pytest.mark.parametrize(("source", "change"), [("bcp", {}), ("yolact", {"MODEL.YOLACT.WIDTH": 16})])
def test_weights_that_do_not_fit_stop_the_run(source, change, finished, job):
    run = job("yolact", change | {"MODEL.WEIGHTS": finished(source).folder / "model_best.pth"})
    with pytest.raises(InputError, match="does not fit this model"):
        run.train()
    assert not run.files()


class MakesFolder:
    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return os.mkdir, (str(self.path),)


@pytest.mark.parametrize("name", ["model_best.pth", "model_last.pth", "weights.pkl", "config.yaml"])
def test_strangers_file_runs_no_code(name, finished, tmp_path):
    run, mark = finished("bcp").copy(tmp_path / "run"), tmp_path / "mark"
    file = run.folder / name
    if name == "config.yaml":
        file.write_text(f"SEED: !!python/object/apply:os.mkdir ['{mark}']")
    elif name == "weights.pkl":
        file.write_bytes(pickle.dumps(MakesFolder(mark)))
    else:
        torch.save({"model": {}, "card": MakesFolder(mark)}, file)
    with pytest.raises(InputError, match=name):
        if name == "weights.pkl":
            run.but({"MODEL.WEIGHTS": file}, tmp_path / "tuned").train()
        elif name == "model_last.pth":
            run.train(resume=True)
        else:
            Predictor(run.folder)
    assert not mark.exists()


@pytest.mark.parametrize("content", [b"", b"<html>Not found</html>", [1], {"state_dict": {}}, {"model": 3}])
def test_file_that_is_no_checkpoint(content, tmp_path):
    file = tmp_path / "weights.pth"
    file.write_bytes(content) if isinstance(content, bytes) else torch.save(content, file)
    with pytest.raises(InputError, match=r"weights\.pth"):
        read_checkpoint(file)


def test_zoo_pickle_loads_for_rgb_photos_and_our_classes(job, tmp_path, monkeypatch):
    config = "psoriasis/mask_rcnn_r50_paper.yaml"

    def model_of(classes):
        narrow = ["MODEL.RESNETS.RES2_OUT_CHANNELS", 8, "MODEL.RESNETS.WIDTH_PER_GROUP", 2]
        options = [*job(config).options, *narrow, "MODEL.CLASS_NAMES", classes]
        return build_model(load_config(config, options), pretrained=False)

    zoo = model_of(tuple("abcde")).state_dict()
    stored = {"model": {name: t.numpy() for name, t in zoo.items()}, "__author__": "Detectron2 Model Zoo"}
    (tmp_path / "zoo.pkl").write_bytes(pickle.dumps(stored))
    monkeypatch.setattr(PathManager, "get_local_path", lambda address: str(tmp_path / "zoo.pkl"))
    model = model_of(("psoriasis",))
    cfg = load_config(config, ["MODEL.CLASS_NAMES", ("psoriasis",)])
    transfer_weights(model, read_checkpoint(cfg.MODEL.WEIGHTS), cfg)
    loaded = model.state_dict()
    assert loaded.pop(ZOO_STEM).equal(zoo[ZOO_STEM].flip(1))
    assert all(loaded[name].equal(zoo[name]) for name in loaded if "predictor" not in name)

    # A .pth file does not say which order of colours it was trained on.
    cfg.MODEL.WEIGHTS = str(tmp_path / "mine.pth")
    with pytest.raises(InputError, match="WEIGHTS_FORMAT"):
        transfer_weights(model, {"model": zoo}, cfg)
    for cfg.MODEL.WEIGHTS_FORMAT, stem in (("RGB", zoo[ZOO_STEM]), ("BGR", zoo[ZOO_STEM].flip(1))):
        transfer_weights(model, {"model": zoo}, cfg)
        assert model.state_dict()[ZOO_STEM].equal(stem)


def test_offline_encoder_gets_one_line(job, tmp_path):
    run = job("yolact", {"MODEL.TIMM.PRETRAINED": True})
    offline = {"HF_HUB_OFFLINE": "1", "HF_HUB_CACHE": str(tmp_path / "empty")}
    command = [sys.executable, "-W", "ignore", "-m", "skinseg_d2", *run.arguments()]
    done = subprocess.run(command, env=os.environ | offline, capture_output=True, text=True)
    (line,) = done.stderr.splitlines()
    assert done.returncode == 1 and "MODEL.TIMM.FILE" in line


def test_local_encoder_file_is_used_and_not_needed_later(job, tmp_path):
    file, weights = tmp_path / "model.safetensors", timm.create_model("test_resnet").state_dict()
    save_file(weights, file)
    run = job("yolact", {"MODEL.TIMM.PRETRAINED": True, "MODEL.TIMM.FILE": file, "SOLVER.BASE_LR": 0})
    run.train()
    file.unlink()
    stem = run.checkpoint("final")["model"]["backbone.bottom_up.body.conv1.0.weight"]
    assert stem.equal(weights["conv1.0.weight"])
    assert Predictor(run.folder).card.name == "yolactpp_lite"
