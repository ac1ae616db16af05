"""Many photos are worked through on a few threads, since decoding and encoding release the GIL."""

import os
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

from tqdm import tqdm

from .notes import Notes

# More would hold too many full-size photos at once.
THREADS = min(os.cpu_count() or 1, 4)

Item = TypeVar("Item")
Result = TypeVar("Result")


def map_photos(
    work: Callable[[Item], Result], items: Sequence[Item], notes: Notes, activity: str
) -> list[tuple[Item, Result]]:
    """Each item comes with its result, in order. Those that raise InputError go to `notes` instead."""
    results = []
    executor = ThreadPoolExecutor(THREADS)
    try:
        jobs = [(item, executor.submit(work, item)) for item in items]
        for item, job in tqdm(jobs, activity, unit="photo", leave=False, delay=1, disable=None):
            with notes.collect():
                results.append((item, job.result()))
    finally:
        executor.shutdown(cancel_futures=True)  # Ctrl-C must not wait for the queue.
    return results
