"""12-megapixel JPEGs to all their outputs: time against decoding alone, and peak memory."""

import sys
from pathlib import Path
from statistics import fmean
from tempfile import TemporaryDirectory

import cv2
import numpy as np
from PIL import Image

from ..inference.predictor import Predictor
from ..labels.synthetic import write_synthetic_dataset
from ..photo.read import Photo, read_photo
from ..report.predict import predict_photos
from ..report.results import Result
from ..structures.findings import CERTAIN, Detection, Findings, SoftMask
from ..utils.timing import time_in_turn
from .measure import Measurement, run_process

SIZE = (3000, 4000)
DISTINCT, TIMED, FEW, MANY = 4, 12, 20, 200
ROWS, COLUMNS = 15, 20


class CrowdedPredictor(Predictor):
    """Runs the network, then reports a grid of lesions, since no picture makes every model find 300."""

    def find(self, photo: Photo) -> Findings:
        seen = super().find(photo)
        height, width = seen.size
        cell = np.array([width / COLUMNS, height / ROWS] * 2)
        disc = cv2.circle(np.zeros((32, 32), np.uint8), (16, 16), 12, CERTAIN, -1)
        boxes = [cell * (x, y, x + 1, y + 1) for y in range(ROWS) for x in range(COLUMNS)]
        detections = [Detection(0, 1.0, 1.0, box, SoftMask(disc, box)) for box in boxes]
        probabilities = None
        if seen.probabilities is not None:
            probabilities = np.zeros((len(seen.probabilities), 32 * ROWS, 32 * COLUMNS), np.uint8)
            probabilities[-1] = CERTAIN - np.tile(disc, (ROWS, COLUMNS))
            probabilities[0] = np.tile(disc, (ROWS, COLUMNS))
        return Findings(seen.size, None if seen.detections is None else detections, probabilities)


def measure(model: Path) -> list[Measurement]:
    with TemporaryDirectory() as scratch:
        photos, out = _write_photos(Path(scratch)), Path(scratch, "out")
        speed = _speed(Predictor(model), photos[:TIMED], out)
        crowded = run_process([sys.executable, "-m", __name__, model, out, *photos[:TIMED]]).peak_mb
        command: list[str | Path] = [sys.executable, "-m", "skinseg_d2", "predict", "--out", out, model]
        few, many = (run_process([*command, *photos[:count]]).peak_mb for count in (FEW, MANY))
    return [
        speed,
        Measurement(f"peak memory, {ROWS * COLUMNS} lesions a photo", crowded, "MB", "whole process"),
        Measurement(
            f"peak memory, {MANY} photos over {FEW}", many / few, "×", f"{many:.0f} and {few:.0f} MB"
        ),
    ]


def _speed(predictor: Predictor, photos: list[Path], out: Path) -> Measurement:
    counts: list[int] = []

    def decode() -> None:
        for path in photos:
            with Image.open(path) as image:
                image.load()

    def predict() -> None:
        outcomes = predict_photos(predictor, photos, out)
        counts.extend(outcome.lesion_count for outcome in outcomes if isinstance(outcome, Result))

    seconds = time_in_turn({"decode": decode, "predict": predict}, repeats=3)
    ours, plain = (1000 * seconds[name] / len(photos) for name in ("predict", "decode"))
    megabytes = fmean(path.stat().st_size for path in photos) / 1e6
    detail = (
        f"{ours:.0f} and {plain:.0f} ms a photo in a batch of {len(photos)}, model loaded; "
        f"{megabytes:.1f} MB and {fmean(counts):.0f} lesions each"
    )
    return Measurement("12 MP JPEG to all outputs, over Pillow's decode", ours / plain, "×", detail)


def save_as_phone_photo(pixels: np.ndarray, path: Path) -> None:
    """Enlarged, with the grain that gives a JPEG a phone's file size and decoding time."""
    grain = np.random.default_rng(0).integers(0, 12, (*SIZE, 3), np.uint8)
    enlarged = cv2.resize(pixels, SIZE[::-1], interpolation=cv2.INTER_CUBIC)
    Image.fromarray(cv2.add(enlarged, grain)).save(path, quality=92)


def _write_photos(folder: Path) -> list[Path]:
    write_synthetic_dataset(folder, "psoriasis", {"bench": DISTINCT}, (SIZE[0] // 4, SIZE[1] // 4))
    photos = [folder / f"{number:03d}.jpg" for number in range(MANY)]
    for drawn, path in zip(sorted((folder / "images").iterdir()), photos, strict=False):
        save_as_phone_photo(read_photo(drawn).pixels, path)
    for number in range(DISTINCT, MANY):
        photos[number].hardlink_to(photos[number % DISTINCT])
    return photos


if __name__ == "__main__":
    run_folder, results, *inputs = map(Path, sys.argv[1:])
    for done in predict_photos(CrowdedPredictor(run_folder), inputs, results):
        if not isinstance(done, Result) or done.lesion_count != ROWS * COLUMNS:
            sys.exit(f"Expected {ROWS * COLUMNS} lesions, got {done}")
