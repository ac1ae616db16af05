"""These checks tell whether two ways of running one model mark the same lesions."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from pathlib import Path

import numpy as np

from ..config_loader import load_config
from ..data.selection import photos_of
from ..labels.dataset import LabelledPhoto, spread
from ..runs.folder import RunFolder
from ..structures.card import ModelCard
from ..structures.findings import Findings, Size
from ..structures.framing import Network
from ..structures.looking import look
from ..structures.metrics import confusion, lesion_dice
from ..structures.postprocessing import instance_labels, label_map
from ..structures.segmentation import paint_labels
from ..utils.errors import InputError

MAX_PHOTOS = 64


def labelled_val_photos(run: RunFolder) -> list[LabelledPhoto]:
    if photos := photos_of(load_config(run.config_file), "VAL"):
        return photos
    raise InputError(f"{run.path} was trained with no DATASETS.VAL.")


def val_photos(run: RunFolder) -> list[Path]:
    return [photo.path for photo in spread(labelled_val_photos(run), MAX_PHOTOS)]


def scan_with_each(
    card: ModelCard, networks: Sequence[Network], paths: Iterable[Path]
) -> list[tuple[Findings, ...]]:
    """Each network gets its findings in each photo. A photo is decoded once."""
    framing, names = card.framing, card.class_names
    by_photo = [
        [look(photo, framing, names, network) for network in networks] for photo in map(framing.read, paths)
    ]
    return list(zip(*by_photo, strict=True))


def labels_of(card: ModelCard, findings: Findings, size: Size) -> np.ndarray:
    return label_map(findings, size, card.class_names, card.thresholds)


def true_dice(photos: Sequence[LabelledPhoto], names: Sequence[str], maps: Iterable[np.ndarray]) -> float:
    """The lesion Dice of a label map for each photo is pooled, against the photos' labels."""
    matrices = [
        confusion(paint_labels(photo.regions(names), photo.size), labels, len(names))
        for photo, labels in zip(photos, maps, strict=True)
    ]
    return lesion_dice(np.array(matrices), names)


def lesion_agreement(
    card: ModelCard, first: Iterable[Findings], second: Iterable[Findings]
) -> dict[str, float]:
    """The Dice between their lesion pixels is pooled over the photos, for each map that marks any."""
    matrices = defaultdict(list)
    for pair in zip(first, second, strict=True):
        one, other = (_maps(card, findings, pair[0].size) for findings in pair)
        for name in one:
            matrices[name].append(confusion(one[name], other[name], len(card.class_names)))
    dice = {name: lesion_dice(np.array(counts), card.class_names) for name, counts in matrices.items()}
    return {name: value for name, value in dice.items() if not np.isnan(value)}


def _maps(card: ModelCard, findings: Findings, size: Size) -> dict[str, np.ndarray]:
    maps = {"label maps": labels_of(card, findings, size)}
    if findings.detections is not None and findings.probabilities is not None:
        # The semantic head draws this model's label map, which would hide a fault in the detections.
        maps["instances"] = instance_labels(findings, size, card.thresholds.score)
    return maps
