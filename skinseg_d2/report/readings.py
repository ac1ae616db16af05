"""Measuring the photos that a sheet of visits names."""

from collections.abc import Sequence
from pathlib import Path

from ..clinical.visit_sheet import Entry, raise_problems
from ..clinical.visits import PhotoReading
from ..inference.batch import measure_photos
from ..inference.predictor import Predictor
from ..photo.classes import NORMAL_SKIN
from ..photo.read import Photo
from ..structures.card import ModelCard
from ..structures.review import REASONS
from ..structures.segmentation import Segmentation
from ..utils.errors import InputError


def read_photos(
    sheet: Path, entries: Sequence[Entry], model: Path | None
) -> tuple[dict[Path, PhotoReading], ModelCard | None]:
    """A reading for each photo that has no typed area, and the model's card if there was such a photo."""
    needed = [
        (row.number, row.photo) for entry in entries for row in entry.parts if row.photo and row.area is None
    ]
    if not needed:
        return {}, None
    if model is None:
        raise InputError(
            f"{sheet}, row {min(needed)[0]}: the photo has no area_percent, so it must be measured. "
            "Pass --model RUN_DIR, or type the area."
        )
    advice = "Give its path from the sheet's folder."
    raise_problems(
        sheet, [(n, f"there is no photo {path}. {advice}") for n, path in needed if not path.is_file()]
    )
    predictor = Predictor(model)
    if NORMAL_SKIN not in predictor.card.class_names:
        raise InputError(
            f"{model} does not mark normal skin, so it cannot give a share of skin. Use a model trained with "
            f"a {NORMAL_SKIN} class, or type area_percent."
        )
    paths = list(dict.fromkeys(path for _, path in needed))
    outcomes = dict(zip(paths, measure_photos(predictor, paths, _reading), strict=True))
    readings = {path: found for path, found in outcomes.items() if isinstance(found, PhotoReading)}
    raise_problems(sheet, [(n, str(outcomes[path])) for n, path in needed if path not in readings])
    return readings, predictor.card


def _reading(_: int, photo: Photo, found: Segmentation) -> PhotoReading:
    warnings = tuple(f"{REASONS[flag].title}. {REASONS[flag].advice}" for flag in found.reasons)
    return PhotoReading(found.lesion_share, warnings)
