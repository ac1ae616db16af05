"""Every contender is given a task, and hands back a runner."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from skinseg_d2.data.catalog import load_dataset
from skinseg_d2.data.hiding import hide_labels
from skinseg_d2.export.checks import true_dice
from skinseg_d2.labels.dataset import LabelledPhoto
from skinseg_d2.photo.read import read_photo
from skinseg_d2.structures.segmentation import paint_labels


@dataclass(frozen=True)
class Runner:
    """`run`, from RGB pixels to the model's masks, is timed. `read` makes a label map and a count of them."""

    run: Callable[[np.ndarray], Any]
    read: Callable[[Any], tuple[np.ndarray, int]]


@dataclass(frozen=True)
class Task:
    dataset: str
    config: str
    seconds: float
    labelled: float

    @property
    def class_names(self) -> tuple[str, ...]:
        return load_dataset(f"{self.dataset}_train").class_names

    def photos(self, split: str) -> list[LabelledPhoto]:
        photos = load_dataset(f"{self.dataset}_{split}").photos
        return hide_labels(photos, self.labelled, seed=0)[0] if split == "train" else photos

    def pairs(self, split: str) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """Returns each photo's pixels and its label map."""
        names = self.class_names
        for photo in self.photos(split):
            yield read_photo(photo.path).pixels, paint_labels(photo.regions(names), photo.size)

    def dice(self, split: str, runner: Runner) -> float:
        """Dice is pooled over the lesions, at each photo's own size."""
        photos = self.photos(split)
        maps = (runner.read(runner.run(read_photo(photo.path).pixels))[0] for photo in photos)
        return true_dice(photos, self.class_names, maps)
