"""What the evaluators share: the truth by image id, and one record a photo gathered from all processes."""

from collections.abc import Sequence
from typing import Any

from detectron2.evaluation import DatasetEvaluator
from detectron2.utils import comm

from ..data.catalog import load_dataset
from ..distributed import gather_lists
from ..labels.dataset import CocoDataset, LabelledPhoto
from ..modeling.contract import findings_of
from ..structures.findings import Findings

Results = dict[str, dict[str, float]]


class PhotoEvaluator(DatasetEvaluator):
    def __init__(self, dataset: str | CocoDataset, class_names: Sequence[str] = ()) -> None:
        """`class_names` are the model's, if they are not the dataset's in the same order."""
        if isinstance(dataset, str):
            dataset = load_dataset(dataset)
        self.class_names = tuple(class_names or dataset.class_names)
        self.photos = {photo.id: photo for photo in dataset.photos}
        self.reset()

    def reset(self) -> None:
        self.records: list[Any] = []

    def process(self, inputs: list[dict[str, Any]], outputs: list[dict[str, Any]]) -> None:
        for item, output in zip(inputs, outputs, strict=True):
            self.records.append(self.record(self.photos[item["image_id"]], findings_of(output)))

    def evaluate(self) -> Results:
        self.records = gather_lists(self.records)
        return self.summarise(self.records) if comm.is_main_process() and self.records else {}

    def record(self, photo: LabelledPhoto, findings: Findings) -> Any:
        raise NotImplementedError

    def summarise(self, records: list[Any]) -> Results:
        raise NotImplementedError
