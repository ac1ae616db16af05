"""Labelled, clear and unlabelled photos become the two streams of samples that a student learns from."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import cv2
import numpy as np
from detectron2.config import CfgNode

from ..data.cache import Sample
from ..data.loader import balance, samples_for
from ..data.mapper import TrainMapper
from ..data.selection import TrainingData, prepare_training_data
from ..distributed import from_main
from ..labels.dataset import LabelledPhoto
from ..photo.classes import NORMAL_SKIN
from ..photo.masks import BoxMask
from ..photo.rle import encode_rle
from ..structures.findings import CERTAIN
from .foundation import FoundationTeacher


def teacher_name(cfg: CfgNode) -> str:
    if cfg.BCP.TEACHER == "auto":
        return "dinov2" if cfg.MODEL.MASK_ON else "ema"
    return cfg.BCP.TEACHER


@dataclass(frozen=True)
class TrainingSamples:
    """`labelled` repeats samples to balance its sources. `unlabelled` is empty if no method will use it."""

    labelled: list[Sample]
    unlabelled: list[Sample]

    @classmethod
    def from_config(cls, cfg: CfgNode, data: TrainingData | None = None) -> "TrainingSamples":
        """The DINOv2 teacher does its work here. Without `data`, `cfg` learns its classes and framing."""
        if data is None:
            data = prepare_training_data(cfg)
        mapper, share = TrainMapper.from_config(cfg), cfg.DATALOADER.CLEAR_SHARE
        is_asked = cfg.BCP.ENABLED or cfg.BCP.UNLABELLED_DIR or cfg.BCP.LABELLED_FRACTION == 1
        others = data.unlabelled if is_asked and cfg.BCP.METHOD != "labelled_only" else []
        bare = data.bare
        needs_skin = bare and NORMAL_SKIN in mapper.class_names
        needs_guesses = others and teacher_name(cfg) != "ema"
        if needs_skin or needs_guesses:
            teacher = FoundationTeacher(cfg, data)
        if needs_skin:
            bare = list(map(_with_skin, bare, from_main(lambda: teacher.guesses(data.bare))))
        with_lesions, clear, unlabelled = (
            samples_for(mapper, photos) for photos in (data.labelled, data.clear + bare, others)
        )
        if needs_guesses:
            guesses = from_main(lambda: teacher.guesses(others))
            unlabelled = [replace(one, guess=guess) for one, guess in zip(unlabelled, guesses, strict=True)]
        return cls(balance(with_lesions, clear, share), unlabelled)


class SkinMapper:
    """This mapper serves Detectron2's own loader: a dict of DATASETS.TRAIN in, an augmented view out.

    The view is of the same photo, unless that has no labels to learn from; then it is of another.
    """

    def __init__(self, cfg: CfgNode, samples: TrainingSamples | None = None) -> None:
        self.mapper = TrainMapper.from_config(cfg)
        self.samples = (samples or TrainingSamples.from_config(cfg)).labelled
        self.by_file = {sample.path: sample for sample in self.samples}

    def __call__(self, dataset_dict: dict[str, Any]) -> dict[str, Any]:
        rng = np.random.default_rng(np.random.randint(2**31))  # Detectron2 seeds that in each worker.
        sample = self.by_file.get(Path(dataset_dict["file_name"]).resolve())
        item = self.mapper(sample or self.samples[rng.integers(len(self.samples))], self.samples, rng)
        return item | dict.fromkeys(("height", "width"), self.mapper.framing.window)


def _with_skin(photo: LabelledPhoto, guess: np.ndarray) -> LabelledPhoto:
    """In a clear photo, whatever the teacher takes for a lesion is normal skin too."""
    body = cv2.resize(guess.sum(0).clip(max=CERTAIN).astype(np.uint8), photo.size[::-1])
    return replace(
        photo, annotations=[(NORMAL_SKIN, encode_rle(BoxMask.tight(body > CERTAIN // 2), photo.size))]
    )
