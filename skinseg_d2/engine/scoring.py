"""A finished model is scored on whole datasets, at the photos' own size."""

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
from ..labels.dataset import CocoDataset, LabelledPhoto
from ..photo.classes import NORMAL_SKIN
from ..photo.read import Photo
from ..runs.record import photo_key
from ..structures.card import ModelCard
from ..structures.framing import Network
from ..structures.looking import look
from ..structures.measuring import interpret, measure
from ..structures.metrics import mean
from ..structures.segmentation import Segmentation
from ..utils.files import write_json

Figures = dict[str, dict[str, float | None]]

logger = logging.getLogger(__name__)


def score_dataset(
    name: str, dataset: CocoDataset, card: ModelCard, network: Network, folder: Path
) -> Figures:
    """The figures are by task, None where undefined. They go to `folder`, with each photo's counts."""
    label_maps = LabelMapEvaluator(dataset, card.class_names, card.thresholds)
    instances = InstanceAPEvaluator(dataset, card.class_names, folder / name)
    evaluators = DatasetEvaluators([label_maps, instances])
    photos = my_share(dataset.photos)
    inputs = [[{"file_name": photo.path}] for photo in photos]
    results = (
        inference_on_dataset(partial(_find, card, network), inputs, evaluators)
        if inputs
        else evaluators.evaluate()
    )
    windows = []
    if NORMAL_SKIN in card.class_names:
        measured = partial(_measure, card, network)
        windows = gather_lists([false_share_of_window(photo, card.class_names, measured) for photo in photos])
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
    _hide_names(label_maps.records, dataset.photos)
    report = {"class_names": card.class_names, "thresholds": vars(card.thresholds), "figures": figures}
    write_json(folder / f"{name}.json", report | {"photos": label_maps.records})
    logger.info(f"Results on {name}:\n" + "\n\n".join(_table(task, found) for task, found in figures.items()))
    return figures


def _hide_names(records: list[dict[str, Any]], photos: list[LabelledPhoto]) -> None:
    """A run folder may be shared. A group is known by the key of its first photo."""
    groups: dict[str, str] = {}
    for record, photo in zip(records, photos, strict=True):
        record["file"] = photo_key(photo)
        record["group"] = groups.setdefault(photo.group, record["file"])


def _find(card: ModelCard, network: Network, batch: list[dict[str, Any]]) -> list[dict[str, Any]]:
    photo = card.framing.read(batch[0]["file_name"])
    findings = look(photo, card.framing, card.class_names, network)
    return [{"findings": findings, "segmentation": interpret(findings, photo, card)}]


def _measure(card: ModelCard, network: Network, pixels: np.ndarray) -> Segmentation:
    return measure(Photo(pixels, (pixels.shape[0], pixels.shape[1])), card, network)


def _table(task: str, figures: dict[str, float | None]) -> str:
    """The table has a row for each figure and a column for each class."""
    rows: dict[str, dict[str, Any]] = {}
    for key, value in figures.items():
        figure, _, class_name = key.partition("/")
        rows.setdefault(figure, {task: figure})[class_name or "overall"] = (
            "undefined" if value is None else f"{value:.4f}".removesuffix(".0000")
        )
    return tabulate(list(rows.values()), headers="keys", disable_numparse=True)
