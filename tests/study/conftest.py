import csv
import runpy
import tarfile
from pathlib import Path

import pytest

FORMATS = Path(__file__).parents[1] / "formats"


@pytest.fixture(scope="session")
def cells():
    """Reads a comparison's CSV: (value, low, high) by table, figure, arm and, where there is one, subset."""

    def read(out, section=None):
        with (out / "comparison.csv").open(encoding="utf-8-sig") as file:
            return {
                tuple(filter(None, (row["table"], row["row"], row["arm"], row["subset"]))): [
                    float(row[key] or "nan") for key in ("value", "low", "high")
                ]
                for row in csv.DictReader(file)
                if section in (None, row["section"])
            }

    return read


@pytest.fixture
def released(tmp_path, monkeypatch):
    """The folder of the runs `yolact` and `bcp` of format 1, and of their dataset `discs`."""
    with tarfile.open(FORMATS / "format_1.tar.xz") as archive:
        archive.extractall(tmp_path, filter="data")
    runpy.run_path(str(FORMATS / "release.py"))["draw_discs"](tmp_path / "discs")
    monkeypatch.setenv("DETECTRON2_DATASETS", str(tmp_path))
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / ".cache"))
    monkeypatch.chdir(tmp_path)
    return tmp_path
