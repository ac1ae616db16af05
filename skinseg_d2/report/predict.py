"""`skinseg predict` measures photos and adds them to a results folder."""

import json
from collections.abc import Callable, Collection, Sequence
from contextlib import closing
from dataclasses import replace
from pathlib import Path
from typing import Any

from ..clinical.acne import graded_classes
from ..inference.batch import measure_photos
from ..inference.predictor import Predictor
from ..photo.read import Photo, find_photos
from ..structures.segmentation import Segmentation
from ..utils.errors import InputError
from ..utils.ledger import open_ledger, without_outputs
from ..utils.notes import some
from .figures import Figure, photo_figures
from .folder import ResultsFolder, labelme_names, own_files, picture_names, place_of, text_digest
from .photo_options import with_accepted, with_scales
from .pictures import save_photo
from .results import Result
from .summaries import EARLIER_TABLE, EXPORTED_LABELS, LESIONS, REPORT, summary_names, write_summaries

__all__ = ["REPORT", "predict_photos"]


def predict_photos(
    predictor: Predictor,
    inputs: Sequence[Path],
    out: Path,
    *,
    accept: Collection[str] = (),
    accept_all: bool = False,
    scales: Path | None = None,
    export_labels: bool = False,
    half_face: bool = False,
    inflammatory: Collection[str] = (),
    afresh: bool = False,
    tell: Callable[[str], object] = lambda _: None,
) -> list[Result]:
    """Adds the photos in these files and folders to the results in `out`, and returns their results.

    With `afresh`, the results that `out` holds are deleted first. `tell` is given notes for the user.
    """
    card = predictor.card
    graded = graded_classes(half_face, inflammatory, card.class_names)
    settings = _settings(predictor, graded)
    photos = without_outputs(find_photos(inputs))
    if not photos:
        raise InputError(
            f"No photos in {', '.join(map(str, inputs))}, leaving aside skinseg's own outputs. "
            "Give photo files, or a folder that holds some."
        )
    with open_ledger(out, "predict") as ledger:
        folder = ResultsFolder(ledger)
        if afresh:
            folder.results = {}
        elif difference := folder.difference(settings):
            raise InputError(
                f"{out} holds results {difference}, so nothing can be added. Choose another --out, "
                "or add --afresh to delete them."
            )
        gone = _failures_gone(folder, inputs, photos)
        wanted = with_accepted(folder.identify(photos), accept, accept_all)
        wanted = with_scales(wanted, scales) if scales else wanted
        due = [
            (path, one)
            for (path, _), one in zip(photos, wanted, strict=True)
            if _is_due(folder, one, export_labels)
        ]
        changed = [one.name for one in wanted if folder.results.get(one.name, one).image_id != one.image_id]
        outdated = [name for name in changed if not folder.results[name].error]

        scaled = bool(predictor.marker_mm or scales) or any(
            one.pixels_per_mm for one in folder.results.values()
        )
        exported = export_labels or (
            not afresh and ledger.exists(EXPORTED_LABELS) and ledger.may_write(EXPORTED_LABELS)
        )
        summaries = summary_names(scaled, exported) + [EARLIER_TABLE] * bool(
            outdated or (not afresh and folder.earlier())
        )
        named = own_files if export_labels else picture_names
        ledger.claim([*summaries, *(file for _, one in due if not one.figures for file in named(one.name))])

        # Nothing has changed so far. From here on, a kill leaves no table that looks current but is not.
        folder.adopt(settings, afresh)
        if due or gone:
            ledger.remove([*summaries, *[LESIONS] * ledger.may_write(LESIONS)])
        for name in changed + gone:
            folder.set_aside(name)
        for result in wanted:
            if result.figures and not _is_due(folder, result, export_labels):
                folder.update(result)
        if outdated:
            tell(f"{some(outdated)} changed. The earlier figures are in {out / EARLIER_TABLE}.")
        if len(due) < len(wanted):
            tell(f"Skipping {len(wanted) - len(due)} that {out} holds already.")
        figures = photo_figures(card.class_names, graded, scaled)
        try:
            _measure(predictor, folder, due, figures, export_labels)
        except KeyboardInterrupt:
            tell("Stopped. Run the same command again to go on.")
            raise
        finally:
            if folder.results:
                write_summaries(folder, summaries, card, figures, settings)
        return [folder.results[result.name] for result in wanted]


def _settings(predictor: Predictor, graded: Collection[int]) -> dict[str, Any]:
    """Results belong together if they share these."""
    card = predictor.card
    # Scoring a run again changes its test figures, but none of its predictions.
    behaviour = json.dumps(replace(card, name="", metrics={}, test_sets=()).to_json(), sort_keys=True)
    return {
        "model": card.name,
        "model_digest": text_digest(predictor.weights_digest + behaviour),
        "options": {
            "--marker-mm": f"{predictor.marker_mm:g}" if predictor.marker_mm else None,
            "--inflammatory": ", ".join(card.class_names[index] for index in sorted(graded)) or None,
        },
    }


def _failures_gone(
    folder: ResultsFolder, inputs: Sequence[Path], photos: Sequence[tuple[Path, str]]
) -> list[str]:
    """A failed photo loses its row once its folder is given again without it."""
    given = {name for _, name in photos}
    return [
        result.name
        for result in folder.results.values()
        if result.error
        and result.source.given_name not in given
        and result.source.place in (place_of(Path(root, result.source.given_name)) for root in inputs)
    ]


def _is_due(folder: ResultsFolder, wanted: Result, export_labels: bool) -> bool:
    """A photo is measured unless the folder has all that is asked of it."""
    if not wanted.figures:
        return True
    held = folder.results[wanted.name]
    files = own_files(wanted.name) if export_labels else picture_names(wanted.name)
    return (
        (held.status, held.pixels_per_mm) != (wanted.status, wanted.pixels_per_mm)
        or not all(map(folder.ledger.exists, files))
        or (export_labels and json.loads(folder.part(held, "shapes")) is None)
    )


def _measure(
    predictor: Predictor,
    folder: ResultsFolder,
    due: Sequence[tuple[Path, Result]],
    figures: Sequence[Figure],
    export_labels: bool,
) -> None:
    def finish(index: int, photo: Photo, found: Segmentation) -> None:
        result = due[index][1]
        exported = export_labels or folder.ledger.exists(labelme_names(result.name)[1])
        save_photo(folder, result, photo, found, figures, predictor.card.name if exported else None)

    scales = {path: result.pixels_per_mm for path, result in due if result.pixels_per_mm}
    with closing(measure_photos(predictor, [path for path, _ in due], finish, scales)) as outcomes:
        for error, (path, result) in zip(outcomes, due, strict=True):
            if error:
                # The report is passed on, and the folders above a photo may name people.
                cause = str(error).removeprefix(f"{path}: ").replace(str(path), result.name)
                folder.add(replace(result, figures={}, reasons=[], no_area=None, error=cause))
