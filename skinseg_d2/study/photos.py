"""These parts of a comparison run the models again, and so need the test photos themselves."""

from collections.abc import Mapping
from functools import cache, partial

import numpy as np

from ..inference.predictor import Predictor
from ..photo.draw import draw_overlay
from ..photo.pixels import shrink
from ..photo.read import Photo, read_photo
from ..structures.segmentation import paint_labels
from ..utils.timing import time_in_turn
from .comparison import Comparison
from .robustness import CORRUPTIONS, MOSAIC, MOSAIC_SIZE, VIEWS, Robustness, make_mosaic, takes_mosaics
from .scored_run import ScoredRun
from .statistics import Samples
from .tables import FigureRow, FigureTable, Overlays

TIMED_PHOTOS, WORST_PHOTOS, SHOWN_SIDE = 8, 6, 680


def speed_table(comparison: Comparison, predictors: Mapping[str, Predictor], mosaics: bool) -> FigureTable:
    def measure(predictor: Predictor, photos: list[Photo]) -> None:
        for photo in photos:
            predictor(photo)

    photos = [read_photo(photo.path) for photo in comparison.runs[0].photos[:TIMED_PHOTOS]]
    timed = {"frames a second": photos}
    if mosaics and all(takes_mosaics(runs[0]) for runs in comparison.arms.values()):
        timed[f"frames a second, {MOSAIC}"] = [
            Photo(make_mosaic([p.pixels for p in photos[:4]]), MOSAIC_SIZE)
        ]
    rows: dict[FigureRow, Samples] = {FigureRow(arm): {} for arm in predictors}
    for name, batch in timed.items():
        work = {arm: partial(measure, predictor, batch) for arm, predictor in predictors.items()}
        for arm, seconds in time_in_turn(work, repeats=3).items():
            rows[FigureRow(arm)][name] = np.array([len(batch) / seconds])
    note = "The arms took turns on the computer that made this comparison."
    return FigureTable.of("Speed", note, rows, "frames a second")


def robustness_tables(comparison: Comparison) -> list[FigureTable]:
    @cache
    def robustness(run: ScoredRun) -> Robustness:
        return Robustness.measure(run, Predictor(run.folder))

    def moves(run: ScoredRun, weights: np.ndarray, change: str) -> Samples:
        return robustness(run).moves(change, weights)

    def table(title: str, note: str, changes: Mapping[str, object]) -> FigureTable:
        rows = {row: f for c in changes for row, f in comparison.mean(partial(moves, change=c), c).items()}
        return FigureTable.of(title, note, rows)

    return [
        table("The same skin seen otherwise", "The skin is the same, so no figure should move.", VIEWS),
        table("Worse photos", "A figure should either stay or be withheld.", CORRUPTIONS),
        FigureTable.of(
            "Change in lesion Dice on worse photos",
            "The change is from the same photos unchanged.",
            comparison.mean(lambda run, weights: robustness(run).dice_changes(weights)),
            "Dice change",
        ),
    ]


def worst_photos(comparison: Comparison, predictors: Mapping[str, Predictor]) -> list[Overlays]:
    """The worst photos are those in which the arms together get the largest share of the frame wrong."""
    counts = np.array([runs[0].lesion_outcomes() for runs in comparison.arms.values()])
    wrong = ((counts[:, 1] + counts[:, 2]) / counts.sum(1).clip(min=1)).sum(0)
    run, worst = comparison.runs[0], []
    for index in np.argsort(-wrong)[:WORST_PHOTOS]:
        labelled, names = run.photos[index], run.card.class_names
        photo = read_photo(labelled.path)
        small = shrink(photo.pixels, SHOWN_SIDE)
        pictures = [("labels", draw_overlay(small, paint_labels(labelled.regions(names), photo.size), names))]
        pictures += [
            (arm, draw_overlay(small, p(photo).labels, p.card.class_names)) for arm, p in predictors.items()
        ]
        worst.append(Overlays(labelled.name, pictures))
    return worst
