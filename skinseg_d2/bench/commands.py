"""Each command as a whole process, its start included."""

import shutil
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import cv2
from PIL import Image

from ..export.checks import val_photos
from ..photo.read import read_photo
from ..runs.folder import RunFolder
from .measure import Measurement, run_process

MANY, SIZE = 1000, (480, 640)


def measure(model: Path) -> list[Measurement]:
    """Needs the run's datasets."""
    with TemporaryDirectory() as name:
        scratch = Path(name)
        run = RunFolder(shutil.copytree(model, scratch / "run"))  # `--eval-only` writes into it.
        photos, exported = _write_photos(run, scratch / "photos"), scratch / "model.onnx"
        train: list[str | Path] = ["train", "--config-file", run.config_file]
        predict: list[str | Path] = ["predict", "--out", scratch / "results"]
        commands: dict[str, list[str | Path]] = {
            "--help": ["--help"],
            "train, one step": [*train, "SOLVER.MAX_ITER", "1", "OUTPUT_DIR", scratch / "new"],
            "train --eval-only": [*train, "--eval-only"],
            "compare, two runs": ["compare", run.path, scratch / "new", "--out", scratch / "comparison"],
            "export": ["export", run.path, "--out", exported],
        }
        for form, source in (("run folder", run.path), ("exported", exported)):
            commands[f"predict, {form}, one photo"] = [*predict, source, photos / "0.jpg"]
            commands[f"predict, {form}, {MANY} photos"] = [*predict, source, photos]
        costs = {name: run_process([sys.executable, "-m", "skinseg_d2", *c]) for name, c in commands.items()}
    return [Measurement(name, cost.seconds, "s", f"{cost.peak_mb:.0f} MB") for name, cost in costs.items()]


def _write_photos(run: RunFolder, folder: Path) -> Path:
    folder.mkdir()
    sources = val_photos(run)
    for number, source in enumerate(sources):
        Image.fromarray(cv2.resize(read_photo(source).pixels, SIZE[::-1])).save(folder / f"{number}.jpg")
    for number in range(len(sources), MANY):
        (folder / f"{number}.jpg").hardlink_to(folder / f"{number % len(sources)}.jpg")
    return folder
