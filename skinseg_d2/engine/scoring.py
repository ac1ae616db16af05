"""Scoring a finished model on whole datasets, at the photos' own size."""

import logging
import math
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from detectron2.evaluation import DatasetEvaluators, inference_on_dataset
from detectron2.utils import comm
from tabulate import tabulate

from ..distributed import gather_lists, my_share
from ..evaluation import InstanceAPEvaluator, LabelMapEvaluator
from ..evaluation.clear_skin import false_share_of_window
from ..labels.dataset import CocoDataset
from ..photo.classes import NORMAL_SKIN
from ..structures.card import ModelCard
from ..structures.framing import Network
from ..structures.metrics import mean
from ..structures.postprocessing import segment
from ..structures.segmentation import Segmentation
from ..utils.files import write_json

Figures = dict[str, dict[str, float | None]]

logger = logging.getLogger(__name__)


def score_dataset(
    name: str, dataset: CocoDataset, card: ModelCard, network: Network, folder: Path
) -> Figures:
    """The figures by task, None where undefined; also written, with each photo's counts, to `folder`."""
    label_maps = LabelMapEvaluator(dataset, card.class_names, card.thresholds)
    instances = InstanceAPEvaluator(dataset, card.class_names)
    evaluators = DatasetEvaluators([label_maps, instances])
    photos = my_share(dataset.photos)
    inputs = [[{"image_id": photo.id, "file_name": photo.path}] for photo in photos]
    results = (
        inference_on_dataset(partial(_find, card, network), inputs, evaluators)
        if inputs
        else evaluators.evaluate()
    )
    windows = []
    if NORMAL_SKIN in card.class_names:
        measure = partial(_measure, card, network)
        windows = gather_lists([false_share_of_window(photo, card.class_names, measure) for photo in photos])
    if not comm.is_main_process():
        return {}
    if windows:
        results["pixels"]["false_area_clear_windows"] = 100 * mean(windows)
    figures = {
        task: {k: v if math.isfinite(v) else None for k, v in found.items()}
        for task, found in results.items()
    }
    for record, ranking in zip(label_maps.records, instances.rankings.values(), strict=False):
        record["ranking"] = ranking
    report = {"class_names": card.class_names, "thresholds": vars(card.thresholds), "figures": figures}
    write_json(folder / f"{name}.json", report | {"photos": label_maps.records})
    logger.info(f"Results on {name}:\n" + "\n\n".join(_table(task, found) for task, found in figures.items()))
    return figures


def _find(card: ModelCard, network: Network, batch: list[dict[str, Any]]) -> list[dict[str, Any]]:
    photos = (card.framing.read(item["file_name"]) for item in batch)
    return [{"findings": card.framing.scan(photo.pixels, photo.size, network)} for photo in photos]


def _measure(card: ModelCard, network: Network, pixels: np.ndarray) -> Segmentation:
    size = pixels.shape[0], pixels.shape[1]
    return segment(card.framing.scan(pixels, size, network), size, card.class_names, card.thresholds)


def _table(task: str, figures: dict[str, float | None]) -> str:
    """A row for each figure and a column for each class."""
    rows: dict[str, dict[str, Any]] = {}
    for key, value in figures.items():
        figure, _, class_name = key.partition("/")
        rows.setdefault(figure, {task: figure})[class_name or "overall"] = (
            "undefined" if value is None else f"{value:.4f}"
        )
    return tabulate(list(rows.values()), headers="keys", disable_numparse=True)
