"""Each suite that runs a model is run once, tiny. Its figures mean nothing at this size."""

import math
import runpy
import tarfile
from pathlib import Path

import pytest

from skinseg_d2.bench import bcp, commands, dcn, training, yolact
from skinseg_d2.bench.measure import ProcessCost
from skinseg_d2.cli import main

SMALL_YOLACT = ("MODEL.TIMM.NAME", "test_resnet", "INPUT.SIZE", 96, "MODEL.YOLACT.WIDTH", 8)
SUITES = {
    "dcn": lambda: dcn.measure(channels=8, side=6),
    "bcp": lambda: bcp.measure(4, 32, ("MODEL.SEMANTIC.UNET_WIDTH", 2, "SOLVER.IMS_PER_BATCH", 2)),
    "training": lambda: training.measure(1, 1, SMALL_YOLACT),
    "yolact": lambda: yolact.measure(None, (*SMALL_YOLACT, "MODEL.YOLACT.PROTO_WIDTHS", (8, 8))),
}


@pytest.mark.parametrize("name", SUITES)
def test_suite_gives_finite_figures(name):
    found = SUITES[name]()
    assert len(found) >= 2 and all(0 < one.value < math.inf for one in found)


def test_the_commands_suite_runs_each_command(tmp_path, monkeypatch):
    formats = Path(__file__).parents[1] / "formats"
    with tarfile.open(formats / "format_1.tar.xz") as tar:
        tar.extractall(tmp_path, filter="data")
    runpy.run_path(str(formats / "release.py"))["draw_discs"](tmp_path / "discs")
    monkeypatch.setenv("DETECTRON2_DATASETS", str(tmp_path))

    def in_this_process(command):
        assert "--help" in command or main(list(map(str, command[3:]))) == 0
        return ProcessCost(1, 1)

    monkeypatch.setattr(commands, "run_process", in_this_process)
    assert len(commands.measure(tmp_path / "yolact", many=4)) == 9
