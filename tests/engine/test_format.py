"""Run folders are a released format. A change that fails here needs a new version and a migration."""

import json

import pytest

from skinseg_d2 import Predictor
from skinseg_d2.utils.errors import InputError

EVERY_CHECKPOINT = {"model", "iteration", "card", "record"}


def test_files(finished):
    folder = finished("bcp").folder
    names = {path.name for path in folder.glob("[!.]*") if "tfevents" not in path.name}
    checkpoints = {"model_best.pth", "model_final.pth", "model_last.pth"}
    assert names == checkpoints | {
        "config.yaml",
        "run.json",
        "log.txt",
        "metrics.json",
        "inference",
        "record.json",
    }
    report = json.loads((folder / "inference/spots_test.json").read_text())
    assert set(report) >= {"class_names", "thresholds", "figures", "photos"}


def test_card(finished):
    card = finished("bcp").card
    thresholds, metrics = card.pop("thresholds"), card.pop("metrics")
    assert set(card.pop("familiarity")) == {"limit", "usual_faults"}
    assert card == {
        "format_version": 2,
        "name": "bcp_paper",
        "architecture": "SkinSegmentor",
        "class_names": ["acne"],
        "framing": {"window": 64, "long_side": 0, "tile_height": 64, "tile_width": 64}
        | {"max_stretch": 1.6, "look_again": True, "source_side": 0},
        "trained_on": ["spots_train", "spots_val"],
        "test_sets": ["spots_test"],
    }
    assert set(thresholds) == {"score", "pixel", "min_area"}
    assert set(metrics["spots_test"]) == {"pixels", "lesions", "review"}


def test_checkpoints(finished):
    run = finished("bcp")
    best, final, last = map(run.checkpoint, ("best", "final", "last"))
    assert set(final) == EVERY_CHECKPOINT
    assert set(best) == EVERY_CHECKPOINT | {"val_score", "calibrated", "statistics"}
    assert set(last) == EVERY_CHECKPOINT | {"optimizer", "trainer"}
    assert set(best["card"]) == set(run.card) and best["card"]["thresholds"] == run.card["thresholds"]
    assert last["iteration"] == last["trainer"]["iteration"] == 5
    hooks = last["trainer"]["hooks"]
    assert set(hooks) == {"LRScheduler", "BCPHook"} and set(hooks["BCPHook"]) == {"stage", "teacher"}
    assert hooks["BCPHook"]["stage"] == 2 and set(hooks["BCPHook"]["teacher"]) == set(last["model"])


@pytest.mark.parametrize(
    ("model", "parts"),
    [("bcp", {"backbone", "decoder"}), ("yolact", {"backbone", "protonet", "head", "semantic_class_layer"})],
)
def test_weight_names(model, parts, finished):
    assert {name.partition(".")[0] for name in finished(model).checkpoint("best")["model"]} == parts


def test_newer_format_is_refused(finished, tmp_path):
    run = finished("bcp").copy(tmp_path / "run")
    (run.folder / "run.json").write_text(json.dumps(run.card | {"format_version": 3}))
    with pytest.raises(InputError, match="Upgrade"):
        Predictor(run.folder)
