"""A photo becomes a segmentation here, with the reasons to doubt it. Every interface takes this one path."""

from dataclasses import replace

import numpy as np

from ..photo.classes import NORMAL_SKIN, count_lesion_classes
from ..photo.quality import JUDGED_SIDE, photo_faults
from ..photo.read import Photo
from .card import ModelCard
from .findings import CERTAIN, Findings, Size
from .framing import Framing, Network
from .looking import cut_out, look, size_of
from .postprocessing import class_probabilities, lesion_probability, segment
from .segmentation import Segmentation
from .subject import WHOLE, in_pixels

MAX_ENLARGEMENT = 2.5
# The first limit is for a model that marks skin, and the second for one that does not.
MIN_CERTAINTY, MIN_DICE_CERTAINTY = 0.8, 0.2
# Without skin to measure against, probabilities under the first are haze, and a share of the frame under the
# second is no lesion.
HAZE, NEGLIGIBLE = 0.1, 0.001


def measure(photo: Photo, card: ModelCard, network: Network) -> Segmentation:
    return interpret(look(photo, card.framing, card.class_names, network), photo, card)


def interpret(findings: Findings, photo: Photo, card: ModelCard) -> Segmentation:
    found = segment(findings, photo.size, card.class_names, card.thresholds)
    subject, limit = WHOLE if findings.subject is None else findings.subject, card.familiarity.limit
    x1, y1, x2, y2 = in_pixels(subject, photo.size)
    pixels = photo.pixels if subject is WHOLE else cut_out(photo, subject, (JUDGED_SIDE // 2,) * 2)
    faults = faults_of(pixels, found.labels[y1:y2, x1:x2], size_of(subject, photo.size), card.framing)
    reasons = [fault for fault in faults if fault not in card.familiarity.usual_faults]
    if found.lesion_share is None and NORMAL_SKIN in card.class_names:
        return replace(found, reasons=(*reasons, "no_skin"), certainty=0.0)
    if (
        limit
        and findings.strangeness is not None
        and findings.strangeness[0] > limit * findings.strangeness[1]
    ):
        reasons.append("unfamiliar")
    certainty = certainty_of(findings, card)
    if certainty < (MIN_CERTAINTY if NORMAL_SKIN in card.class_names else MIN_DICE_CERTAINTY):
        reasons.append("unstable")
    return replace(found, reasons=tuple(reasons), certainty=certainty)


def faults_of(pixels: np.ndarray, labels: np.ndarray, size: Size, framing: Framing) -> list[str]:
    """These checks need no training data. `size` is the subject's, in the photo's own pixels."""
    needed = max(framing.tile_height, framing.tile_width) or framing.long_side or framing.window
    faults = ["too_small"] if max(size) * MAX_ENLARGEMENT < needed else []
    if framing.tile_height and not framing.source_side and framing.is_whole(size):
        faults.append("unknown_scale")
    return faults + photo_faults(pixels, labels)


def certainty_of(findings: Findings, card: ModelCard) -> float:
    """Were the model's probabilities true, this share of the skin would be labelled rightly.

    For a model that marks no skin, it is the Dice that the outlines would have.
    """
    planes = class_probabilities(findings, len(card.class_names))
    lesion = lesion_probability(planes, count_lesion_classes(card.class_names))
    counts, levels = np.bincount(lesion.ravel(), minlength=CERTAIN + 1), np.arange(CERTAIN + 1) / CERTAIN
    if NORMAL_SKIN in card.class_names:
        return float(1 - counts @ np.minimum(levels, 1 - levels) / max(planes.sum() / CERTAIN, 1))
    is_marked = levels > (card.thresholds.score if findings.probabilities is None else card.thresholds.pixel)
    levels[levels < HAZE] = 0
    slack = NEGLIGIBLE * lesion.size
    return float((2 * counts @ (levels * is_marked) + slack) / (counts @ (levels + is_marked) + slack))
