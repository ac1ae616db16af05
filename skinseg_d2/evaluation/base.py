"""The evaluators find each photo's truth by its file, and gather one record a photo from all processes."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from detectron2.data import DatasetCatalog, MetadataCatalog
from detectron2.evaluation import DatasetEvaluator
from detectron2.utils import comm

from ..data.catalog import load_dataset
from ..distributed import gather_lists
from ..labels.dataset import CocoDataset, LabelledPhoto
from ..modeling.contract import findings_of
from ..photo.classes import normalise_name, order_classes
from ..structures.findings import Findings
from ..utils.errors import InputError

Results = dict[str, dict[str, float]]


class PhotoEvaluator(DatasetEvaluator):
    def __init__(self, dataset: str | CocoDataset, class_names: Sequence[str] = ()) -> None:
        """`class_names` are the model's, in its order. By default they are the dataset's `thing_classes`."""
        if isinstance(dataset, str):
            if not class_names and load_dataset(dataset) and DatasetCatalog.get(dataset):
                class_names = MetadataCatalog.get(dataset).thing_classes
            dataset = load_dataset(dataset)
        self.dataset = dataset
        self.model_classes = tuple(map(normalise_name, class_names or dataset.class_names))
        self.class_names = order_classes(self.model_classes)
        self.by_file = {photo.path.resolve(): photo for photo in dataset.photos}
        self.reset()

    def reset(self) -> None:
        self.records: list[Any] = []

    def process(self, inputs: list[dict[str, Any]], outputs: list[dict[str, Any]]) -> None:
        for item, output in zip(inputs, outputs, strict=True):
            photo = self.by_file.get(Path(item["file_name"]).resolve())
            if photo is None or photo.status == "model-labelled":
                raise InputError(
                    f"{item['file_name']} has no labels by a person in this evaluator's dataset."
                )
            if photo.is_truth:
                findings = self._in_order(findings_of(output), output.get("class_names", self.model_classes))
                self.records.append(self.record(photo, findings, output))

    def evaluate(self) -> Results:
        self.records = gather_lists(self.records)
        return self.summarise(self.records) if comm.is_main_process() and self.records else {}

    def record(self, photo: LabelledPhoto, findings: Findings, output: dict[str, Any]) -> Any:
        raise NotImplementedError

    def summarise(self, records: list[Any]) -> Results:
        raise NotImplementedError

    def _in_order(self, findings: Findings, names: Sequence[str]) -> Findings:
        """Findings whose classes are `names` get those of `class_names`."""
        if tuple(names) == self.class_names:
            return findings
        if unknown := set(names) - set(self.class_names):
            raise InputError(
                f"The model also marks {', '.join(unknown)}. Give the evaluator its class names."
            )
        places, planes = [self.class_names.index(name) for name in names], findings.probabilities
        if planes is not None:
            planes = np.zeros((len(self.class_names), *planes.shape[1:]), np.uint8)
            planes[places] = findings.probabilities
        detections = findings.detections and [
            replace(found, class_index=places[found.class_index]) for found in findings.detections
        ]
        return replace(findings, detections=detections, probabilities=planes)
