"""The photos that a sheet of visits names are measured here, by a model or from their label maps."""

from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field, replace
from pathlib import Path

from tqdm import tqdm

from ..clinical.pasi import measured_percent
from ..clinical.rows import Row
from ..clinical.visit_sheet import SheetVisit, grouped, raise_problems
from ..clinical.visits import Reading
from ..inference.batch import WORKERS, measure_photos
from ..inference.predictor import Predictor
from ..labels.roles import resolve_class
from ..photo.classes import NORMAL_SKIN
from ..photo.markers import NO_AREA, find_scale
from ..photo.read import Photo, fold_name, read_photo
from ..structures.card import ModelCard
from ..structures.review import REASONS
from ..structures.segmentation import Segmentation
from ..utils.errors import InputError, did_you_mean
from .evidence import Evidence
from .label_maps import COCO_FILE, coco_classes, read_label_map

NO_SCALE = "No scale. Pass --marker-mm if it shows a marker, or give pixels_per_mm."
LESIONS_ONLY = "The label map marks no normal skin. Add it, or type 100 if all the skin is affected."

Outcome = dict[Row, tuple[Reading, Evidence]] | InputError


@dataclass(frozen=True)
class Measuring:
    """`classes` name the values of the label maps. `accept` names photos that the user vouches for."""

    model: Path | None = None
    marker_mm: float | None = None
    classes: Sequence[str] = ()
    accept: Sequence[str] = ()
    accept_all: bool = False


@dataclass(frozen=True)
class Measured:
    """`card` is that of the model, if one measured any photo."""

    readings: dict[Row, Reading] = field(default_factory=dict)
    evidence: dict[Row, Evidence] = field(default_factory=dict)
    card: ModelCard | None = None


def read_photos(sheet: Path, visits: Sequence[SheetVisit], options: Measuring) -> Measured:
    """Each counted row with a photo and no typed area gets a reading."""
    rows = [row for visit in visits for row in visit.counted_rows if row.is_measured]
    accepted = set(rows) if options.accept_all else _named_rows(sheet, visits, options.accept)
    by_model = grouped((row for row in rows if not row.label_map), lambda row: row.photo or sheet)
    mapped = [row for row in rows if row.label_map]
    if by_model and options.model is None:
        raise InputError(
            f"{sheet}, row {min(own[0].number for own in by_model.values())}: the photo has no area_percent, "
            "area_cm2 or label_map, so it must be measured. Pass --model RUN_DIR, or type the area."
        )
    files = [(row.number, file) for row in rows for file in (row.photo, row.label_map) if file]
    advice = "Give its path from the sheet's folder."
    raise_problems(
        sheet, [(n, f"there is no photo {file}. {advice}") for n, file in files if not file.is_file()]
    )
    classes = options.classes or (coco_classes(sheet.parent) if mapped else ())
    predictor = None
    if options.model and (by_model or (mapped and not classes)):
        predictor = Predictor(options.model, marker_mm=options.marker_mm)
        classes = classes or predictor.card.class_names
        _need_skin(str(options.model), predictor.card.class_names, [own[0] for own in by_model.values()])
    if mapped and not classes:
        raise InputError(
            f"{sheet}, row {mapped[0].number}: nothing says what the label_map's values mean. Pass --classes "
            f"with the names of 1, 2…, or the --model that made it, or put {COCO_FILE} beside the sheet."
        )
    _need_skin(f"The label maps' list of classes ({', '.join(classes)})", classes, mapped)

    def read(row: Row, photo: Photo, found: Segmentation) -> tuple[Reading, Evidence]:
        if row.pixels_per_mm:
            found = replace(found, scale=find_scale(photo, None, row.pixels_per_mm))
        name = _photo_name(sheet, row)
        return _reading(row, found, row in accepted, name), Evidence.of(
            photo, found, is_target=bool(row.site)
        )

    def from_map(row: Row) -> Outcome:
        assert row.photo and row.label_map
        try:
            photo = read_photo(row.photo, None if options.marker_mm else (1, 1))
            found = replace(read_label_map(row.label_map, photo.size, classes), reasons=row.reasons)
            if options.marker_mm:
                found = found.scaled(find_scale(photo, options.marker_mm))
            return {row: read(row, photo, found)}
        except InputError as error:
            return InputError(str(error))  # Without the traceback, which holds the photo.

    def outcomes() -> Iterator[tuple[Row, Outcome]]:
        if predictor and by_model:
            own = list(by_model.values())
            results = measure_photos(
                predictor,
                list(by_model),
                lambda i, photo, found: {row: read(row, photo, found) for row in own[i]},
            )
            yield from zip((rows[0] for rows in own), results, strict=True)
        with ThreadPoolExecutor(WORKERS) as workers:
            done = tqdm(workers.map(from_map, mapped), total=len(mapped), unit="map", delay=2)
            yield from zip(mapped, done, strict=True)

    measured, problems = Measured(card=predictor.card if predictor and by_model else None), []
    for first, outcome in outcomes():
        if isinstance(outcome, InputError):
            problems.append((first.number, str(outcome)))
            continue
        for row, (reading, evidence) in outcome.items():
            measured.readings[row], measured.evidence[row] = reading, evidence
    raise_problems(sheet, problems)
    return measured


