"""A finished run keeps its counts for each test photo, and they are read back here."""

import json
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from ..labels.dataset import LabelledPhoto
from ..photo.classes import NORMAL_SKIN
from ..structures.card import ModelCard
from ..structures.metrics import lesion_labels, outcomes


@dataclass(frozen=True, eq=False)
class ScoredRun:
    """`photos` are those of the `records`, in their order, or none if the test set is not at hand.

    `settings` holds the run's config, each key by its dotted name. `caveats` complete its name to sentences.
    """

    folder: Path
    card: ModelCard
    settings: dict[str, Any]
    dataset: str
    records: list[dict[str, Any]]
    photos: list[LabelledPhoto]
    caveats: tuple[str, ...] = ()

    def column(self, key: str) -> np.ndarray:
        return np.array([record[key] for record in self.records], float)

    @property
    def names(self) -> list[str]:
        return [photo.name for photo in self.photos]

    @property
    def groups(self) -> list[str]:
        return [record["group"] for record in self.records]

    @cached_property
    def truth(self) -> frozenset:
        """The truth is equal for two runs that were scored on the same photos with the same labels."""
        names = ("", *self.card.class_names)
        return frozenset(
            (record["file"], name, pixels)
            for record in self.records
            for name, pixels in zip(names, map(sum, record["confusion"]), strict=True)
            if pixels
        )

    @property
    def marks_skin(self) -> bool:
        return NORMAL_SKIN in self.card.class_names

    @property
    def has_skin_labels(self) -> bool:
        return self.marks_skin and any(any(record["confusion"][-1]) for record in self.records)

    @property
    def shares(self) -> tuple[np.ndarray, np.ndarray]:
        """The true and the found shares are in percent, and NaN without true skin. Finding none gives 0."""
        true, found = 100 * self.column("shares").T
        known = np.isfinite(true) & self.has_skin_labels
        return np.where(known, true, np.nan), np.where(known, np.nan_to_num(found), np.nan)

    @property
    def counts(self) -> tuple[np.ndarray, np.ndarray]:
        _, true, found = self.column("lesions").T
        return true, found

    @property
    def knows_reasons(self) -> bool:
        return "reasons" in self.records[0]

    @property
    def reasons(self) -> set[str]:
        return {reason for record in self.records for reason in record.get("reasons", ())}

    @property
    def measured(self) -> np.ndarray:
        """A photo is 1 if its figures are given, 0 if they are withheld, and NaN in an older record."""
        return np.array([not r["reasons"] if "reasons" in r else np.nan for r in self.records], float)

    def lesion_outcomes(self, key: str = "confusion") -> np.ndarray:
        return outcomes(self.column(key), lesion_labels(self.card.class_names))

    def by_size(self, low: float, high: float) -> np.ndarray:
        """Each photo has its found and all its true lesions (P, 2) of that share of the frame."""
        sized = ([hit for share, hit in r["true_lesions"] if low <= share < high] for r in self.records)
        return np.array([(sum(hits), len(hits)) for hits in sized])

    def curve(self) -> dict[int, float]:
        """The curve is the val score by step; a resumed run's later entries replace its earlier ones."""
        file = self.folder / "metrics.json"
        lines = file.read_text("utf-8").splitlines() if file.is_file() else []
        # A kill can cut a line short, and the next run then goes on in the same line.
        logged = [
            json.loads(line[line.rindex("{") :])
            for line in lines
            if '"val/score"' in line and line[-1] == "}"
        ]
        return dict(sorted({e["iteration"] + 1: e["val/score"] for e in logged if "val/score" in e}.items()))
