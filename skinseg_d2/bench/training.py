"""A training step of the lite YOLACT++ is timed on 12-megapixel photos, against the same pictures small."""

import time
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import cv2
import numpy as np
from PIL import Image

from ..data.loader import samples_for
from ..labels.dataset import LabelledPhoto
from ..photo.masks import BoxMask
from ..photo.read import read_photo
from ..photo.rle import decode_rle, encode_rle
from ..utils.memory import reuse_freed_memory
from ..utils.timing import time_in_turn
from .measure import Measurement
from .workload import Stepper, config_to_train, describe, draw_dataset

CONFIG = "psoriasis/yolactpp_lite.yaml"
SMALL, LARGE = (480, 640), (3000, 4000)


def measure(photos: int = 8, repeats: int = 21, options: Sequence[Any] = ()) -> list[Measurement]:
    reuse_freed_memory()
    with TemporaryDirectory() as scratch:
        small = draw_dataset(Path(scratch), "psoriasis", photos, SMALL)
        large = replace(small, photos=[_enlarge(photo) for photo in small.photos])
        steps = {
            name: Stepper(config_to_train(CONFIG, data, Path(scratch), *options))
            for name, data in (("small", small), ("large", large))
        }
        start = time.perf_counter()
        samples_for(Stepper.build_mapper(steps["large"].cfg), large.photos)
        caching = (time.perf_counter() - start) / photos
        seconds, hardware = time_in_turn(steps, repeats, warmups=3), steps["small"].hardware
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
    return replace(photo, path=path, name=path.name, size=LARGE, annotations=annotations)
