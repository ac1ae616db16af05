"""`predict` is timed against `Predictor` alone, and its peak memory is measured on 12-megapixel JPEGs."""

import sys
from collections.abc import Callable
from pathlib import Path
from tempfile import TemporaryDirectory

import cv2
import numpy as np
from PIL import Image

from ..inference.predictor import Predictor
from ..labels.synthetic import write_synthetic_dataset
from ..photo.masks import BoxMask
from ..photo.read import Photo, read_photo
from ..report.predict import predict_photos
from ..structures.findings import Size
from ..structures.segmentation import Region, Segmentation
from ..utils.timing import time_in_turn
from .measure import Measurement, run_process

SIZE, SMALL_SIZE = (3000, 4000), (480, 640)
DISTINCT = 4
ROWS, COLUMNS = 15, 20


class CrowdedPredictor(Predictor):
    """The network runs, but a grid of lesions is reported: no picture makes every model find 300."""

    def segment(self, photo: Photo) -> Segmentation:
        super().segment(photo)
        height, width = photo.size[0] // ROWS, photo.size[1] // COLUMNS
        disc = cv2.circle(np.zeros((height, width), np.uint8), (width // 2, height // 2), height // 3, 1, -1)
        lesions = [
            Region(0, BoxMask.tight(disc.view(bool), x * width, y * height))
            for y, x in np.ndindex(ROWS, COLUMNS)
        ]
        return Segmentation.of_regions(lesions, photo.size, self.card.class_names)


def measure(
    model: Path, timed: int = 12, few: int = 20, many: int = 200, size: Size = SIZE
) -> list[Measurement]:
    with TemporaryDirectory() as scratch:
        photos, out = _write_photos(Path(scratch), many, size), Path(scratch, "out")
        write_synthetic_dataset(Path(scratch, "small"), "psoriasis", {"bench": timed}, SMALL_SIZE)
        predictor = Predictor(model)
        speeds = [
            _speed("640×480", predictor, sorted(Path(scratch, "small/images").iterdir()), out),
            _speed(f"{size[1]}×{size[0]}", predictor, photos[:timed], out),
        ]
        crowded = run_process([sys.executable, "-m", __name__, model, out, *photos[:timed]]).peak_mb
        command = [sys.executable, "-m", "skinseg_d2", "predict", "--afresh", "--out", str(out), str(model)]
        low, high = (run_process([*command, *photos[:count]]).peak_mb for count in (few, many))
    return [
        *speeds,
        Measurement(f"peak memory, {ROWS * COLUMNS} lesions a photo", crowded, "MB", "whole process"),
        Measurement(
            f"peak memory, {many} photos over {few}", high / low, "×", f"{high:.0f} and {low:.0f} MB"
        ),
    ]


def _speed(name: str, predictor: Predictor, photos: list[Path], out: Path) -> Measurement:
    work: dict[str, Callable[[], object]] = {
        "predict": lambda: predict_photos(predictor, photos, out, afresh=True),
        "alone": lambda: [predictor(photo).lesion_share for photo in photos],
    }
    seconds = time_in_turn(work, repeats=3)
    ours, alone = (1000 * seconds[way] / len(photos) for way in work)
    detail = f"{ours:.0f} and {alone:.0f} ms a photo in a batch of {len(photos)}, model loaded"
    return Measurement(f"{name} JPEGs to all outputs, over Predictor alone", ours / alone, "×", detail)


def save_as_phone_photo(pixels: np.ndarray, path: Path, size: Size = SIZE) -> None:
    """The photo is enlarged, with the grain that gives a JPEG a phone's file size and decoding time."""
    grain = np.random.default_rng(0).integers(0, 12, (*size, 3), np.uint8)
    enlarged = cv2.resize(pixels, size[::-1], interpolation=cv2.INTER_CUBIC)
    Image.fromarray(cv2.add(enlarged, grain)).save(path, quality=92)


def _write_photos(folder: Path, many: int, size: Size) -> list[Path]:
    write_synthetic_dataset(folder, "psoriasis", {"bench": DISTINCT}, (size[0] // 4, size[1] // 4))
    photos = [folder / f"{number:03d}.jpg" for number in range(many)]
    for drawn, path in zip(sorted((folder / "images").iterdir()), photos, strict=False):
        save_as_phone_photo(read_photo(drawn).pixels, path, size)
    for number in range(DISTINCT, many):
        photos[number].hardlink_to(photos[number % DISTINCT])
    return photos


if __name__ == "__main__":
    run_folder, results, *inputs = map(Path, sys.argv[1:])
    for done in predict_photos(CrowdedPredictor(run_folder), inputs, results, afresh=True):
        if done.figures.get("lesion_count") != ROWS * COLUMNS:
            sys.exit(f"Expected {ROWS * COLUMNS} lesions, got {done}")
