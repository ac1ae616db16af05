"""The parts of a comparison that need the test photos themselves."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from ..bench.measure import time_in_turn
from ..data.catalog import load_dataset
from ..data.dataset import CocoDataset, LabelledPhoto
from ..engine.configuration import load_config
from ..engine.run_folder import RunFolder
from ..errors import InputError
from ..evaluation import LabelMapEvaluator
from ..evaluation.metrics import lesion_labels, outcomes
from ..inference.predictor import Predictor
from ..photo.classes import NORMAL_SKIN
from ..photo.draw import draw_overlay
from ..photo.framing import resize
from ..photo.read import Photo, read_photo
from ..photo.segmentation import paint_labels
from ..photo.tone import apparent_tone
from .corruptions import CORRUPTIONS
from .scored_run import ScoredRun

TIMED_PHOTOS, WORST_PHOTOS, SHOWN_SIDE = 8, 6, 640


@dataclass(frozen=True)
class WorstPhoto:
    """`overlays` are the truth's and then each arm's."""

    name: str
    overlays: list[np.ndarray]


def scored_photos(run: ScoredRun) -> list[LabelledPhoto]:
    """In the order of the run's records."""
    frame = load_config(RunFolder(run.folder).config_file).DATASETS.LABEL_FRAME
    by_name = {photo.name: photo for photo in load_dataset(run.dataset, frame).photos}
    if by_name.keys() != {record["file"] for record in run.records}:
        raise InputError(f"{run.dataset} no longer holds the photos that {run.folder} was scored on.")
    return [by_name[record["file"]] for record in run.records]


def skin_tones(run: ScoredRun) -> list[str | None]:
    """Of each photo's true normal skin, where it has any."""
    tones: list[str | None] = []
    for photo in scored_photos(run):
        names = run.card.class_names
        is_skin = paint_labels(photo.regions(names), photo.size) == names.index(NORMAL_SKIN) + 1
        skin = read_photo(photo.path).pixels[::4, ::4][is_skin[::4, ::4]]
        tones.append(apparent_tone(skin) if len(skin) else None)
    return tones


def frames_per_second(runs: Mapping[str, ScoredRun]) -> dict[str, float]:
    """From decoded photos to label maps and lesions, the arms taking turns."""
    photos = [read_photo(photo.path) for photo in scored_photos(next(iter(runs.values())))[:TIMED_PHOTOS]]

    def measure(predictor: Predictor) -> None:
        for photo in photos:
            predictor(photo)

    work = {arm: partial(measure, Predictor(run.folder)) for arm, run in runs.items()}
    return {arm: len(photos) / seconds for arm, seconds in time_in_turn(work, repeats=3).items()}


def corrupted(run: ScoredRun) -> dict[str, ScoredRun]:
    """The run scored again under each corruption, at its own thresholds."""
    predictor, photos = Predictor(run.folder), scored_photos(run)
    evaluator = LabelMapEvaluator(CocoDataset(run.card.class_names, photos), thresholds=run.card.thresholds)
    records: dict[str, list] = {name: [] for name in CORRUPTIONS}
    for photo in photos:
        pixels = read_photo(photo.path).pixels
        for name, corrupt in CORRUPTIONS.items():
            records[name].append(evaluator.record(photo, predictor.find(Photo(corrupt(pixels), photo.size))))
    return {name: replace(run, records=found) for name, found in records.items()}


def worst_photos(runs: Mapping[str, ScoredRun]) -> list[WorstPhoto]:
    """Those in which the arms together get the largest share of the frame wrong."""
    wrong = np.zeros(len(next(iter(runs.values())).records))
    for run in runs.values():
        counts = outcomes(run.column("confusion"), lesion_labels(run.card.class_names))
        wrong += (counts[1] + counts[2]) / counts.sum(0)
    predictors = [Predictor(run.folder) for run in runs.values()]
    photos, names, worst = scored_photos(run), run.card.class_names, []
    for index in np.argsort(-wrong)[:WORST_PHOTOS]:
        labelled, photo = photos[index], read_photo(photos[index].path)
        height, width = (max(round(side * SHOWN_SIDE / max(photo.size)), 1) for side in photo.size)
        small = resize(photo.pixels, (height, width))
        overlays = [draw_overlay(small, paint_labels(labelled.regions(names), photo.size), names)]
        overlays += [draw_overlay(small, p(photo).labels, p.card.class_names) for p in predictors]
        worst.append(WorstPhoto(labelled.name, overlays))
    return worst
