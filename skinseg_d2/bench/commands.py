"""Each command is timed as a whole process, its start included."""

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

SIZE = (480, 640)


def measure(model: Path, many: int = 1000) -> list[Measurement]:
    """Needs the run's datasets."""
    with TemporaryDirectory() as name:
        scratch = Path(name)
        run = RunFolder(shutil.copytree(model, scratch / "run"))  # `--eval-only` writes into it.
        photos, exported = _write_photos(run, scratch / "photos", many), scratch / "model.onnx"
        train: list[str | Path] = ["train", "--config-file", run.config_file]
        commands: dict[str, list[str | Path]] = {
            "--help": ["--help"],
            "train, one step": [*train, "SOLVER.MAX_ITER", "1", "OUTPUT_DIR", scratch / "new"],
            "train --eval-only": [*train, "--eval-only"],
            "compare, two runs": ["compare", run.path, scratch / "new", "--out", scratch / "comparison"],
            "export": ["export", run.path, "--out", exported],
        }
        for form, source in (("run folder", run.path), ("exported", exported)):
            commands[f"predict, {form}, one photo"] = [
                "predict",
                source,
                photos / "0.jpg",
                "--out",
                scratch / f"{form} 1",
            ]
            commands[f"predict, {form}, {many} photos"] = ["predict", source, photos, "--out", scratch / form]
        costs = {name: run_process([sys.executable, "-m", "skinseg_d2", *c]) for name, c in commands.items()}
    return [Measurement(name, cost.seconds, "s", f"{cost.peak_mb:.0f} MB") for name, cost in costs.items()]


def _write_photos(run: RunFolder, folder: Path, many: int) -> Path:
    folder.mkdir()
    sources = val_photos(run)
    for number, source in enumerate(sources):
        Image.fromarray(cv2.resize(read_photo(source).pixels, SIZE[::-1])).save(folder / f"{number}.jpg")
    for number in range(len(sources), many):
        shutil.copy(folder / f"{number % len(sources)}.jpg", folder / f"{number}.jpg")
    return folder
