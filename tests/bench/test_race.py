import pytest

from benchmarks import race
from benchmarks.task import Task
from skinseg_d2 import Predictor
from skinseg_d2.export.checks import true_dice
from skinseg_d2.labels.synthetic import write_synthetic_dataset

CONFIG = """
_BASE_: acne/bcp_paper.yaml
MODEL.SEMANTIC.UNET_WIDTH: 4
INPUT.SIZE: 64
SOLVER.IMS_PER_BATCH: 2
"""


def test_a_contender_is_trained_once_and_scored_as_the_package_scores(tmp_path, monkeypatch):
    monkeypatch.setenv("DETECTRON2_DATASETS", str(tmp_path))
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / ".cache"))
    monkeypatch.setattr(race, "ROUNDS", 1)
    write_synthetic_dataset(tmp_path / "spots", "acne", {"train": 4, "val": 2, "test": 2}, (64, 64))
    (tmp_path / "tiny.yaml").write_text(CONFIG)
    task, name, folder = (
        Task("spots", str(tmp_path / "tiny.yaml"), 1, 1),
        "skinseg_half_time",
        tmp_path / "run",
    )
    assert race.train(name, task, folder) == race.train(name, task, folder)

    (row,) = race.race_on_photos(task, {name: folder})
    predictor = Predictor(folder, "cpu")
    assert (row["model"], row["form"]) == (name, "PyTorch")
    photos = task.photos("test")
    maps = [predictor(photo.path).labels for photo in photos]
    assert row["Dice"] == pytest.approx(true_dice(photos, task.class_names, maps))
