"""A training batch depends on the seed and its iteration alone, so a resumed run sees the same."""

import signal
from collections.abc import Iterator, Sequence
from functools import lru_cache
from typing import Any, TypeVar

import cv2
import numpy as np
import torch
from detectron2.config import CfgNode
from detectron2.utils import comm
from torch.utils.data import DataLoader, Dataset

from ..labels.dataset import LabelledPhoto
from .cache import Sample, cache_photos
from .mapper import TrainMapper

Batch = list[dict[str, Any]]
# The cache keeps this much more detail than the window needs, at most, for zooming in.
MAX_OVERSAMPLE = 2.0
MAX_CLEAR_REPEATS = 5
T = TypeVar("T")


class Batches(Dataset):
    """Item i is this process's share of iteration i's batch. Every photo comes once an epoch."""

    def __init__(self, samples: list[Sample], mapper: TrainMapper, size: int, seed: tuple[int, ...]) -> None:
        self.samples, self.mapper, self.size, self.seed = samples, mapper, size, seed
        self.slots = range(comm.get_rank(), size, comm.get_world_size())

    def __getitem__(self, iteration: int) -> Batch:
        batch = []
        for slot in self.slots:
            epoch, place = divmod(iteration * self.size + slot, len(self.samples))
            sample = self.samples[_shuffled(len(self.samples), (*self.seed, epoch))[place]]
            batch.append(
                self.mapper(sample, self.samples, np.random.default_rng((*self.seed, epoch, place + 1)))
            )
        return batch


@lru_cache(maxsize=4)
def _shuffled(count: int, seed: tuple[int, ...]) -> np.ndarray:
    return np.random.default_rng(seed).permutation(count)


def samples_for(mapper: TrainMapper, photos: Sequence[LabelledPhoto]) -> list[Sample]:
    oversample = min(max(1, *mapper.augmentation.zoom), MAX_OVERSAMPLE)
    return cache_photos(photos, mapper.class_names, mapper.framing, oversample)


def build_batches(cfg: CfgNode, mapper: TrainMapper, samples: list[Sample], stream: int = 0) -> Batches:
    """`stream` tells apart the random numbers of two loaders in one run."""
    return Batches(samples, mapper, cfg.SOLVER.IMS_PER_BATCH, (cfg.SEED % 2**32, stream))


def balance(with_lesions: list[T], clear: list[T], clear_share: float) -> list[T]:
    """Repeats whichever source is scarce, until about `clear_share` of the samples are clear."""
    if not (with_lesions and clear and clear_share):
        return with_lesions + clear
    wanted = clear_share / (1 - clear_share) * len(with_lesions) / len(clear)
    return with_lesions * max(round(1 / wanted), 1) + clear * min(max(round(wanted), 1), MAX_CLEAR_REPEATS)


def count_workers(cfg: CfgNode, device: torch.device) -> int:
    """On a CPU the step already uses every core, and loader processes would only get in its way."""
    return 0 if device.type == "cpu" else cfg.DATALOADER.NUM_WORKERS


def iterate(batches: Batches, iterations: range, workers: int) -> Iterator[Batch]:
    if not workers:
        return map(batches.__getitem__, iterations)
    loader = DataLoader(
        batches, None, sampler=iterations, num_workers=workers, collate_fn=_pack, worker_init_fn=_start_worker
    )
    return map(_unpack, loader)


def _pack(batch: Batch) -> dict[str, Any]:
    """Makes one tensor a key, since each that crosses between processes costs a descriptor and a
    round trip.
    """
    columns = {key: [item[key] for item in batch] for key in batch[0]}
    return {
        key: torch.stack(column) if torch.is_tensor(column[0]) else column for key, column in columns.items()
    }


def _unpack(columns: dict[str, Any]) -> Batch:
    return [dict(zip(columns, values, strict=True)) for values in zip(*columns.values(), strict=True)]


def _start_worker(worker: int) -> None:
    cv2.setNumThreads(0)
    # Ctrl-C and schedulers signal the whole process group; the trainer needs its loader until it has saved.
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    signal.signal(signal.SIGTERM, signal.SIG_IGN)
