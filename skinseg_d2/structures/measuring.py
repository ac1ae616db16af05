"""A photo becomes a segmentation here, with the reasons to doubt it. Every interface takes this one path."""

from dataclasses import replace
from statistics import fmean

from ..photo.classes import NORMAL_SKIN
from ..photo.quality import photo_faults
from ..photo.read import Photo
from .card import ModelCard
from .framing import Network
from .postprocessing import segment
from .segmentation import Segmentation


def measure(photo: Photo, card: ModelCard, network: Network) -> Segmentation:
    findings = card.framing.scan(photo.pixels, photo.size, network)
    found = segment(findings, photo.size, card.class_names, card.thresholds)
    reasons = photo_faults(photo.pixels, found.labels)
    if found.lesion_share is None and NORMAL_SKIN in card.class_names:
        reasons.append("no_skin")
    certainty = fmean([lesion.score for lesion in found.lesions] or [1.0])
    return replace(found, reasons=tuple(reasons), certainty=certainty)
