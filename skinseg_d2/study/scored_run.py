"""A finished run's counts for each test photo, and the figures that follow from them."""

import json
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from ..clinical.agreement import icc, quadratic_kappa, weighted_mean
from ..clinical.pasi import area_score, measured_percent
from ..inference.predictor import Predictor
from ..photo.classes import NORMAL_SKIN
from ..runs.folder import RunFolder
from ..structures.card import ModelCard
from ..structures.metrics import lesion_labels, outcomes, outcomes_of_all_classes, ratio, scores
from ..utils.errors import InputError
from .statistics import average_precision

# By a lesion's share of the frame.
SIZES = {"under 0.1 %": (0, 0.001), "0.1–1 %": (0.001, 0.01), "from 1 %": (0.01, np.inf)}


@dataclass(frozen=True, eq=False)
class ScoredRun:
    folder: Path
    card: ModelCard
    dataset: str
    records: list[dict[str, Any]]

    @classmethod
    def read(cls, folder: Path, dataset: str | None = None) -> "ScoredRun":
        card = RunFolder(folder).read_card()
        if dataset is None and len(card.test_sets) > 1:
            raise InputError(
                f"{folder} was scored on {', '.join(card.test_sets)}. Choose one with --dataset."
            )
        dataset = dataset or next(iter(card.test_sets), "a test set")
        file = folder / "inference" / f"{dataset}.json"
        if dataset not in card.metrics or not file.is_file():
            raise InputError(
                f"{folder} has not been scored on {dataset}. Run `skinseg train --config-file "
                f"{folder}/config.yaml --eval-only DATASETS.TEST NAME`."
            )
        records = sorted(json.loads(file.read_bytes())["photos"], key=lambda record: record["file"])
        return cls(folder, card, dataset, records)

    @cached_property
    def predictor(self) -> Predictor:
        return Predictor(self.folder)

    def column(self, key: str) -> np.ndarray:
        return np.array([record[key] for record in self.records], float)

    @cached_property
    def photos(self) -> tuple:
        """Equal for two runs scored on the same photos with the same labels."""
        names = self.card.class_names
        pixels = self.column("confusion").sum(2).tolist()
        return tuple(
            (record["file"], frozenset(zip(("", *names), counts, strict=True)))
            for record, counts in zip(self.records, pixels, strict=True)
        )

    @property
    def shares(self) -> tuple[np.ndarray, np.ndarray]:
        """True and found, in percent; NaN where the truth has no skin. Finding none counts as 0."""
        true, found = 100 * self.column("shares").T
        return true, np.where(np.isfinite(true), np.nan_to_num(found), np.nan)

    def lesion_dice(self, weights: np.ndarray, key: str = "confusion") -> np.ndarray:
        return scores(outcomes(self.column(key), lesion_labels(self.card.class_names)) @ weights.T)["dice"]

    def figures(self, weights: np.ndarray) -> dict[str, np.ndarray]:
        """Each figure (B,) under `weights` (B, P)."""
        matched, true, found = (weights @ self.column("lesions")).T
        _, true_counts, found_counts = self.column("lesions").T
        figures = {"lesion Dice": self.lesion_dice(weights)} | self._paper_figures(
            weights, "confusion", "pixel"
        )
        figures["lesion F1"] = ratio(2 * matched, true + found)
        figures["count error"] = weighted_mean(np.abs(found_counts - true_counts), weights)
        if NORMAL_SKIN in self.card.class_names:
            shares = self.shares
            grades = (
                [area_score(measured_percent(s / 100)) if s >= 0 else np.nan for s in side] for side in shares
            )
            figures["share error, points"] = weighted_mean(np.abs(shares[1] - shares[0]), weights)
            figures["share ICC"] = icc(shares[0], shares[1], weights)
            figures["area score kappa"] = quadratic_kappa(*map(np.array, grades), weights)
        if "ranking" in self.records[0]:
            key = "instance_confusion" if "instance_confusion" in self.records[0] else "confusion"
            figures["instances' lesion Dice"] = self.lesion_dice(weights, key)
            figures |= self._paper_figures(weights, key, "instances' pixel")
            by_class = zip(*(record["ranking"] for record in self.records), strict=True)
            precisions = np.array([average_precision(weights, photos) for photos in by_class])
            figures["mask AP50"] = weighted_mean(precisions)
        return figures

    def _paper_figures(self, weights: np.ndarray, key: str, prefix: str) -> dict[str, np.ndarray]:
        found = scores(outcomes_of_all_classes(self.column(key)) @ weights.T)
        return {f"{prefix} {name}": found[name.lower()] for name in ("precision", "recall", "accuracy", "F1")}

    def by_size(self, low: float, high: float) -> np.ndarray:
        """(P, 2): how many true lesions of that share of the frame were found, and how many there are."""
        sized = ([hit for share, hit in r["true_lesions"] if low <= share < high] for r in self.records)
        return np.array([(sum(hits), len(hits)) for hits in sized])

    def curve(self) -> dict[int, float]:
        """The val score by step; a resumed run's later entries replace its earlier ones."""
        file = self.folder / "metrics.json"
        lines = file.read_text().splitlines() if file.is_file() else []
        # A kill can cut a line short, and the next run then goes on in the same line.
        logged = [
            json.loads(line[line.rindex("{") :])
            for line in lines
            if '"val/score"' in line and line[-1] == "}"
        ]
        return dict(sorted({e["iteration"] + 1: e["val/score"] for e in logged if "val/score" in e}.items()))
