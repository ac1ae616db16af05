"""Figures follow from counts, and are NaN where undefined. Confusion matrices are (..., true, found)."""

from collections.abc import Sequence

import numpy as np

from ..photo.classes import count_lesion_classes
from ..photo.masks import match_masks
from .segmentation import Region

# Lesions are small and their labels rough, so the usual 0.5 would mostly measure outlines.
SAME_LESION_IOU = 0.25
# Class names hold no spaces, so these two cannot collide with one.
ANY_LESION, ALL_CLASSES = "any lesion", "all classes"


def ratio(part: np.ndarray | float, whole: np.ndarray | float) -> np.ndarray:
    return np.divide(part, whole, out=np.full(np.shape(whole), np.nan), where=np.asarray(whole) > 0)


def mean(values: Sequence[float] | np.ndarray) -> float:
    """The mean leaves out the values that are undefined."""
    return float(ratio(np.nansum(values), np.isfinite(values).sum()))


def confusion(truth: np.ndarray, found: np.ndarray, classes: int) -> np.ndarray:
    side = classes + 1
    return np.bincount((truth.astype(np.uint16) * side + found).ravel(), minlength=side**2).reshape(
        side, side
    )


def outcomes(matrices: np.ndarray, labels: slice) -> np.ndarray:
    """The outcomes are TP, FP, FN and TN (4, ...) of `labels` taken as one class."""
    hits = matrices[..., labels, labels].sum((-2, -1))
    found, true = matrices[..., labels].sum((-2, -1)), matrices[..., labels, :].sum((-2, -1))
    return np.array([hits, found - hits, true - hits, matrices.sum((-2, -1)) - found - true + hits])


def outcomes_of_all_classes(matrices: np.ndarray) -> np.ndarray:
    """The `outcomes` of the classes are added up, as in the paper's "psoriasis + normal skin"."""
    return np.sum([outcomes(matrices, slice(k, k + 1)) for k in range(1, matrices.shape[-1])], axis=0)


def scores(counts: np.ndarray) -> dict[str, np.ndarray]:
    """The scores follow from TP, FP, FN and TN. Over pixels, the paper's F1 is Dice."""
    hits, false, missed, rejected = counts
    dice = ratio(2 * hits, 2 * hits + false + missed)
    return {
        "dice": dice,
        "jaccard": ratio(hits, hits + false + missed),
        "precision": ratio(hits, hits + false),
        "recall": ratio(hits, hits + missed),
        "accuracy": ratio(hits + rejected, counts.sum(0)),
        "f1": dice,
    }


def scores_against_truth(counts: np.ndarray) -> dict[str, np.ndarray]:
    """These `scores` are undefined where the truth has none of the class: one stray pixel would give 0."""
    hits, _, missed, _ = counts
    return {name: np.where(hits + missed > 0, values, np.nan) for name, values in scores(counts).items()}


def lesion_labels(class_names: Sequence[str]) -> slice:
    return slice(1, count_lesion_classes(class_names) + 1)


def lesion_dice(matrices: np.ndarray, class_names: Sequence[str]) -> float:
    """The Dice is pooled over photos (P, C + 1, C + 1)."""
    return float(scores(outcomes(matrices.sum(0), lesion_labels(class_names)))["dice"])


def pixel_figures(matrices: np.ndarray, class_names: Sequence[str]) -> dict[str, float]:
    """`<score>/<class>` is pooled; `photo_<score>/<class>` is the mean of the photos with the class."""
    counts = {name: outcomes(matrices, slice(k, k + 1)) for k, name in enumerate(class_names, 1)}
    if len(class_names) > 1:
        counts[ALL_CLASSES] = outcomes_of_all_classes(matrices)
    if count_lesion_classes(class_names) > 1:
        counts[ANY_LESION] = outcomes(matrices, lesion_labels(class_names))
    figures: dict[str, float] = {}
    for name, by_photo in counts.items():
        pooled, each = scores_against_truth(by_photo.sum(1)), scores_against_truth(by_photo)
        figures |= {f"{score}/{name}": float(value) for score, value in pooled.items()}
        figures |= {f"photo_{score}/{name}": mean(values) for score, values in each.items()}
    return figures


def found_lesions(truth: list[Region], found: list[Region]) -> list[bool]:
    """A true lesion is found if it is matched, one to one, by a found one of whatever class."""
    pairs = dict(match_masks([r.mask for r in truth], [r.mask for r in found], SAME_LESION_IOU))
    return [index in pairs for index in range(len(truth))]


def count_lesions(truth: list[Region], found: list[Region]) -> tuple[int, int, int]:
    """The counts are of the matched, the true and the found lesions."""
    return sum(found_lesions(truth, found)), len(truth), len(found)


def lesion_outcomes(counts: np.ndarray) -> np.ndarray:
    """Lesions' TP, FP, FN and TN (4, ...) follow from `count_lesions` (..., 3). None is a true negative."""
    matched, true, found = np.moveaxis(counts, -1, 0)
    return np.array([matched, found - matched, true - matched, np.zeros_like(matched)])


def lesion_figures(counts: np.ndarray) -> dict[str, float]:
    """The figures follow from each photo's `count_lesions` (P, 3)."""
    found, errors = scores(lesion_outcomes(counts.sum(0))), counts[:, 2] - counts[:, 1]
    matching = {name: float(found[name]) for name in ("precision", "recall", "f1")}
    return matching | {"count_error": mean(np.abs(errors)), "count_bias": mean(errors)}
