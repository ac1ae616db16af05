"""A trained model learns what its training photos look like, so that it can withhold figures on others."""

from collections import Counter

import numpy as np
import torch

from ..data.cache import cache_photos
from ..data.selection import TrainingData
from ..labels.dataset import spread
from ..photo.classes import NORMAL_SKIN
from ..runs.network import TorchNetwork
from ..runs.strangeness import Statistics, fit_statistics, strangeness
from ..structures.card import Familiarity, ModelCard
from ..structures.measuring import faults_of
from ..structures.segmentation import paint_labels

WINDOWS_PER_SOURCE, WINDOWS_PER_PHOTO = 128, 4
MAX_PATCHES = 400  # of a window
FOLDS = 5
MIN_PHOTOS = 10  # Fewer say too little of how photos vary.
# The limit passes this share of each source. A model that has seen no clear skin finds lesions on
# healthy people, so it must be stricter.
PASSED, PASSED_WITHOUT_CLEAR = 0.99, 0.9
USUAL = 0.2


def learn_familiarity(
    network: TorchNetwork, card: ModelCard, data: TrainingData
) -> tuple[Familiarity, Statistics | None]:
    """The limit comes from photos held out of the statistics by patient, as new photos will be."""
    framing, rows, faults = card.framing, [], Counter[str]()
    is_tiled = bool(framing.long_side)
    for source, photos in enumerate((data.labelled + data.val, data.clear + data.bare, data.unlabelled)):
        photos = spread(photos, WINDOWS_PER_SOURCE // (2 if is_tiled else 1))
        for photo, sample in zip(photos, cache_photos(photos, card.class_names, framing, 2), strict=True):
            sample = sample.subject or sample
            windows = framing.windows(sample.pixels, framing.working_size(sample.size))
            patches, weights = map(
                torch.cat, zip(*map(network.patches, spread(windows, WINDOWS_PER_PHOTO)), strict=True)
            )
            step = -(-len(patches) // MAX_PATCHES)
            rows.append((source, photo.portable_group, patches[::step], weights[::step]))
            labels = paint_labels(sample.regions, sample.pixels.shape[:2])
            faults.update(faults_of(sample.pixels, labels, sample.size, framing))
    usual = tuple(sorted(fault for fault, count in faults.items() if count > USUAL * len(rows)))
    fold_of = {group: place % FOLDS for place, group in enumerate(sorted({row[1] for row in rows}))}
    if len(rows) < MIN_PHOTOS or len(fold_of) < 2:
        return Familiarity(None, usual), None

    held_out: dict[int, list[float]] = {}
    for fold in set(fold_of.values()):
        statistics = fit_statistics(torch.cat([row[2] for row in rows if fold_of[row[1]] != fold]))
        for source, group, patches, weights in rows:
            if fold_of[group] == fold:
                total, weight = strangeness(statistics, patches, weights).tolist()
                held_out.setdefault(source, []).append(total / weight)
    has_seen_clear = data.clear or data.bare or any(photo.status == "clear" for photo in data.labelled)
    passed = PASSED if has_seen_clear or NORMAL_SKIN not in card.class_names else PASSED_WITHOUT_CLEAR
    limit = max(float(np.quantile(found, passed, method="higher")) for found in held_out.values())
    return Familiarity(limit, usual), fit_statistics(torch.cat([row[2] for row in rows]))
