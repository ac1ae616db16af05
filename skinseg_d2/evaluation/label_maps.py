"""Scoring label maps and lesion counts at each photo's own size."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from ..labels.dataset import CocoDataset, LabelledPhoto
from ..photo.classes import NORMAL_SKIN
from ..structures.findings import Findings, Thresholds
from ..structures.metrics import (
    confusion,
    found_lesions,
    lesion_figures,
    lesion_labels,
    mean,
    outcomes,
    pixel_figures,
    ratio,
)
from ..structures.postprocessing import instance_labels, segment
from ..structures.segmentation import Segmentation
from .base import PhotoEvaluator, Results


class LabelMapEvaluator(PhotoEvaluator):
    """Gives `pixels` and `lesions`, and `instances_alone` where a semantic head draws the label map."""

    def __init__(
        self,
        dataset: str | CocoDataset,
        class_names: Sequence[str] = (),
        thresholds: Thresholds | None = None,
    ) -> None:
        super().__init__(dataset, class_names)
        self.thresholds = thresholds or Thresholds()

    def record(self, photo: LabelledPhoto, findings: Findings) -> dict[str, Any]:
        names = self.class_names
        truth = Segmentation.of_regions(photo.regions(names), photo.size, names)
        found = segment(findings, photo.size, names, self.thresholds)
        hits = found_lesions(truth.lesions, found.lesions)
        record = {
            "file": photo.name,
            "group": photo.portable_group,
            "confusion": confusion(truth.labels, found.labels, len(names)).tolist(),
            "lesions": (sum(hits), len(hits), found.lesion_count),
            "true_lesions": [
                (r.mask.area / truth.labels.size, hit) for r, hit in zip(truth.lesions, hits, strict=True)
            ],
            "shares": (truth.lesion_share, found.lesion_share),
        }
        if findings.detections is not None and findings.probabilities is not None:
            labels = instance_labels(findings, photo.size, self.thresholds.score)
            record["instance_confusion"] = confusion(truth.labels, labels, len(names)).tolist()
        return record

    def summarise(self, records: list[dict[str, Any]]) -> Results:
        def column(key: str) -> np.ndarray:
            return np.array([record[key] for record in records], float)

        matrices = column("confusion")
        pixels = pixel_figures(matrices, self.class_names) | self._false_areas(matrices)
        if NORMAL_SKIN in self.class_names:
            true, found = column("shares").T
            # Finding no skin where there is some is an error, as large as reporting no lesion.
            pixels["share_error"] = 100 * mean(np.abs(np.nan_to_num(found) - true))
        results = {"pixels": pixels, "lesions": lesion_figures(column("lesions"))}
        if "instance_confusion" in records[0]:
            results["instances_alone"] = pixel_figures(column("instance_confusion"), self.class_names)
        return results

    def _false_areas(self, matrices: np.ndarray) -> dict[str, float]:
        """The percentage marked as lesion of photos that have none, and of normal skin in any photo."""
        lesion = lesion_labels(self.class_names)
        hits, false, missed, rejected = outcomes(matrices, lesion)
        clear = hits + missed == 0
        areas = {
            "false_area_clear_photos": 100 * float(ratio(false[clear].sum(), (false + rejected)[clear].sum()))
        }
        if NORMAL_SKIN in self.class_names:
            skin = matrices[:, -1].sum(0)
            areas["false_area_normal_skin"] = 100 * float(ratio(skin[lesion].sum(), skin.sum()))
        return areas
