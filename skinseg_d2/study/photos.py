"""The parts of a comparison that need the test photos themselves."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from ..config_loader import load_config
from ..data.catalog import load_dataset
from ..inference.predictor import Predictor
from ..labels.dataset import LabelledPhoto
from ..photo.classes import NORMAL_SKIN
from ..photo.draw import draw_overlay
from ..photo.pixels import resize
from ..photo.read import Photo, read_photo
from ..photo.tone import apparent_tone
from ..runs.folder import RunFolder
from ..structures.metrics import confusion, lesion_labels, outcomes
from ..structures.segmentation import paint_labels
from ..utils.errors import InputError
from ..utils.timing import time_in_turn
from .corruptions import CORRUPTIONS, MOSAIC, MOSAIC_SIZE, make_mosaic, quarters_of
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


def frames_per_second(runs: Mapping[str, ScoredRun], robustness: bool) -> dict[str, dict[str, float]]:
    """From decoded photos to label maps and lesions, the arms taking turns."""
    photos = [read_photo(photo.path) for photo in scored_photos(next(iter(runs.values())))[:TIMED_PHOTOS]]
    speeds = {"frames a second": _time(runs, photos)}
    if robustness and all(map(_takes_mosaics, runs.values())):
        mosaic = Photo(make_mosaic([photo.pixels for photo in photos[:4]]), MOSAIC_SIZE)
        speeds[f"frames a second, {MOSAIC}"] = _time(runs, [mosaic])
    return speeds


def _takes_mosaics(run: ScoredRun) -> bool:
    """A model of tiles expects skin at the scale that it was trained on."""
    return not run.card.framing.tile_height


def _time(runs: Mapping[str, ScoredRun], photos: Sequence[Photo]) -> dict[str, float]:
    def measure(predictor: Predictor) -> None:
        for photo in photos:
            predictor(photo)

    work = {arm: partial(measure, run.predictor) for arm, run in runs.items()}
    return {arm: len(photos) / seconds for arm, seconds in time_in_turn(work, repeats=3).items()}


def corrupted(run: ScoredRun, predictor: Predictor) -> dict[str, ScoredRun]:
    """The run's pixel counts under each corruption, and in mosaics, at its own thresholds."""
    photos, names = scored_photos(run), run.card.class_names
    records: dict[str, list] = defaultdict(list)
    for first in range(0, len(photos), 4):
        four = [read_photo(photo.path).pixels for photo in photos[first : first + 4]]
        found = {name: [predictor(change(p)).labels for p in four] for name, change in CORRUPTIONS.items()}
        if _takes_mosaics(run):
            found[MOSAIC] = quarters_of(predictor(make_mosaic(four)).labels, [p.shape[:2] for p in four])
        truths = [paint_labels(photo.regions(names), photo.size) for photo in photos[first : first + 4]]
        for name, maps in found.items():
            pairs = zip(truths, maps, strict=True)
            records[name] += [{"confusion": confusion(*pair, len(names))} for pair in pairs]
    return {name: replace(run, records=counts) for name, counts in records.items()}


def worst_photos(runs: Mapping[str, ScoredRun]) -> list[WorstPhoto]:
    """Those in which the arms together get the largest share of the frame wrong."""
    wrong = np.zeros(len(next(iter(runs.values())).records))
    for run in runs.values():
        counts = outcomes(run.column("confusion"), lesion_labels(run.card.class_names))
        wrong += (counts[1] + counts[2]) / counts.sum(0)
    predictors = [run.predictor for run in runs.values()]
    photos, names, worst = scored_photos(run), run.card.class_names, []
    for index in np.argsort(-wrong)[:WORST_PHOTOS]:
        labelled, photo = photos[index], read_photo(photos[index].path)
        height, width = (max(round(side * SHOWN_SIDE / max(photo.size)), 1) for side in photo.size)
        small = resize(photo.pixels, (height, width))
        overlays = [draw_overlay(small, paint_labels(labelled.regions(names), photo.size), names)]
        overlays += [draw_overlay(small, p(photo).labels, p.card.class_names) for p in predictors]
        worst.append(WorstPhoto(labelled.name, overlays))
    return worst
