"""Run folders are opened here, which needs Detectron2. A figure that is out of date gets no further."""

import json
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
from detectron2.config import CfgNode

from ..config_loader import flatten, load_config
from ..data.catalog import load_dataset
from ..labels.dataset import LabelledPhoto
from ..labels.seen import dataset_digest
from ..runs.checkpoint import read_checkpoint
from ..runs.folder import RunFolder
from ..runs.record import RunRecord, photo_key
from ..semi.sources import teacher_name
from ..structures.card import ModelCard
from ..structures.segmentation import paint_labels
from ..utils.errors import InputError
from .scored_run import ScoredRun


@dataclass(frozen=True)
class RunReader:
    folder: Path

    @cached_property
    def card(self) -> ModelCard:
        return RunFolder(self.folder).read_card()

    @cached_property
    def cfg(self) -> CfgNode:
        return load_config(RunFolder(self.folder).config_file)

    @cached_property
    def record(self) -> RunRecord:
        """A stopped run has its record only in its checkpoints, and one of format 1 has none."""
        run = RunFolder(self.folder)
        if record := run.read_record():
            return record
        checkpoint = next((read_checkpoint(path) for path in (run.best, run.last) if path.exists()), {})
        return RunRecord.of_checkpoint(checkpoint, self.cfg.DATASETS.LABEL_FRAME)

    @cached_property
    def settings(self) -> dict[str, Any]:
        """The settings are the config's, with what training made of those that it decides itself."""
        cfg = self.cfg
        photos = (photo for name in cfg.DATASETS.TRAIN for photo in self._photos(name))
        given = cfg.BCP.UNLABELLED_DIR or any(photo.status == "unlabelled" for photo in photos)
        is_asked = cfg.BCP.ENABLED or (given and cfg.BCP.LABELLED_FRACTION == 1)
        enabled = bool(is_asked) and cfg.BCP.METHOD != "labelled_only"
        return dict(flatten(cfg)) | {"BCP.ENABLED": enabled, "BCP.TEACHER": teacher_name(cfg)}

    @cached_property
    def caveats(self) -> tuple[str, ...]:
        """Each caveat is a sentence about the run, without its subject."""
        at_hand = {name: photos for name in self.card.trained_on if (photos := self._photos(name))}
        changed = self.record.changed_inputs({name: dataset_digest(p) for name, p in at_hand.items()})
        caveats = [f"learnt from an earlier version of {name}, which has changed since." for name in changed]
        if not self.record.is_whole:
            caveats.append(
                "is, or started from, a run of format 1, which has no record of what it saw. A photo that it "
                "learnt from, or one that was replaced since, could go unnoticed."
            )
        return tuple(caveats)

    def test_sets(self, wanted: Sequence[str] = ()) -> list[ScoredRun]:
        """The run is read on the `wanted` test sets, or else on all that it was scored on."""
        if not (names := wanted or self.card.test_sets):
            raise InputError(f"{self.folder} has not been scored. {self._remedy('NAME')}")
        return [self._scored(name) for name in dict.fromkeys(names)]

    def _scored(self, dataset: str) -> ScoredRun:
        file = self.folder / "inference" / f"{dataset}.json"
        if dataset not in self.card.metrics or not file.is_file():
            raise InputError(f"{self.folder} has not been scored on {dataset}. {self._remedy(dataset)}")
        try:
            records = {record["file"]: record for record in json.loads(file.read_bytes())["photos"]}
        except (ValueError, KeyError, TypeError):
            raise InputError(f"{file} is damaged. {self._remedy(dataset)}") from None
        everything = self._photos(dataset)
        photos = {photo_key(photo): photo for photo in everything if photo.is_truth}
        digest = self.record.scored.get(dataset)
        if everything and not digest:
            records = dict(self._keyed_like_new(records, photos))
        if everything and (
            records.keys() != photos.keys() or digest not in (None, dataset_digest(everything))
        ):
            raise InputError(
                f"{dataset} has changed since {self.folder} was scored on it. {self._remedy(dataset)}"
            )
        keys = sorted(records)
        in_order = [records[key] | {"file": key} for key in keys], [photos[key] for key in keys if photos]
        return ScoredRun(self.folder, self.card, self.settings, dataset, *in_order, self.caveats)

    def _keyed_like_new(
        self, records: dict[str, dict], photos: dict[str, LabelledPhoto]
    ) -> Iterator[tuple[str, dict]]:
        """Format 1 knows a photo by its name and its true pixels. If these are gone, the name stays."""
        keys = {photo.name: key for key, photo in photos.items()}
        for name, record in records.items():
            is_same = name in keys and self._true_pixels(photos[keys[name]]) == [
                *map(sum, record["confusion"])
            ]
            yield keys[name] if is_same else name, record

    def _true_pixels(self, photo: LabelledPhoto) -> list[int]:
        names = self.card.class_names
        labels = paint_labels(photo.regions(names), photo.size)
        return np.bincount(labels.ravel(), minlength=len(names) + 1).tolist()

    def _photos(self, dataset: str) -> list[LabelledPhoto]:
        """A dataset that is not at hand has no photos."""
        with suppress(InputError):
            return load_dataset(dataset, self.cfg.DATASETS.LABEL_FRAME).photos
        return []

    def _remedy(self, dataset: str) -> str:
        config_file = RunFolder(self.folder).config_file
        return f"Run `skinseg train --config-file {config_file} --eval-only DATASETS.TEST {dataset}`."


def by_test_set(scored: Sequence[tuple[str, list[ScoredRun]]]) -> list[dict[str, list[ScoredRun]]]:
    """Each test set gets its arms' runs, from each run's arm and its readings on its test sets."""
    # Runs with one test set each belong together under any name, as a study's splits do.
    together = all(len(runs) == 1 for _, runs in scored)
    test_sets: dict[str, dict[str, list[ScoredRun]]] = {}
    for arm, runs in scored:
        for run in runs:
            test_sets.setdefault("" if together else run.dataset, {}).setdefault(arm, []).append(run)
    return list(test_sets.values())
