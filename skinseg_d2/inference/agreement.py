"""Whether two ways of running one model mark the same lesions."""

from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from ..card import ModelCard
from ..data.dataset import LabelledPhoto, spread
from ..engine.configuration import load_config
from ..engine.datasets import photos_of
from ..engine.run_folder import RunFolder
from ..errors import InputError
from ..evaluation.metrics import confusion, lesion_dice
from ..photo.findings import Findings
from ..photo.framing import Network
from ..photo.labelling import instance_labels, segment
from ..photo.segmentation import paint_labels

MAX_PHOTOS = 64


def labelled_val_photos(run: RunFolder) -> list[LabelledPhoto]:
    if photos := photos_of(load_config(run.config_file), "VAL"):
        return photos
    raise InputError(f"{run.path} was trained with no DATASETS.VAL.")


def val_photos(run: RunFolder) -> list[Path]:
    return [photo.path for photo in spread(labelled_val_photos(run), MAX_PHOTOS)]


def true_dice(card: ModelCard, network: Network, photos: Sequence[LabelledPhoto]) -> float:
    """The pooled lesion Dice of `network` against the photos' labels."""
    names, matrices = card.class_names, []
    for photo in photos:
        labels = segment(
            card.framing.scan_file(photo.path, network), photo.size, names, card.thresholds
        ).labels
        matrices.append(confusion(paint_labels(photo.regions(names), photo.size), labels, len(names)))
    return lesion_dice(np.array(matrices), names)


def lesion_agreement(
    card: ModelCard, first: Network, second: Network, photos: Sequence[Path]
) -> dict[str, float]:
    """The Dice between their lesion pixels, pooled over `photos`, for each map in which either marks any."""
    matrices = defaultdict(list)
    for path in photos:
        one, other = (_maps(card, card.framing.scan_file(path, network)) for network in (first, second))
        for name in one:
            matrices[name].append(confusion(one[name], other[name], len(card.class_names)))
    dice = {name: lesion_dice(np.array(counts), card.class_names) for name, counts in matrices.items()}
    return {name: value for name, value in dice.items() if not np.isnan(value)}


def _maps(card: ModelCard, findings: Findings) -> dict[str, np.ndarray]:
    maps = {"label maps": segment(findings, findings.size, card.class_names, card.thresholds).labels}
    if findings.detections is not None and findings.probabilities is not None:
        # The semantic head draws this model's label map, which would hide a fault in the detections.
        maps["instances"] = instance_labels(findings, findings.size, card.thresholds.score)
    return maps
