"""COCO's box and mask AP are computed on the normalised labels, with no cap on the detections of a photo."""

import contextlib
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from detectron2.evaluation.fast_eval_api import COCOeval_opt
from pycocotools.coco import COCO

from ..labels.coco import coco_json
from ..labels.dataset import CocoDataset, LabelledPhoto
from ..photo.rle import decode_rle, encode_rle
from ..structures.findings import Findings
from ..structures.metrics import mean
from ..utils.files import write_json
from .base import PhotoEvaluator, Results

AP50, AP75 = 0, 5


class InstanceAPEvaluator(PhotoEvaluator):
    """The evaluator gives `bbox` and `segm`, in percent; nothing for a model without instances.

    Afterwards `rankings` holds, by image id and class, what mask AP50 needs to be resampled. With
    `output_dir`, the detections are written there in COCO's results format, under the dataset's own ids.
    """

    def __init__(
        self,
        dataset: str | CocoDataset,
        class_names: Sequence[str] = (),
        output_dir: str | Path | None = None,
    ) -> None:
        super().__init__(dataset, class_names)
        self.output_dir = output_dir
        self.photos = {photo.id: photo for photo in self.dataset.photos if photo.is_truth}

    def reset(self) -> None:
        super().reset()
        self.rankings: dict[int, list[dict[str, Any]]] = {}

    def record(
        self, photo: LabelledPhoto, findings: Findings, output: dict[str, Any]
    ) -> list[dict[str, Any]] | None:
        if findings.detections is None:
            return None
        scale, results = findings.scale_to(photo.size), []
        ignored = photo.ignored and decode_rle(photo.ignored)
        for detection in findings.detections:
            x1, y1, x2, y2 = np.clip(detection.box * scale, 0, photo.size[::-1] * 2).tolist()
            mask = detection.mask.cut(scale, photo.size)
            if ignored:
                if mask.overlap(ignored) > mask.area / 2:
                    continue
                mask = mask.without(ignored)
            results.append(
                {
                    "image_id": photo.id,
                    "category_id": detection.class_index + 1,
                    "bbox": [x1, y1, x2 - x1, y2 - y1],
                    "segmentation": encode_rle(mask, photo.size),
                    "area": mask.area,
                    "scores": {"bbox": detection.score, "segm": detection.mask_score},
                }
            )
        return results

    def summarise(self, records: list[list[dict[str, Any]] | None]) -> Results:
        if records[0] is None:
            return {}
        truth = coco_json(CocoDataset(self.class_names, list(self.photos.values())))
        found = [result for record in records for result in record or []]
        if self.output_dir:
            write_json(Path(self.output_dir, "coco_instances_results.json"), list(self._under_own_ids(found)))
        with contextlib.redirect_stdout(None):
            return {task: self._average_precision(truth, found, task) for task in ("bbox", "segm")}

    def _under_own_ids(self, found: list[dict[str, Any]]) -> Iterator[dict[str, Any]]:
        """A class that the dataset does not list has no id, and is left out."""
        for result in found:
            photo, name = self.photos[result["image_id"]], self.class_names[result["category_id"] - 1]
            if name in self.dataset.category_ids:
                yield {key: result[key] for key in ("bbox", "segmentation")} | {
                    "image_id": photo.source_id,
                    "category_id": self.dataset.category_ids[name],
                    "score": result["scores"]["segm"],
                }

    def _average_precision(self, truth: dict, found: list[dict], task: str) -> dict[str, float]:
        results = [result | {"id": i, "score": result["scores"][task]} for i, result in enumerate(found, 1)]
        scorer = COCOeval_opt(_indexed(truth), _indexed(truth | {"annotations": results}), task)
        scorer.params.maxDets = [len(results) + 1]
        scorer.params.areaRng = scorer.params.areaRng[:1]
        scorer.evaluate()
        scorer.accumulate()
        if task == "segm":
            labels = range(1, len(self.class_names) + 1)
            self.rankings = {
                image: [_ranking(scorer, image, label) for label in labels] for image in self.photos
            }
        # (IoU, recall, class), with -1 for a class that the truth lacks.
        precision = scorer.eval["precision"][..., 0, 0]
        precision = np.where(precision < 0, np.nan, 100 * precision)
        figures = {"AP": mean(precision), "AP50": mean(precision[AP50]), "AP75": mean(precision[AP75])}
        for index, name in enumerate(self.class_names):
            figures |= {
                f"AP/{name}": mean(precision[..., index]),
                f"AP50/{name}": mean(precision[AP50, :, index]),
            }
        return figures


def _ranking(scorer: COCOeval_opt, image: int, label: int) -> dict[str, Any]:
    matches = scorer.evaluateImg(image, label, scorer.params.areaRng[0], scorer.params.maxDets[0])
    if matches is None:
        return {"truths": 0, "scores": [], "hits": []}
    hits = (matches["dtMatches"][AP50] > 0).tolist()
    return {"truths": len(matches["gtIds"]), "scores": matches["dtScores"], "hits": hits}


def _indexed(dataset: dict) -> COCO:
    coco = COCO()
    coco.dataset = dataset
    coco.createIndex()
    return coco
