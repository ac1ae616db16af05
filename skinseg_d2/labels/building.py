"""Labels as any file gives them become a dataset here, by the rules that every format shares."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

from pycocotools import mask as coco_mask

from ..photo.classes import normalise_name, order_classes
from ..photo.read import Header, read_header, unique_names
from ..utils.errors import InputError
from ..utils.notes import Notes, some
from .dataset import CocoDataset, LabelledPhoto, Status, own_group, settled_status
from .drafts import Draft, Rules
from .orientation import settle_frames
from .overlaps import settle_overlaps
from .roles import BACKGROUND, IGNORED, is_lesion
from .shapes import Shape, circle_points, parse_shape, show_size, turn_rle

MAX_CLASSES = 255  # A label map is uint8.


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
    frames = settle_frames(source, readable, rules.label_frame, notes)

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
        annotations, ignored, lost, status = _meaning(draft, labels, masks, rules)
        skipped += [f"{name} ({label})" for label in lost]
        unsure += [] if status else [name]
        photo = LabelledPhoto(
            path=draft.path,
            name=name,
            id=len(photos) + 1,
            size=header.size,
            group=draft.group or own_group(draft.path),
            is_tile=draft.is_tile,
            annotations=annotations,
            status=settled_status(status or "unlabelled", annotations),
            ignored=ignored,
            source_size=draft.source_size,
            cut_from=draft.cut_from,
            source_id=draft.source_id,
        )
        photos.append(photo)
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


def _meaning(
    draft: Draft, labels: Sequence[tuple[str, Shape]], masks: Sequence[dict | None], rules: Rules
) -> tuple[list[tuple[str, dict]], dict | None, list[str], Status | None]:
    """These are a photo's annotations, ignored pixels, labels with no outline, and status if known."""
    outlines, boxes, lost = [], [], []
    for (label, shape), rle in zip(labels, masks, strict=True):
        if rle is not None and (label == IGNORED or not shape.is_box):
            outlines.append((label, rle))
        elif label not in (IGNORED, BACKGROUND):
            lost.append(label)
            boxes += [rle] if rle and is_lesion(label) else []
    annotations, ignored = settle_overlaps(outlines, boxes, draft.is_tile)
    if any(map(is_lesion, lost)) and not any(is_lesion(label) for label, _ in annotations):
        return [], None, lost, "unlabelled"
    if any(label != BACKGROUND for label, _ in outlines):
        return (
            annotations,
            ignored,
            lost,
            "model-labelled" if draft.status == "model-labelled" else "labelled",
        )
    return [], None, lost, draft.status or draft.blank or rules.blank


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
