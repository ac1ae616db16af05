"""`skinseg predict`: photos in, a folder of results with its report out."""

import pickle
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from datetime import date
from math import pi, sqrt
from pathlib import Path
from tempfile import TemporaryFile
from typing import IO

from ..clinical.acne import graded_classes
from ..inference.batch import measure_photos
from ..inference.predictor import Predictor
from ..labels.coco import LabelledPhoto
from ..photo.classes import NORMAL_SKIN
from ..photo.draw import class_colour, draw_overlay
from ..photo.pixels import shrink
from ..photo.read import Photo, find_photos
from ..structures.card import ModelCard
from ..structures.review import REASONS
from ..structures.segmentation import Segmentation
from ..utils.errors import InputError
from ..utils.ledger import claimed_folder, without_outputs
from .coco import CocoResult, detections, labelled_photo, results_writer, write_model_labels
from .page import write_page
from .preview import Preview
from .results import Failure, Result, picture_names, write_pictures, write_results

REPORT, TABLE = "report.html", "results.csv"
COCO_RESULTS = "coco_instances_results.json"
# Datumaro, the library behind CVAT, wants this folder and this form of name.
EXPORTED_LABELS = "annotations/instances_default.json"
SHOWN_SIDE = 1024


@dataclass(frozen=True)
class _Finished:
    result: Result
    detections: list[CocoResult]
    preview: Preview
    labelled: LabelledPhoto | None


def predict_photos(
    predictor: Predictor,
    inputs: Sequence[Path],
    out: Path,
    *,
    export_labels: bool = False,
    half_face: bool = False,
    inflammatory: Collection[str] = (),
) -> list[Result | Failure]:
    """Measure the photos in these files and folders, and replace the results in `out` with theirs."""
    card = predictor.card
    graded = graded_classes(half_face, inflammatory, card.class_names)
    photos = without_outputs(find_photos(inputs))
    if not photos:
        raise InputError(
            f"No photos in {', '.join(map(str, inputs))}, leaving aside skinseg's own outputs. "
            "Give photo files, or a folder that holds some."
        )
    names = [REPORT, TABLE, COCO_RESULTS, *([EXPORTED_LABELS] if export_labels else [])]
    names += [picture for _, name in photos for picture in picture_names(name)]

    def finish(index: int, photo: Photo, found: Segmentation) -> _Finished:
        path, name = photos[index]
        result = Result.of(index + 1, name, found, graded)
        pixels = shrink(photo.pixels, SHOWN_SIDE)
        write_pictures(out, name, found.labels, draw_overlay(pixels, found.labels, card.class_names))
        lesions = detections(result, found)
        labelled = labelled_photo(path, result, found, lesions) if export_labels else None
        return _Finished(result, lesions, Preview.of(pixels, found), labelled)

    outcomes: list[Result | Failure] = []
    labelled = []
    reviews = measure_photos(predictor, [path for path, _ in photos], finish)
    # The summary comes first on the page, so previews wait on disk, in a file that no kill can leave behind.
    with claimed_folder(out, "predict", names), TemporaryFile(dir=out) as previews:
        with results_writer(out / COCO_RESULTS) as add_detections:
            for index, done in enumerate(reviews):
                if isinstance(done, InputError):
                    path, name = photos[index]
                    # The report is passed on, and the folders above a photo may name people.
                    outcomes.append(
                        Failure(name, str(done).removeprefix(f"{path}: ").replace(str(path), name))
                    )
                    continue
                outcomes.append(done.result)
                add_detections(done.detections)
                pickle.dump(done.preview, previews)
                if done.labelled:
                    labelled.append((done.result.certainty, done.labelled))
        write_results(out / TABLE, outcomes, card.class_names, bool(graded))
        if export_labels:
            write_model_labels(out / EXPORTED_LABELS, labelled, card)
        previews.seek(0)
        _write_report(out / REPORT, card, outcomes, graded, previews)
    return outcomes


def _write_report(
    path: Path,
    card: ModelCard,
    outcomes: Sequence[Result | Failure],
    graded: Collection[int],
    previews: IO[bytes],
) -> None:
    names = card.class_names
    write_page(
        path,
        "predict.html",
        today=date.today(),
        card=card,
        results=[outcome for outcome in outcomes if isinstance(outcome, Result)],
        failures=[outcome for outcome in outcomes if isinstance(outcome, Failure)],
        next_preview=lambda: pickle.load(previews),
        flags=REASONS,
        normal_skin=NORMAL_SKIN,
        has_skin=NORMAL_SKIN in names,
        graded_names=[names[index] for index in sorted(graded)],
        colours={name: f"rgb{class_colour(label, names)}" for label, name in enumerate(names, 1)},
        diameter=lambda area: 2 * sqrt(area / pi),
    )


def summary_text(outcomes: Sequence[Result | Failure], out: Path) -> str:
    results = [outcome for outcome in outcomes if isinstance(outcome, Result)]
    flagged = sum(bool(result.flags) for result in results)
    return (
        f"{len(results)} measured, {flagged} to retake or review, {len(outcomes) - len(results)} failed. "
        f"Open {out / REPORT}"
    )
