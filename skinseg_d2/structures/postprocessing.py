"""Findings and thresholds give the label map and its lesions, at any output size."""

from collections.abc import Iterable, Sequence

import cv2
import numpy as np

from ..photo.classes import count_lesion_classes
from ..photo.masks import BoxMask
from .findings import CERTAIN, UNSCALED, Detection, Findings, Size, SoftMask, Thresholds
from .segmentation import Region, Segmentation, paint_labels
from .splitting import split_lesions

# A detection is a lesion of its own if this much of it lies outside the better ones.
MIN_NEW_SHARE = 0.5


def segment(
    findings: Findings, size: Size, class_names: Sequence[str], thresholds: Thresholds
) -> Segmentation:
    lesions = find_lesions(findings, size, count_lesion_classes(class_names), thresholds)
    return Segmentation(label_map(findings, size, class_names, thresholds), lesions, tuple(class_names))


def label_map(
    findings: Findings, size: Size, class_names: Sequence[str], thresholds: Thresholds
) -> np.ndarray:
    if findings.probabilities is None:
        return instance_labels(findings, size, thresholds.score)
    return semantic_labels(findings.probabilities, size, count_lesion_classes(class_names), thresholds.pixel)


def find_lesions(findings: Findings, size: Size, lesion_classes: int, thresholds: Thresholds) -> list[Region]:
    """The lesions come best first. They are settled in the working frame, so `size` cannot change their
    count.
    """
    if findings.probabilities is not None:
        return _semantic_lesions(findings, size, lesion_classes, thresholds)
    return _regions(_distinct_lesions(findings, lesion_classes, thresholds.score), findings, size)


def instance_labels(findings: Findings, size: Size, min_score: float) -> np.ndarray:
    detections = (detection for detection in findings.detections or [] if detection.score >= min_score)
    return paint_labels(_regions(detections, findings, size), size)


def class_probabilities(findings: Findings, classes: int) -> np.ndarray:
    """The probabilities are uint8 (classes, h, w). Without a semantic head, a mask counts by its score."""
    if findings.probabilities is not None:
        return findings.probabilities
    planes = np.zeros((classes, *findings.size), np.uint8)
    for found in findings.detections or []:
        values, left, top = found.mask.resample(UNSCALED, findings.size)
        inside = planes[found.class_index, top : top + values.shape[0], left : left + values.shape[1]]
        np.maximum(inside, (values * found.score).astype(np.uint8), out=inside)
    return planes


def _regions(detections: Iterable[Detection], findings: Findings, size: Size) -> list[Region]:
    scale = findings.scale_to(size)
    return [Region(d.class_index, d.mask.cut(scale, size), d.score) for d in detections]


def semantic_labels(
    probabilities: np.ndarray, size: Size, lesion_classes: int, threshold: float
) -> np.ndarray:
    """A pixel is lesion where the lesion classes together pass `threshold`, or else skin if likelier than
    none.
    """
    lesion = lesion_probability(probabilities, lesion_classes)
    is_lesion = _enlarged_above(lesion, size, int(threshold * CERTAIN), CERTAIN)
    if lesion_classes == 1:
        labels = is_lesion & 1
    else:
        likeliest = probabilities[:lesion_classes].argmax(0).astype(np.uint8) + 1
        labels = is_lesion & cv2.resize(likeliest, size[::-1], interpolation=cv2.INTER_NEAREST_EXACT)
    if len(probabilities) > lesion_classes:
        # Judged with the lesion counted as skin, so that no rim of background opens around a plaque.
        skin = _enlarged_above(cv2.add(lesion, probabilities[-1]), size, CERTAIN // 2, len(probabilities))
        labels |= cv2.subtract(skin, is_lesion, dst=skin)
    return labels


def _enlarged_above(values: np.ndarray, size: Size, level: int, label: int) -> np.ndarray:
    enlarged = cv2.resize(values, size[::-1])
    return cv2.threshold(enlarged, level, label, cv2.THRESH_BINARY, dst=enlarged)[1]


def lesion_probability(probabilities: np.ndarray, lesion_classes: int) -> np.ndarray:
    total = probabilities[0]
    for plane in probabilities[1:lesion_classes]:
        total = cv2.add(total, plane)
    return total


def _distinct_lesions(findings: Findings, lesion_classes: int, min_score: float) -> dict[Detection, BoxMask]:
    """Returns the lesion detections that repeat no better one, each with the pixels that are its alone."""
    taken = np.zeros(findings.size, bool)
    distinct = {}
    for detection in findings.detections or []:
        if detection.class_index < lesion_classes and detection.score >= min_score:
            mask = detection.mask.cut(UNSCALED, findings.size)
            own = BoxMask(mask.left, mask.top, mask.pixels & ~taken[mask.slices])
            if own.area > MIN_NEW_SHARE * mask.area:
                taken[mask.slices] |= own.pixels
                distinct[detection] = own
    return distinct


def _semantic_lesions(
    findings: Findings, size: Size, lesion_classes: int, thresholds: Thresholds
) -> list[Region]:
    """Returns the label map's lesion pixels, shared out among the detections or, with none, by shape."""
    assert findings.probabilities is not None
    planes = np.stack([cv2.resize(p, findings.size[::-1]) for p in findings.probabilities[:lesion_classes]])
    probability = lesion_probability(planes, lesion_classes)
    is_lesion = probability > int(thresholds.pixel * CERTAIN)
    seeds = None
    if findings.detections is not None:
        seeds = list(_distinct_lesions(findings, lesion_classes, thresholds.score).values())
    lesions = []
    for piece in split_lesions(is_lesion, probability, seeds):
        if piece.area >= thresholds.min_area:
            inside = piece.pixels.view(np.uint8)
            means = np.array([cv2.mean(plane[piece.slices], inside)[0] for plane in planes]) / CERTAIN
            if size != findings.size:
                soft = _soften(piece, probability, is_lesion)
                piece = soft.cut(findings.scale_to(size), size, thresholds.pixel)
            lesions.append(Region(int(means.argmax()), piece, min(float(means.sum()), 1.0)))
    return sorted(lesions, key=lambda lesion: -lesion.score)


def _soften(piece: BoxMask, probability: np.ndarray, is_lesion: np.ndarray) -> SoftMask:
    """Returns the probabilities in and just around `piece`, without its neighbours, for a smooth
    enlargement.
    """
    x1, y1, x2, y2 = piece.box
    x1, y1 = max(x1 - 1, 0), max(y1 - 1, 0)
    values = probability[y1 : y2 + 1, x1 : x2 + 1].copy()
    own = BoxMask(piece.left - x1, piece.top - y1, piece.pixels).full(values.shape)
    values[is_lesion[y1 : y2 + 1, x1 : x2 + 1] & ~own] = 0
    return SoftMask(values, np.array([x1, y1, x1 + values.shape[1], y1 + values.shape[0]]))
