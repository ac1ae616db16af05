"""The files that cover a whole results folder are written anew from its records."""

import json
from base64 import b64encode
from collections.abc import Callable, Sequence
from datetime import date
from pathlib import Path
from typing import Any
from urllib.parse import quote

from ..photo.classes import NORMAL_SKIN
from ..photo.draw import class_colour
from ..photo.markers import NO_AREA
from ..structures.card import ModelCard
from ..structures.review import REASONS
from ..utils.files import write_json
from .coco import labelled_photo, write_detections, write_model_labels
from .figures import Figure
from .folder import EARLIER, ResultsFolder, picture_names
from .page import write_page
from .results import Result, result_row, write_lesions, write_results

REPORT, TABLE, JSON_TABLE, LESIONS = "report.html", "results.csv", "results.json", "lesions.csv"
COCO_RESULTS, EARLIER_TABLE = "coco_instances_results.json", f"{EARLIER}/results.csv"
# Datumaro, the library behind CVAT, wants this folder and this form of name.
EXPORTED_LABELS = "annotations/instances_default.json"
# Up to this size the page holds every preview, and needs no other file. Beyond it, it holds thumbnails.
MAX_EMBEDDED_BYTES = 16_000_000


def summary_names(scaled: bool, exported: bool) -> list[str]:
    return [TABLE, JSON_TABLE, COCO_RESULTS, REPORT, *[LESIONS] * scaled, *[EXPORTED_LABELS] * exported]


def write_summaries(
    folder: ResultsFolder,
    names: Sequence[str],
    card: ModelCard,
    figures: Sequence[Figure],
    settings: dict[str, Any],
) -> None:
    results = folder.in_order()
    measured = [result for result in results if not result.error]
    lesions = (json.loads(folder.part(one, "detections")) for one in measured if one.status == "ok")
    writers: dict[str, Callable[[Path], None]] = {
        TABLE: lambda path: write_results(path, results, figures),
        JSON_TABLE: lambda path: write_json(
            path, settings | {"photos": [result_row(one, figures) for one in results]}
        ),
        COCO_RESULTS: lambda path: write_detections(
            path, (folder.part(one, "detections") for one in measured)
        ),
        LESIONS: lambda path: write_lesions(path, lesions, card.class_names),
        EXPORTED_LABELS: lambda path: _write_labels(path, folder, measured, card),
        EARLIER_TABLE: lambda path: write_results(path, folder.earlier(), figures),
        REPORT: lambda path: _write_report(path, folder, results, card, figures, settings),
    }
    for name in names:
        folder.ledger.write_with(name, writers[name])


def _write_labels(path: Path, folder: ResultsFolder, results: Sequence[Result], card: ModelCard) -> None:
    ranked = sorted(results, key=lambda result: result.urgency)
    exported = ((result, json.loads(folder.part(result, "shapes"))) for result in ranked)
    photos = [labelled_photo(Path(one.name), one, shapes) for one, shapes in exported if shapes is not None]
    write_model_labels(path, photos, card)


def _write_report(
    path: Path,
    folder: ResultsFolder,
    results: Sequence[Result],
    card: ModelCard,
    figures: Sequence[Figure],
    settings: dict[str, Any],
) -> None:
    measured = sorted((one for one in results if not one.error), key=lambda one: one.status != "review")
    embedded = _previews_fit(folder, measured)

    def picture(result: Result) -> dict[str, Any]:
        _, overlay, preview = picture_names(result.name)
        if embedded and folder.ledger.exists(preview):
            jpeg = b64encode((folder.path / preview).read_bytes()).decode()
            return json.loads(folder.part(result, "outlines")) | {"jpeg": jpeg}
        files = [quote(name, errors="surrogateescape") for name in (overlay, preview)]
        return json.loads(folder.part(result, "thumbnail")) | {"files": files}

    write_page(
        path,
        "predict.html",
        today=date.today(),
        card=card,
        options=settings["options"],
        results=measured,
        failures=[result for result in results if result.error],
        figures=[figure for figure in figures if figure.title],
        scaled=any(figure.column == "lesion_cm2" for figure in figures),
        picture=picture,
        embedded=embedded,
        reasons=REASONS,
        no_area=NO_AREA,
        normal_skin=NORMAL_SKIN,
        colours={
            name: f"rgb{class_colour(n, card.class_names)}" for n, name in enumerate(card.class_names, 1)
        },
    )


def _previews_fit(folder: ResultsFolder, results: Sequence[Result]) -> bool:
    size = 0.0
    for result in results:
        if folder.ledger.exists(preview := picture_names(result.name)[2]):
            size += 4 / 3 * (folder.path / preview).stat().st_size + len(folder.part(result, "outlines"))
        if size > MAX_EMBEDDED_BYTES:
            return False
    return True
