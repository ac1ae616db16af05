"""A training step of the lite YOLACT++ on 12-megapixel photos, against the same pictures small."""

import time
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

import cv2
import numpy as np
from PIL import Image

from ..data.loader import build_batches
from ..labels.dataset import LabelledPhoto
from ..photo.masks import BoxMask
from ..photo.read import read_photo
from ..photo.rle import decode_rle, encode_rle
from ..runs.hardware import Hardware
from ..utils.timing import time_in_turn
from .measure import Measurement
from .workload import config_for, describe, draw_dataset, training_step

CONFIG = "psoriasis/yolactpp_lite.yaml"
PHOTOS, SMALL, LARGE = 8, (480, 640), (3000, 4000)


def measure() -> list[Measurement]:
    hardware = Hardware.choose()
    with TemporaryDirectory() as scratch:
        small = draw_dataset(Path(scratch), "psoriasis", PHOTOS, SMALL)
        large = replace(small, photos=[_enlarge(photo) for photo in small.photos])
        steps = {
            name: training_step(config_for(CONFIG, data), data.photos)
            for name, data in (("small", small), ("large", large))
        }
        start = time.perf_counter()
        build_batches(config_for(CONFIG, large), large.photos)
        caching = (time.perf_counter() - start) / PHOTOS
        seconds = time_in_turn(steps, repeats=21, warmups=3)
    times = f"{seconds['large'] * 1e3:.0f} and {seconds['small'] * 1e3:.0f} ms ({describe(hardware)})"
    name = f"step on 12 MP photos, over {SMALL[1]}×{SMALL[0]}"
    return [
        Measurement(name, seconds["large"] / seconds["small"], "×", times),
        Measurement("shrinking a 12 MP photo", caching * 1e3, "ms", "once, before the first step"),
    ]


def _enlarge(photo: LabelledPhoto) -> LabelledPhoto:
    path = photo.path.with_stem(f"large_{photo.path.stem}")
    Image.fromarray(cv2.resize(read_photo(photo.path).pixels, LARGE[::-1])).save(path, quality=92)
    annotations = []
    for name, rle in photo.annotations:
        mask = cv2.resize(decode_rle(rle).full(photo.size).astype(np.uint8), LARGE[::-1])
        annotations.append((name, encode_rle(BoxMask.tight(mask > 0), LARGE)))
    return replace(photo, path=path, size=LARGE, annotations=annotations)
