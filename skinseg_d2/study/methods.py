"""A methods paragraph is drafted from what the runs themselves recorded."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from ..photo.classes import NORMAL_SKIN
from ..structures.card import ModelCard
from .comparison import Comparison
from .statistics import RESAMPLES

ARCHITECTURES = {
    "YolactPlusPlus": "YOLACT++",
    "GeneralizedRCNN": "Mask R-CNN",
    "SkinSegmentor": "semantic segmentation",
}
TIMM_BACKBONES = ("build_timm_encoder", "build_timm_fpn_backbone", "build_yolact_fpn_backbone")
OPTIMISERS = {"sgd": "SGD", "adamw": "AdamW"}
METHODS = {"bcp": "bidirectional copy-paste", "mean_teacher": "Mean Teacher", "unimatch": "UniMatch"}
TEACHERS = {
    "ema": "a moving average of itself",
    "dinov2": "a model built on {}",
    "both": "a model built on {} and a moving average of itself",
}
STATISTICS = (
    f"Intervals are 95 % percentile intervals from {RESAMPLES:,} bootstrap resamplings of the groups of "
    "photos, the same for every model and rater, so that differences are paired. They cover the choice of "
    "photos and not the randomness of training, and are not adjusted for multiple comparisons."
)


def describe_model(name: str, card: ModelCard, runs: Sequence[Mapping[str, Any]]) -> str:
    """`runs` has the settings of each of the arm's runs. An exported model has none."""
    classes = _listed(name.replace("_", " ") for name in card.class_names)
    kind = ARCHITECTURES.get(card.architecture, card.architecture)
    text = f"The model {name} ({kind}, window of {card.framing.window} pixels) marks {classes}."
    if not any(runs):
        return f"{text} It was trained and tuned on {_listed(card.trained_on)}."
    settings = runs[0]

    def over_runs(key: str) -> str:
        return _listed(name for run in runs for name in run[key])

    if settings["MODEL.BACKBONE.NAME"] in TIMM_BACKBONES:
        is_pretrained = settings["MODEL.TIMM.PRETRAINED"] or settings["MODEL.TIMM.FILE"]
        text += f" Its encoder is {'the pretrained ' if is_pretrained else ''}{settings['MODEL.TIMM.NAME']}."
    if settings["MODEL.WEIGHTS"]:
        text += " Training started from an earlier model's weights."
    optimiser = OPTIMISERS.get(settings["SOLVER.OPTIMIZER"], settings["SOLVER.OPTIMIZER"])
    text += (
        f" It was trained on {over_runs('DATASETS.TRAIN')} for {settings['SOLVER.MAX_ITER']:,} steps of "
        f"{settings['SOLVER.IMS_PER_BATCH']} images, with {optimiser} at a base learning rate of "
        f"{settings['SOLVER.BASE_LR']:g}."
    )
    if (fraction := settings["BCP.LABELLED_FRACTION"]) < 1:
        text += f" Only {100 * fraction:g} % of these photos kept their labels."
    if settings["BCP.ENABLED"] and settings["BCP.METHOD"] != "labelled_only":
        method = settings["BCP.METHOD"]
        teacher = TEACHERS[settings["BCP.TEACHER"]].format(settings["BCP.DINOV2.NAME"])
        text += (
            f" It also learnt from unlabelled photos, by {METHODS.get(method, method)}, taught by {teacher}."
        )
    if settings["DATASETS.CLEAR_DIR"]:
        text += " It also learnt from photos that were known to have no lesion."
    if settings["DATASETS.VAL"]:
        text += f" The checkpoint and its thresholds were chosen on {over_runs('DATASETS.VAL')}."
    if len(runs) > 1:
        seeds = _listed(str(run["SEED"]) for run in runs)
        text += f" Its figures are the mean of {len(runs)} runs, one for each split and seed ({seeds})."
    return text


def describe_test_set(comparison: Comparison) -> str:
    runs = comparison.splits.values()
    photos, clear = sum(len(run.records) for run in runs), sum((run.counts[0] == 0).sum() for run in runs)
    text = f"{_listed(comparison.arms)} {'was' if len(comparison.arms) == 1 else 'were'} scored on "
    text += f"{comparison.title}: {photos} photos in {len(comparison.resampling.draws)} groups"
    text += f", {clear} of them with no lesion" if clear else ""
    unlabelled = all(run.marks_skin and not run.has_skin_labels for run in runs)
    return text + (f", without labels of {NORMAL_SKIN.replace('_', ' ')}." if unlabelled else ".")


def describe_raters(photos_by_person: Mapping[str, int], photos: int) -> str:
    fewest, most = min(photos_by_person.values()), max(photos_by_person.values())
    each = f"{fewest} to {most}" if fewest < most else most
    return (
        f"Agreement was measured on {photos} photos with {len(photos_by_person)} rater(s), who each outlined "
        f"{each} of them. Each rater was compared with each other one, and with the pixels marked by at "
        "least half of the other people who outlined that photo, by Dice, Cohen's kappa, ICC(2,1) and "
        "Bland–Altman limits of agreement."
    )


def _listed(words: Iterable[str]) -> str:
    *others, last = list(dict.fromkeys(words)) or ["no named dataset"]
    return f"{', '.join(others)} and {last}" if others else last
