"""What released versions stored must open whole. `release.py` wrote format 1 at d836dc1 and 2 at 8b7256f."""

import json
import runpy
import tarfile
from pathlib import Path

import numpy as np
import pytest
import torch

from skinseg_d2 import Predictor
from skinseg_d2.cli import main

HERE = Path(__file__).parent

pytestmark = pytest.mark.parametrize("name", ["yolact", "bcp"])


@pytest.fixture(params=sorted(HERE.glob("format_*.tar.xz")), ids=lambda path: path.name.partition(".")[0])
def run(request, name, tmp_path, monkeypatch):
    with tarfile.open(request.param) as tar:
        tar.extractall(tmp_path, filter="data")
    runpy.run_path(str(HERE / "release.py"))["draw_discs"](tmp_path / "discs")
    monkeypatch.setenv("DETECTRON2_DATASETS", str(tmp_path))
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / ".cache"))
    return tmp_path / name


@pytest.mark.parametrize("model", [".", "model.onnx"])
def test_the_label_maps_are_the_same(run, model, monkeypatch):
    monkeypatch.setattr(torch.cpu, "_is_avx512_bf16_supported", lambda: False)  # They were made in float32.
    found = list(map(Predictor(run / model, "cpu"), sorted(run.parent.glob("discs/images/test_*"))))
    expected = np.load(run / "expected.npz")
    assert set(np.unique(expected["labels"])) == {0, 1, 2}
    # Another CPU may round a pixel at the threshold the other way.
    assert np.mean([one.labels for one in found] != expected["labels"]) < 0.001
    assert [len(one.lesions) for one in found] == expected["counts"].tolist()


def test_it_scores_as_it_did(run):
    def dice():
        return json.loads((run / "run.json").read_text())["metrics"]["discs_test"]["pixels"]["dice/disc"]

    before = dice()
    (run / "inference/discs_test.json").unlink()
    assert main(["train", "--config-file", str(run / "config.yaml"), "--eval-only"]) == 0
    assert (run / "inference/discs_test.json").exists() and dice() == pytest.approx(before, abs=0.002)


def test_it_resumes(run):
    before = torch.load(run / "model_last.pth")
    steps = str(before["iteration"] + 3)
    assert (
        main(["train", "--config-file", str(run / "config.yaml"), "--resume", "SOLVER.MAX_ITER", steps]) == 0
    )
    after = torch.load(run / "model_last.pth")
    assert after["iteration"] == before["iteration"] + 2
    # Two steps move the weights a little; a new start, or a lost teacher, would move them far.
    pairs = [(before["model"], after["model"])]
    if "BCPHook" in before["trainer"]["hooks"]:
        pairs.append([saved["trainer"]["hooks"]["BCPHook"]["teacher"] for saved in (before, after)])
    for pair in pairs:
        old, new = (torch.cat([v.flatten() for k, v in w.items() if k.endswith("weight")]) for w in pair)
        assert 0 < (new - old).norm() / old.norm() < 0.02
