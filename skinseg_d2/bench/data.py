"""This measures whether `skinseg data` grows linearly in time, and stays small in memory."""

import json
import sys
import tempfile
from pathlib import Path

import cv2
import numpy as np

from ..labels.shapes import circle_points
from .measure import Measurement, ProcessCost, run_process

PHOTO_COUNTS = (200, 2000)
LESIONS = 50
HEIGHT, WIDTH = 960, 1280


def measure(counts: tuple[int, int] = PHOTO_COUNTS) -> list[Measurement]:
    small, large = counts
    costs = {}
    for photos in set(counts):
        with tempfile.TemporaryDirectory() as folder:
            costs[photos] = _run_commands(Path(folder), photos)
    measurements = []
    for name, cost in costs[large].items():
        for photos in counts:
            detail = f"{WIDTH}×{HEIGHT} JPEG, {photos * LESIONS:,} annotations"
            measurements.append(
                Measurement(f"{name}, {photos} photos", costs[photos][name].seconds, "s", detail)
            )
        growth = cost.seconds / costs[small][name].seconds
        measurements.append(
            Measurement(f"{name}, growth in time", growth, "×", f"linear is {large // small}×")
        )
        measurements.append(Measurement(f"{name}, peak memory", cost.peak_mb, "MB", f"{large} photos"))
    return measurements


def _run_commands(folder: Path, photos: int) -> dict[str, ProcessCost]:
    source, dataset = folder / "labelme", folder / "dataset"
    _write_labelme(source, range(photos))
    _write_labelme(folder / "more", range(photos, photos + -(-photos // 10)))
    commands: dict[str, list[str | Path]] = {
        "convert": ["labelme", source, "--out", dataset],
        "check": [dataset, "--sheet", folder / "sheet.jpg"],
        "split": [dataset, "--out", folder / "split"],
        "merge": [folder / "split", folder / "more", "--out", folder / "merged"],
        "tile": [dataset, "--out", folder / "tiles"],
    }
    # Each command gets an empty cache, as on a first run, and the user's own stays as it is.
    return {
        name: run_process(
            [
                "env",
                f"XDG_CACHE_HOME={folder / 'caches' / name}",
                sys.executable,
                "-m",
                "skinseg_d2",
                "data",
                name,
                *words,
            ]
        )
        for name, words in commands.items()
    }


def _write_labelme(folder: Path, numbers: range) -> None:
    """The pictures are blotchy, no two alike, each with round 32-point polygons."""
    folder.mkdir()
    rng = np.random.default_rng(numbers.start)
    for number in numbers:
        blotches = rng.integers(100, 220, (24, 32, 3), np.uint8)
        cv2.imwrite(str(folder / f"{number}.jpg"), cv2.resize(blotches, (WIDTH, HEIGHT)))
        circles = rng.uniform((0, 0, 5), (WIDTH, HEIGHT, 40), (LESIONS, 3))
        outlines = np.array([circle_points(*circle) for circle in circles]).reshape(LESIONS, -1, 2).round(1)
        document = {
            "imagePath": f"{number}.jpg",
            "imageHeight": HEIGHT,
            "imageWidth": WIDTH,
            "shapes": [{"label": "acne", "shape_type": "polygon", "points": p} for p in outlines.tolist()],
        }
        (folder / f"{number}.json").write_text(json.dumps(document))
