import json
import runpy
import tarfile
from contextlib import nullcontext
from pathlib import Path

import pytest

from benchmarks import race
from benchmarks.task import Task

FORMATS = Path(__file__).parents[1] / "formats"
CONFIG = """
_BASE_: acne/bcp_paper.yaml
MODEL.SEMANTIC.UNET_WIDTH: 4
INPUT.SIZE: 64
SOLVER.IMS_PER_BATCH: 2
"""


@pytest.fixture
def task(tmp_path, monkeypatch):
    monkeypatch.setenv("DETECTRON2_DATASETS", str(tmp_path))
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / ".cache"))
    runpy.run_path(str(FORMATS / "release.py"))["draw_discs"](tmp_path / "discs")
    (tmp_path / "tiny.yaml").write_text(CONFIG)
    return Task("discs", str(tmp_path / "tiny.yaml"), 1, 1)


def test_a_contender_is_trained_once(task, tmp_path):
    race.train("skinseg_half_time", task, tmp_path / "run")
    written = (tmp_path / "run/model_best.pth").stat().st_mtime_ns
    race.train("skinseg_half_time", task, tmp_path / "run")
    assert (tmp_path / "run/model_best.pth").stat().st_mtime_ns == written


def test_each_form_of_a_model_has_the_dice_that_its_evaluator_recorded(task, tmp_path, monkeypatch):
    monkeypatch.setattr(race, "ROUNDS", 1)
    monkeypatch.setattr(race, "TURN_SECONDS", 0)
    monkeypatch.setattr(race, "in_own_process", lambda make, *arguments: nullcontext(make(*arguments)))
    with tarfile.open(FORMATS / "format_1.tar.xz") as archive:
        archive.extractall(tmp_path, filter="data")
    recorded = json.loads((tmp_path / "bcp/run.json").read_text())["metrics"]["discs_test"]["pixels"]
    assert 0.5 < recorded["dice/disc"] < 0.99

    before = {file: file.stat().st_mtime_ns for file in (tmp_path / "bcp").iterdir()}
    race.adopt(tmp_path / "bcp", task, tmp_path / "copy")
    dice = {row["form"]: row["Dice"] for row in race.race_on_photos(task, {"mine": tmp_path / "copy"})}
    expected = dict.fromkeys(["PyTorch", "ONNX"], recorded["dice/disc"])
    assert dice.keys() - {"ONNX int8"} == expected.keys()  # int8 races only if it passes its own check.
    assert {form: dice[form] for form in expected} == pytest.approx(expected, abs=0.005)
    assert {file: file.stat().st_mtime_ns for file in (tmp_path / "bcp").iterdir()} == before

    monkeypatch.setattr(race, "FOLDER_PHOTOS", 1)
    rows = race.race_on_folder(task, {"mine": tmp_path / "copy"})
    assert [row["form"] for row in rows] == list(dice)
