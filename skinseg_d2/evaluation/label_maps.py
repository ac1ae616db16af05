"""Label maps and lesion counts are scored at each photo's own size."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from ..labels.dataset import CocoDataset, LabelledPhoto, used_classes
from ..photo.classes import NORMAL_SKIN
from ..photo.rle import decode_rle
from ..structures.findings import Findings, Thresholds
from ..structures.metrics import (
    confusion,
    found_lesions,
    lesion_dice,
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
from .scored_pixels import outside


class LabelMapEvaluator(PhotoEvaluator):
    """The evaluator gives `pixels` and `lesions` over all photos, withheld or not.

    It adds `instances_alone` where a semantic head draws the label map, and `review` where the outputs say
    which photos are withheld.
    """

    def __init__(
        self,
        dataset: str | CocoDataset,
        class_names: Sequence[str] = (),
        thresholds: Thresholds | None = None,
    ) -> None:
        super().__init__(dataset, class_names)
        self.thresholds = thresholds or Thresholds()
        self.has_skin = NORMAL_SKIN in used_classes(self.dataset.photos)

    def record(self, photo: LabelledPhoto, findings: Findings, output: dict[str, Any]) -> dict[str, Any]:
        names, ignored = self.class_names, decode_rle(photo.ignored) if photo.ignored else None
        truth = outside(Segmentation.of_regions(photo.regions(names), photo.size, names), ignored)
        judged = output.get("segmentation") or segment(findings, photo.size, names, self.thresholds)
        found = outside(judged.accepted(), ignored)

        def counts(labels: np.ndarray) -> list[list[int]]:
            matrix = confusion(truth.labels, labels, len(names))
            matrix[0, 0] -= ignored.area if ignored else 0
            if NORMAL_SKIN in names and not self.has_skin:  # Skin that nobody labelled is no false alarm.
                matrix[:, 0] += matrix[:, -1]
                matrix[:, -1] = 0
            return matrix.tolist()

        hits = found_lesions(truth.lesions, found.lesions)
        record: dict[str, Any] = {
            "file": photo.name,
            "group": photo.portable_group,
            "confusion": counts(found.labels),
            "lesions": (sum(hits), len(hits), found.lesion_count),
            "true_lesions": [
                (r.mask.area / truth.labels.size, hit) for r, hit in zip(truth.lesions, hits, strict=True)
            ],
            "shares": (truth.lesion_share if self.has_skin else None, found.lesion_share),
        }
        if "segmentation" in output:
            record |= {"reasons": list(judged.reasons), "certainty": judged.certainty}
        if findings.detections is not None and findings.probabilities is not None:
            labels = instance_labels(findings, photo.size, self.thresholds.score)
            record["instance_confusion"] = counts(outside(Segmentation(labels, [], names), ignored).labels)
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
        if "reasons" in records[0]:
            is_measured = np.array([not record["reasons"] for record in records])
            results["review"] = self._review(matrices, column("shares"), is_measured)
        return results

    def _review(self, matrices: np.ndarray, shares: np.ndarray, is_measured: np.ndarray) -> dict[str, float]:
        """These are the figures that a user would be given, with the withheld photos left out."""
        is_clear = matrices[:, lesion_labels(self.class_names)].sum((1, 2)) == 0
        figures = {"photos": len(matrices), "measured": int(is_measured.sum()), "dice": np.nan}
        if not is_clear[is_measured].all():
            figures["dice"] = lesion_dice(matrices[is_measured], self.class_names)
        if NORMAL_SKIN in self.class_names:
            true, found = 100 * shares[is_measured].T
            figures["share_error"] = mean(np.abs(found - true))
            if is_clear.any():
                figures["clear_mean_share"] = mean(found[is_clear[is_measured]])
                figures["clear_over_1_percent"] = int((found[is_clear[is_measured]] > 1).sum())
        return figures

    def _false_areas(self, matrices: np.ndarray) -> dict[str, float]:
        """Returns the percentage marked as lesion of photos that have none, and of normal skin in
        any photo.
        """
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
