"""Many photos go through a model here, a few at a time."""

import os
from collections import deque
from collections.abc import Callable, Generator, Mapping, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path
from typing import TypeVar

from tqdm import tqdm

from ..photo.read import Photo
from ..structures.segmentation import Segmentation
from ..utils.errors import InputError
from .predictor import Predictor

T = TypeVar("T")

# Each holds a full-size label map, so this bounds memory too.
WORKERS = min((os.cpu_count() or 1) + 1, 3)


def measure_photos(
    predictor: Predictor,
    paths: Sequence[Path],
    finish: Callable[[int, Photo, Segmentation], T],
    pixels_per_mm: Mapping[Path, float] | None = None,
) -> Generator[T | InputError, None, None]:
    """Yields, in order, what `finish(index, photo, found)` made of each photo, or why it failed."""

    def work(index: int) -> T | InputError:
        try:
            photo = predictor.read(paths[index])
            return finish(
                index, photo, predictor(photo, pixels_per_mm=(pixels_per_mm or {}).get(paths[index]))
            )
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
