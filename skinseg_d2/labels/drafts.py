"""From labels as any file gives them to a dataset: the checks that every format shares."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from pycocotools import mask as coco_mask

from ..photo.classes import normalise_name, order_classes
from ..photo.read import Header, read_header, unique_names
from ..utils.errors import InputError
from ..utils.notes import Notes, some
from .dataset import CocoDataset, LabelledPhoto, own_group
from .orientation import FRAME_REMEDY, LABEL_FRAMES, evident_frame
from .shapes import Shape, show_size, turn_rle

MAX_CLASSES = 255  # A label map is uint8.
# Exports list these as classes; here they are whatever no label covers.
BACKGROUND_NAMES = frozenset({"background", "_background_"})


@dataclass
class Draft:
    """One photo's (class name, shape) labels, with the size and frame that their file states, if it does.

    `usually_upright` says that the tool is known to show photos upright. With a `canvas`, coordinates are
    shares of that (height, width) and not pixels.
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


def build_dataset(
    source: Path, drafts: Sequence[Draft], class_names: Iterable[str], label_frame: str, notes: Notes
) -> CocoDataset:
    """The photos whose labels can be placed, numbered from 1. The rest are in `notes`."""
    names = order_classes(name for name in map(normalise_name, class_names) if name not in BACKGROUND_NAMES)
    if "" in names:
        raise InputError(f"{source}: a class has an empty name. Name it.")
    if len(names) > MAX_CLASSES:
        raise InputError(f"{source}: {len(names)} classes, and the limit is {MAX_CLASSES}. Merge some.")
    if repeated := [str(path) for path, times in Counter(d.path for d in drafts).items() if times > 1]:
        notes.problems.append(f"{source}: more than one set of labels for {some(repeated)}. Keep one each.")

    readable = []
    for draft in drafts:
        with notes.collect():
            readable.append((draft, _checked_header(source, draft)))
    frames = _settle_frames(source, readable, label_frame, notes)

    photos: list[LabelledPhoto] = []
    skipped: list[str] = []
    photo_names = unique_names([draft.name for draft, _ in readable])
    for (draft, header), frame, name in zip(readable, frames, photo_names, strict=True):
        if frame is None:
            continue
        labels = [(normalise_name(label), shape) for label, shape in draft.labels]
        labels = [(label, shape) for label, shape in labels if label in names]
        try:
            masks = [(label, _upright_rle(shape, draft, header, frame)) for label, shape in labels]
        except ValueError as error:
            notes.problems.append(f"{source}: {name}: {error}. Export labels and photos together again.")
            continue
        skipped += [f"{name} ({label})" for label, rle in masks if rle is None]
        annotations = [(label, rle) for label, rle in masks if rle is not None]
        group = draft.group or own_group(draft.path)
        photos.append(
            LabelledPhoto(draft.path, name, len(photos) + 1, header.size, group, draft.is_tile, annotations)
        )
    if skipped:
        notes.warnings.append(
            f"{source}: left out {len(skipped)} label(s) that cover no pixel (only a box, under three "
            f"points, empty or off the photo): {some(list(dict.fromkeys(skipped)))}. Outline them."
        )
    used = {label for draft in drafts for label, _ in draft.labels}
    if backgrounds := sorted(label for label in used if normalise_name(label) in BACKGROUND_NAMES):
        notes.warnings.append(f"{source}: passed over labels named {some(backgrounds)}, which is no class.")
    return CocoDataset(names, photos)


def _upright_rle(shape: Shape, draft: Draft, header: Header, frame: str) -> dict | None:
    """None if the shape covers no pixel."""
    size = header.raw_size if frame == "raw" else header.size
    if draft.canvas is not None and draft.canvas != size:
        shape = shape.stretched(draft.canvas, size)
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
