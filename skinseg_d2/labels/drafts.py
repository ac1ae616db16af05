"""Labels as any file gives them become a dataset here, by the rules that every format shares."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from pycocotools import mask as coco_mask

from ..photo.classes import normalise_name, order_classes
from ..photo.read import Header, read_header, unique_names
from ..utils.errors import InputError
from ..utils.notes import Notes, some
from .dataset import CocoDataset, LabelledPhoto, Status, own_group, settled_status
from .fingerprint import Fingerprint
from .orientation import FRAME_REMEDY, LABEL_FRAMES, evident_frame
from .overlaps import settle_overlaps
from .roles import BACKGROUND, IGNORED, is_lesion, resolve_class
from .shapes import Shape, circle_points, parse_shape, show_size, turn_rle

MAX_CLASSES = 255  # A label map is uint8.


@dataclass(frozen=True)
class Rules:
    """These are the user's choices for reading labels.

    `renames` maps a class in its normal spelling to another name, or to "" to drop it. `blank` is the status
    of a photo without labels, where its file does not say. `is_import` says that the user can be asked.
    `met` gathers the names that were read, so that a misspelt rename can be found.
    """

    label_frame: str = "auto"
    renames: Mapping[str, str] = field(default_factory=dict)
    point_diameter: float | None = None
    blank: Status | None = None
    is_import: bool = False
    met: set[str] = field(default_factory=set)

    def resolve(self, name: str) -> str:
        self.met.add(normalise_name(name))
        return resolve_class(self.renames.get(normalise_name(name), name))


@dataclass
class Draft:
    """A draft is one photo's (class name, shape) labels, with whatever else their file states.

    `usually_upright` says that the tool is known to show photos upright. With a `canvas`, coordinates are
    shares of that (height, width) and not pixels. `blank` is the status that the format gives a photo
    without labels; None means that nobody can tell, as when a tool also exports photos not yet labelled.
    """

    path: Path
    name: str
    labels: list[tuple[str, Shape]] = field(default_factory=list)
    stated_size: tuple[int, int] | None = None
    frame: str | None = None
    usually_upright: bool = False
    canvas: tuple[int, int] | None = None
    group: str | None = None
    is_tile: bool = False
    status: Status | None = None
    blank: Status | None = "clear"
    source_size: tuple[int, int] | None = None
    cut_from: Fingerprint | None = None
    source_id: int | str | None = None
    subset: str = ""


def build_dataset(
    source: Path, drafts: Sequence[Draft], class_names: Iterable[str], rules: Rules, notes: Notes
) -> CocoDataset:
    """The dataset has the photos whose labels can be placed, numbered from 1. The rest are in `notes`."""
    drawn = dict.fromkeys(label for draft in drafts for label, _ in draft.labels)
    resolved = {label: rules.resolve(label) for label in drawn}
    names = _class_names(source, [*map(rules.resolve, class_names)], resolved, rules, notes)
    if repeated := [str(path) for path, times in Counter(d.path for d in drafts).items() if times > 1]:
        notes.problems.append(f"{source}: more than one set of labels for {some(repeated)}. Keep one each.")

    readable = []
    for draft in drafts:
        with notes.collect():
            readable.append((draft, _checked_header(source, draft)))
    frames = _settle_frames(source, readable, rules.label_frame, notes)

    photos: list[LabelledPhoto] = []
    skipped: list[str] = []
    unsure: list[str] = []
    photo_names = unique_names([draft.name for draft, _ in readable])
    for (draft, header), frame, name in zip(readable, frames, photo_names, strict=True):
        if frame is None:
            continue
        labels = [(resolved[label], shape) for label, shape in draft.labels if resolved[label]]
        try:
            masks = [_upright_rle(label, shape, draft, header, frame, rules) for label, shape in labels]
        except InputError as error:
            notes.problems.append(f"{source}: {error}")
            continue
        except ValueError as error:
            notes.problems.append(f"{source}: {name}: {error}. Export labels and photos together again.")
            continue
        outlines, boxes, lost = [], [], []
        for (label, shape), rle in zip(labels, masks, strict=True):
            if rle is not None and (label == IGNORED or not shape.is_box):
                outlines.append((label, rle))
            elif label in names:
                lost.append(label)
                boxes += [rle] if rle and is_lesion(label) else []
        skipped += [f"{name} ({label})" for label in lost]
        annotations, ignored = settle_overlaps(outlines, boxes, draft.is_tile)

        status = draft.status
        if any(map(is_lesion, lost)) and not any(is_lesion(label) for label, _ in annotations):
            status = "unlabelled"
        elif any(label != BACKGROUND for label, _ in outlines):
            status = "model-labelled" if status == "model-labelled" else "labelled"
        elif status is None and (status := draft.blank or rules.blank) is None:
            status = "unlabelled"
            unsure.append(name)
        if status == "unlabelled":
            annotations, ignored = [], None
        photos.append(
            LabelledPhoto(
                *(draft.path, name, len(photos) + 1, header.size, draft.group or own_group(draft.path)),
                *(draft.is_tile, annotations, settled_status(status, annotations), ignored),
                *(draft.source_size, draft.cut_from, draft.source_id),
            )
        )
    if skipped:
        notes.warnings.append(
            f"{source}: left out {len(skipped)} label(s) that outline nothing (only a box, under three "
            f"points, empty or off the photo): {some(list(dict.fromkeys(skipped)))}. A box's pixels are "
            "ignored, and a photo with no other lesion is unlabelled. Outline them."
        )
    if unsure:
        notes.warnings.append(
            f"{source}: {len(unsure)} photo(s) have no labels, and count as unlabelled: {some(unsure)}. If "
            "they were looked at and show no lesion, give `skinseg data convert` --missing-is-clear."
        )
    return CocoDataset(names, photos)


def _class_names(
    source: Path, listed: Sequence[str], resolved: Mapping[str, str], rules: Rules, notes: Notes
) -> tuple[str, ...]:
    """The classes are the lesions and the skin that somebody drew, in the order of the file's list."""
    if any(not label.strip() for label in resolved):
        raise InputError(f"{source}: a class has an empty name. Name it.")
    drawn = set(resolved.values()) - {"", IGNORED, BACKGROUND}
    names = order_classes(name for name in (*listed, *sorted(drawn)) if name in drawn)
    if len(names) > MAX_CLASSES:
        raise InputError(f"{source}: {len(names)} classes, and the limit is {MAX_CLASSES}. Merge some.")
    if readings := [
        f"{label} as {name}"
        for label, name in resolved.items()
        if normalise_name(label).strip("_") != name.strip("_") and normalise_name(label) not in rules.renames
    ]:
        notes.warnings.append(
            f"{source}: read {some(readings)}. To change that, see `skinseg data convert` --rename."
        )
    return names


