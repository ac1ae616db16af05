"""Figures from counts. Undefined is NaN. Confusion matrices are (..., true label, found label)."""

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
    """Of the values that are defined."""
    return float(ratio(np.nansum(values), np.isfinite(values).sum()))


def confusion(truth: np.ndarray, found: np.ndarray, classes: int) -> np.ndarray:
    side = classes + 1
    return np.bincount((truth.astype(np.uint16) * side + found).ravel(), minlength=side**2).reshape(
        side, side
    )


def outcomes(matrices: np.ndarray, labels: slice) -> np.ndarray:
    """TP, FP, FN and TN (4, ...) of `labels` taken as one class."""
    hits = matrices[..., labels, labels].sum((-2, -1))
    found, true = matrices[..., labels].sum((-2, -1)), matrices[..., labels, :].sum((-2, -1))
    return np.array([hits, found - hits, true - hits, matrices.sum((-2, -1)) - found - true + hits])


def outcomes_of_all_classes(matrices: np.ndarray) -> np.ndarray:
    """The paper's "psoriasis + normal skin": the `outcomes` of the classes, added."""
    return np.sum([outcomes(matrices, slice(k, k + 1)) for k in range(1, matrices.shape[-1])], axis=0)


def scores(counts: np.ndarray) -> dict[str, np.ndarray]:
    """From TP, FP, FN and TN. Over pixels, the paper's F1 is Dice."""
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


def lesion_labels(class_names: Sequence[str]) -> slice:
    return slice(1, count_lesion_classes(class_names) + 1)


def lesion_dice(matrices: np.ndarray, class_names: Sequence[str]) -> float:
    """Pooled over photos (P, C + 1, C + 1)."""
    return float(scores(outcomes(matrices.sum(0), lesion_labels(class_names)))["dice"])


def pixel_figures(matrices: np.ndarray, class_names: Sequence[str]) -> dict[str, float]:
    """`<score>/<class>` pooled, and `photo_<score>/<class>` averaged over the photos that have the class."""
    counts = {name: outcomes(matrices, slice(k, k + 1)) for k, name in enumerate(class_names, 1)}
    if len(class_names) > 1:
        counts[ALL_CLASSES] = outcomes_of_all_classes(matrices)
    if count_lesion_classes(class_names) > 1:
        counts[ANY_LESION] = outcomes(matrices, lesion_labels(class_names))
    figures: dict[str, float] = {}
    for name, by_photo in counts.items():
        figures |= {f"{score}/{name}": float(value) for score, value in scores(by_photo.sum(1)).items()}
        present = by_photo[:, by_photo[0] + by_photo[2] > 0]
        figures |= {f"photo_{score}/{name}": mean(values) for score, values in scores(present).items()}
    return figures


def found_lesions(truth: list[Region], found: list[Region]) -> list[bool]:
    """Which true lesions are matched, one to one, by a found one of whatever class."""
    pairs = dict(match_masks([r.mask for r in truth], [r.mask for r in found], SAME_LESION_IOU))
    return [index in pairs for index in range(len(truth))]


def count_lesions(truth: list[Region], found: list[Region]) -> tuple[int, int, int]:
    """How many are matched, how many are true and how many found."""
    return sum(found_lesions(truth, found)), len(truth), len(found)


def lesion_figures(counts: np.ndarray) -> dict[str, float]:
    """From each photo's `count_lesions` (P, 3)."""
    matched, true, found = counts.sum(0)
    errors = counts[:, 2] - counts[:, 1]
    return {
        "precision": float(ratio(matched, found)),
        "recall": float(ratio(matched, true)),
        "f1": float(ratio(2 * matched, true + found)),
        "count_error": mean(np.abs(errors)),
        "count_bias": mean(errors),
    }