def _need_skin(subject: str, class_names: Sequence[str], rows: Sequence[Row]) -> None:
    if NORMAL_SKIN not in map(resolve_class, class_names) and any(row.region for row in rows):
        raise InputError(
            f"{subject} does not mark normal skin, so it cannot give a share of skin. Use one with a "
            f"{NORMAL_SKIN} class, or type area_percent."
        )


def _photo_name(sheet: Path, row: Row) -> str:
    """The name is the photo's path from the sheet, without the folders above, which may name people."""
    assert row.photo
    inside = row.photo.is_relative_to(sheet.parent) and (sheet.is_absolute() or not row.photo.is_absolute())
    return row.photo.relative_to(sheet.parent).as_posix() if inside else row.photo.name


def _named_rows(sheet: Path, visits: Sequence[SheetVisit], names: Sequence[str]) -> set[Row]:
    """A name is a photo's path from the sheet, or any ending of its path that only one photo has."""
    rows = [row for visit in visits for row in visit.rows if row.photo] if names else []
    by_name = grouped(rows, lambda row: fold_name(_photo_name(sheet, row)))
    by_path = grouped(rows, lambda row: fold_name(row.photo.absolute().as_posix() if row.photo else ""))
    chosen: set[Row] = set()
    for name in names:
        key = fold_name(Path(name.replace("\\", "/")).as_posix())
        own = by_name.get(key) or [
            r for path in by_path if f"/{path}".endswith(f"/{key}") for r in by_path[path]
        ]
        photos = {row.photo for row in own}
        if len(photos) != 1:
            fault = f"{len(photos)} photos of that name. Add its folder" if photos else "no such photo"
            hint = "" if photos else did_you_mean(key, by_name)
            raise InputError(f"--accept {name}: {sheet} has {fault}.{hint}")
        chosen.update(own)
    return chosen


def _reading(row: Row, found: Segmentation, accepted: bool, name: str) -> Reading:
    is_doubted = found.reasons or (row.region and not measured_percent(found.lesion_share or 0))
    source = "accepted" if row.outlines == "model" and accepted and is_doubted else row.outlines
    reasons = [REASONS[reason] for reason in found.reasons]
    if reasons and source == "model":
        why = " ".join(f"{reason.title}. {reason.advice}" for reason in reasons)
        remedy = f'It does not count until you check its outlines and pass --accept "{name}".'
        return Reading(None, None, "withheld", gap=why if "no_skin" in found.reasons else f"{why} {remedy}")
    found = found.accepted()
    share, gap = found.lesion_share, ""
    if row.site and found.lesion_cm2 is None:
        gap = NO_SCALE if found.no_area is None else ". ".join(NO_AREA[found.no_area])
    elif row.region and (
        NORMAL_SKIN not in found.class_names or (source == "corrected" and _lacks_skin(found))
    ):
        share, gap = None, LESIONS_ONLY
    elif row.region and share is None:
        gap = f"{REASONS['no_skin'].title}. {REASONS['no_skin'].advice}"
    doubts = tuple(reason.title for reason in reasons) if source == "accepted" else ()
    return Reading(share, found.lesion_cm2 if row.site else None, source, doubts, gap)


def _lacks_skin(found: Segmentation) -> bool:
    """Lesions on background alone are likelier a map of lesions only than skin that is all affected."""
    return found.lesion_share == 1 and not found.labels.all()