def _upright_rle(
    label: str, shape: Shape, draft: Draft, header: Header, frame: str, rules: Rules
) -> dict | None:
    """The result is None if the shape covers no pixel."""
    size = header.raw_size if frame == "raw" else header.size
    if draft.canvas is not None and draft.canvas != size:
        shape = shape.stretched(draft.canvas, size)
    if shape.is_point:
        if not is_lesion(label):
            return None
        if not rules.point_diameter:
            raise InputError(
                f"{label} is marked with points, which have no size. Give `skinseg data convert` "
                f"--point-diameter in pixels, or --drop {label}."
            )
        x, y = shape.polygons[0]
        shape = parse_shape(circle_points(x, y, rules.point_diameter / 2))
    rle = shape.rasterise(size)
    if not coco_mask.area(rle):
        return None
    return turn_rle(rle, header) if frame == "raw" else rle


def _checked_header(source: Path, draft: Draft) -> Header:
    header = read_header(draft.path)
    if draft.stated_size is not None and draft.stated_size not in (header.size, header.raw_size):
        raise InputError(
            f"{source}: {draft.name} was labelled at {show_size(draft.stated_size)} but the photo is "
            f"{show_size(header.size)}. Use the photo that was labelled, not a resized or rotated copy."
        )
    return header


def _own_frame(draft: Draft, header: Header) -> str | None:
    if draft.frame or not draft.labels:
        return None
    if draft.usually_upright and (draft.canvas or draft.stated_size in (None, header.size)):
        return "upright"
    return evident_frame(header, draft.stated_size, [shape for _, shape in draft.labels])


def _settle_frames(
    source: Path, photos: Sequence[tuple[Draft, Header]], label_frame: str, notes: Notes
) -> list[str | None]:
    if label_frame not in LABEL_FRAMES:
        raise InputError(f"DATASETS.LABEL_FRAME is {label_frame!r}. Use one of {', '.join(LABEL_FRAMES)}.")
    evident = [_own_frame(draft, header) for draft, header in photos]
    # One tool wrote the file, so photos that agree on its habit speak for those that show nothing.
    habits = set(evident) - {None}
    habit = habits.pop() if len(habits) == 1 else None
    frames: list[str | None] = []
    for (draft, header), own in zip(photos, evident, strict=True):
        if header.orientation == 1 or not draft.labels:
            frames.append("upright")
        else:
            frames.append(draft.frame or (own or habit if label_frame == "auto" else label_frame))
    if unsettled := [draft.name for (draft, _), frame in zip(photos, frames, strict=True) if frame is None]:
        notes.problems.append(
            f"{source}: cannot tell which way up the labels are on photos with an EXIF rotation: "
            f"{some(unsettled)}. {FRAME_REMEDY}"
        )
    return frames
