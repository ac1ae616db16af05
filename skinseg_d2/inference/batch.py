"""Running many photos through a model, a few at a time."""

import os
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path
from typing import TypeVar

import cv2
from tqdm import tqdm

from ..errors import InputError
from ..photo.classes import NORMAL_SKIN
from ..photo.read import Photo
from .predictor import Predictor
from .review import Review

T = TypeVar("T")

# Each holds a full-size label map, so this bounds memory too.
WORKERS = min((os.cpu_count() or 1) + 1, 3)
# Enough for overlays, and met by a 12-megapixel JPEG decoded at a quarter of its size.
LEAST_DECODED = (540, 540)


def review_photos(
    predictor: Predictor, paths: Sequence[Path], finish: Callable[[int, Review], T], always_flip: bool = False
) -> Iterator[T | InputError]:
    """For each photo in order, what `finish(index, review)` made of it in a worker, or why it failed."""
    # The flip tests the share of skin, so a model that gives none is spared the second pass.
    flip = always_flip or NORMAL_SKIN in predictor.card.class_names

    def work(index: int) -> T | InputError:
        try:
            photo = predictor.read(paths[index], at_least=LEAST_DECODED)
            segmentation = predictor.segment(predictor.find(photo), photo.size)
            flipped = None
            if flip:
                again = predictor.find(Photo(cv2.flip(photo.pixels, 1), photo.size))
                flipped = predictor.segment(again, again.size)
            return finish(index, Review(photo.pixels, segmentation, flipped))
        except InputError as error:
            return InputError(str(error))  # Without the traceback, which holds the photo.

    with (
        predictor.sharing_cores(min(WORKERS, len(paths))),
        ThreadPoolExecutor(WORKERS) as workers,
        tqdm(total=len(paths), unit="photo", disable=not paths) as progress,
    ):
        # A short queue: results cannot pile up, and an interrupt waits for few photos.
        queue: deque[Future[T | InputError]] = deque()
        for index in range(len(paths) + WORKERS):
            if index < len(paths):
                queue.append(workers.submit(work, index))
            if index >= WORKERS:
                yield queue.popleft().result()
                progress.update()
