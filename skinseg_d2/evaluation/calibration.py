"""The thresholds are chosen on val, by trying each."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from statistics import fmean
from typing import Any

import numpy as np

from ..photo.classes import count_lesion_classes
from ..structures.findings import IGNORED, Findings, Thresholds
from ..structures.metrics import confusion, count_lesions, lesion_dice, lesion_figures
from ..structures.postprocessing import find_lesions, instance_labels, label_map
from ..structures.segmentation import Segmentation

SCORES = (0.1, 0.15, 0.2, 0.25, 0.3, 0.35, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 0.95)
MIN_AREAS = (0, 4, 8, 16, 24, 32, 48, 64, 96, 128, 192, 256)


class Calibration:
    def __init__(self, findings: Sequence[Findings], truths: Sequence[Segmentation]) -> None:
        """Pixels that a truth marks IGNORED count for nothing."""
        self.pairs = list(zip(findings, truths, strict=True))
        self.class_names = truths[0].class_names
        self.lesion_classes = count_lesion_classes(self.class_names)

    def choose(
        self, pixel_thresholds: Sequence[float], min_areas: Sequence[int]
    ) -> tuple[Thresholds, dict[str, float]]:
        """Returns the best thresholds and their figures, of which `score` ranks checkpoints.

        Without `min_areas` the smallest lesion, which is slow to choose and leaves `score` alone, stays 0.
        """
        first, thresholds, figures = self.pairs[0][0], Thresholds(), {}
        if first.probabilities is not None:
            thresholds, figures["dice"] = _best(thresholds, "pixel", pixel_thresholds, self._semantic_dice)
        if first.detections is not None:
            thresholds, figures["instances"] = _best(thresholds, "score", SCORES, self._instance_quality)
        figures["score"] = fmean(figures.values())
        if min_areas and first.probabilities is not None:
            thresholds, figures["lesion_f1"] = _best(thresholds, "min_area", min_areas, self._lesion_f1)
        return thresholds, figures

    def _semantic_dice(self, thresholds: Thresholds) -> float:
        return self._dice(lambda findings, size: label_map(findings, size, self.class_names, thresholds))

    def _instance_quality(self, thresholds: Thresholds) -> float:
        """One threshold serves areas and counts, so it is judged on both."""
        dice = self._dice(lambda findings, size: instance_labels(findings, size, thresholds.score))
        return (dice + self._lesion_f1(thresholds)) / 2

    def _dice(self, label: Callable[[Findings, Any], np.ndarray]) -> float:
        classes = len(self.class_names)
        matrices = []
        for findings, truth in self.pairs:
            is_scored = truth.labels != IGNORED
            matrices.append(
                confusion(truth.labels[is_scored], label(findings, is_scored.shape)[is_scored], classes)
            )
        return lesion_dice(np.array(matrices), self.class_names)

    def _lesion_f1(self, thresholds: Thresholds) -> float:
        counts = [
            count_lesions(
                truth.lesions, find_lesions(findings, truth.labels.shape, self.lesion_classes, thresholds)
            )
            for findings, truth in self.pairs
        ]
        return lesion_figures(np.array(counts))["f1"]


def _best(
    default: Thresholds, field: str, values: Iterable[Any], quality: Callable[[Thresholds], float]
) -> tuple[Thresholds, float]:
    """Of equally good values, the one nearest the default wins."""
    nearest_first = sorted(values, key=lambda value: abs(value - getattr(default, field)))
    candidates = [replace(default, **{field: value}) for value in nearest_first]
    qualities = np.nan_to_num([quality(candidate) for candidate in candidates])
    return candidates[qualities.argmax()], float(qualities.max())
