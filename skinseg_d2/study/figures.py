"""A run's figures follow from its records, each (B,) under `weights` (B, P)."""

from itertools import compress

import numpy as np

from ..clinical.agreement import icc, quadratic_kappa, weighted_mean
from ..clinical.pasi import area_score, measured_percent
from ..structures.metrics import lesion_outcomes, outcomes_of_all_classes, ratio, scores_against_truth
from ..structures.review import REASONS
from .scored_run import ScoredRun
from .statistics import Samples, average_precision, if_enough, spearman
from .terms import INSTANCES

FALSE_ALARM_PERCENT = 1


def overlap(counts: np.ndarray, weights: np.ndarray) -> Samples:
    """The two Dice figures follow from each photo's `outcomes` (4, P)."""
    return {
        "lesion Dice": scores_against_truth(counts @ weights.T)["dice"],
        "Dice by photo": weighted_mean(scores_against_truth(counts)["dice"], weights),
    }


def share_agreement(first: np.ndarray, second: np.ndarray, weights: np.ndarray) -> Samples:
    grades = [
        [area_score(measured_percent(s / 100)) if s >= 0 else np.nan for s in x] for x in (first, second)
    ]
    return {
        "share ICC": icc(first, second, weights),
        "area score kappa": quadratic_kappa(grades[0], grades[1], weights),
    }


def main_figures(run: ScoredRun, weights: np.ndarray) -> Samples:
    """The main figures are the Dice and the error of what the model is for: the share or else the count."""
    name, errors = _amount_errors(run)
    return overlap(run.lesion_outcomes(), weights) | {name: weighted_mean(errors, weights)}


def all_figures(run: ScoredRun, weights: np.ndarray) -> Samples:
    figures = main_figures(run, weights)
    if run.marks_skin:
        # Any error at all would give clear photos an agreement of 0.
        has_lesions = np.where(weights @ run.counts[0] > 0, 1, np.nan)
        figures |= {name: v * has_lesions for name, v in share_agreement(*run.shares, weights).items()}
    figures["lesion F1"] = scores_against_truth(lesion_outcomes(weights @ run.column("lesions")))["f1"]
    figures["count error"] = weighted_mean(np.abs(np.subtract(*run.counts)), weights)
    figures |= _paper_figures(run, weights, "confusion")
    if "ranking" in run.records[0]:
        key = "instance_confusion" if "instance_confusion" in run.records[0] else "confusion"
        alone = {"lesion Dice": overlap(run.lesion_outcomes(key), weights)["lesion Dice"]}
        figures |= {INSTANCES + name: v for name, v in (alone | _paper_figures(run, weights, key)).items()}
        by_class = zip(*(record["ranking"] for record in run.records), strict=True)
        figures["mask AP50"] = weighted_mean(np.array([average_precision(weights, p) for p in by_class]))
    return figures


def summary(run: ScoredRun, weights: np.ndarray) -> Samples:
    measured = 100 * weighted_mean(run.measured, weights)
    return {"photos": weights[:1].sum(1), **main_figures(run, weights), "measured, %": measured}


def measured_beside_all(run: ScoredRun, weights: np.ndarray) -> Samples:
    if not run.knows_reasons:
        return {}
    figures = {"measured, %": 100 * weighted_mean(run.measured, weights)}
    measured = _of_photos(run, weights * run.measured, main_figures(run, weights * run.measured))
    for name, values in main_figures(run, weights).items():
        figures |= {f"{name}: measured": measured[name], f"{name}: all": values}
    return figures


def withheld_by_reason(run: ScoredRun, weights: np.ndarray, reasons: list[str]) -> Samples:
    return {
        REASONS[key].title if key in REASONS else key: weights[:1]
        @ [key in r["reasons"] for r in run.records]
        for key in (reasons if run.knows_reasons else ())
    }


def clear_photo_figures(run: ScoredRun, weights: np.ndarray) -> Samples:
    """These figures are of the photos that have no lesion: of them all, and of those that were measured."""
    hits, false, missed, rejected = run.lesion_outcomes()
    if not (weights := weights * (hits + missed == 0))[0].any():
        return {}
    name = "mean share, %" if run.marks_skin else "mean area, %"
    found = np.nan_to_num(run.column("shares")[:, 1]) if run.marks_skin else ratio(false, false + rejected)
    figures = {}
    parts = {"all": weights} | ({"measured": weights * run.measured} if run.knows_reasons else {})
    for part, drawn in parts.items():
        figures[f"photos: {part}"] = drawn[:1].sum(1)
        figures |= _of_photos(run, drawn, {f"{name}: {part}": weighted_mean(100 * found, drawn)})
        figures[f"over 1 %: {part}"] = drawn[:1] @ (100 * found > FALSE_ALARM_PERCENT)
    return figures


def certainty_figures(run: ScoredRun, weights: np.ndarray) -> Samples:
    if "certainty" not in run.records[0]:
        return {}
    counts = run.lesion_outcomes()
    name, amount_errors = _amount_errors(run)
    errors = {
        "with 1 − Dice": 1 - scores_against_truth(counts)["dice"],
        "with the wrong part of the photo": ratio(counts[1] + counts[2], counts.sum(0)),
        f"with the {name.partition(',')[0]}": amount_errors,
    }
    return {name: spearman(run.column("certainty"), values, weights) for name, values in errors.items()}


def _of_photos(run: ScoredRun, weights: np.ndarray, figures: Samples) -> Samples:
    return if_enough(len(set(compress(run.groups, weights[0]))), figures)


def _amount_errors(run: ScoredRun) -> tuple[str, np.ndarray]:
    name, amounts = ("share error, points", run.shares) if run.marks_skin else ("count error", run.counts)
    return name, np.abs(np.subtract(*amounts))


def _paper_figures(run: ScoredRun, weights: np.ndarray, key: str) -> Samples:
    found = scores_against_truth(outcomes_of_all_classes(run.column(key)) @ weights.T)
    # Without skin labels, all the skin that the model rightly marks would count against it.
    defined = 1 if run.has_skin_labels or not run.marks_skin else np.nan
    return {f"pixel {n}": found[n.lower()] * defined for n in ("precision", "recall", "accuracy", "F1")}
