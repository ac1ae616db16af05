"""COCO files are read as labelling tools write them, and written in one normal form."""

from collections import defaultdict
from dataclasses import replace
from pathlib import Path
from typing import get_args

from pycocotools import mask as coco_mask

from ..photo.classes import NORMAL_SKIN
from ..utils.errors import InputError
from ..utils.notes import Notes, some
from .building import build_dataset
from .dataset import CocoDataset, LabelledPhoto, Status
from .documents import id_key, json_objects, parse_size, read_json
from .drafts import Draft, Rules
from .fingerprint import Fingerprint
from .layout import ROBOFLOW_FILE, default_image_root
from .locate import PhotoFolder
from .roles import IGNORED, is_lesion, resolve_class
from .shapes import Shape, box_shape, parse_shape, point_shape

__all__ = ["CocoDataset", "LabelledPhoto", "coco_json", "default_image_root", "load_coco", "read_coco"]


def load_coco(
    json_file: Path | str, image_root: Path | str | None = None, label_frame: str = "auto"
) -> CocoDataset:
    """The dataset in a COCO file is read, or one InputError has all its problems. Ids count from 1."""
    notes = Notes()
    dataset = read_coco(Path(json_file), Path(image_root) if image_root else None, label_frame, notes)
    notes.report()
    return dataset


def dataset_from_coco(coco: dict, name: str, label_frame: str = "auto") -> CocoDataset:
    """A COCO document in memory is read like a file. Its file names are paths; messages call it `name`."""
    notes = Notes()
    files = [
        Path(str(image.get("file_name"))).absolute() for image in json_objects(Path(name), coco, "images")
    ]
    images = [image | {"file_name": str(file)} for image, file in zip(coco["images"], files, strict=True)]
    folder = PhotoFolder.around(files)
    dataset = _read_document(Path(name), coco | {"images": images}, folder, Rules(label_frame), notes)
    notes.report()
    return dataset


def read_coco(json_file: Path, image_root: Path | None, rules: Rules | str, notes: Notes) -> CocoDataset:
    """The dataset is what can be read of the file, with the rest in `notes`. `rules` may be a label frame."""
    coco = read_json(json_file)
    json_objects(json_file, coco, "images")
    folder = PhotoFolder(default_image_root(json_file, image_root))
    return _read_document(json_file, coco, folder, Rules(rules) if isinstance(rules, str) else rules, notes)


def _read_document(source: Path, coco: dict, folder: PhotoFolder, rules: Rules, notes: Notes) -> CocoDataset:
    images, annotations, categories = (
        json_objects(source, coco, key) for key in ("images", "annotations", "categories")
    )
    classes = _read_classes(source, categories)
    drafts = read_images(source, images, folder, notes)
    orphans, is_scored = defaultdict(list), defaultdict(list)
    for place, annotation in enumerate(annotations, 1):
        image_id, category_id = id_key(annotation.get("image_id")), id_key(annotation.get("category_id"))
        if image_id not in drafts:
            orphans["image_id", "images"].append(image_id)
        elif category_id not in classes:
            orphans["category_id", "categories"].append(category_id)
        elif draft := drafts[image_id]:
            is_scored[image_id].append(isinstance(score := annotation.get("score"), float) and 0 < score < 1)
            try:
                draft.labels += [(classes[category_id], shape) for shape in _read_shapes(annotation)]
            except (ValueError, TypeError) as error:
                notes.problems.append(
                    f"{source}: the segmentation of annotation {annotation.get('id', place)} on "
                    f"{draft.name} is damaged: {error}. Redraw or remove it."
                )
    for (key, section), ids in orphans.items():
        notes.problems.append(
            f"{source}: {len(ids)} annotation(s) have {key} {some(list(dict.fromkeys(ids)))}, which "
            f'"{section}" does not list. Add the entry or remove the annotations.'
        )
    found = {key: draft for key, draft in drafts.items() if draft}
    info = coco["info"] if isinstance(coco.get("info"), dict) else {}
    is_label_studio = info.get("contributor") == "Label Studio"
    is_export = is_label_studio or _is_export(source, images)
    by_model = str(info.get("description")).startswith("Model-labelled")
    blanks = [draft for draft in found.values() if not (draft.labels or draft.status or draft.frame)]
    if rules.is_import and not (is_export or by_model or rules.blank) and 2 * len(blanks) >= len(found) > 0:
        notes.problems.append(
            f"{source}: {len(blanks)} of {len(found)} photos have no labels. Give --missing-is-clear if they "
            "were looked at and show no lesion, or else --missing-is-unlabelled."
        )
    used = {id_key(annotation.get("category_id")) for annotation in annotations}
    undrawn = [name for key, name in classes.items() if key not in used and is_lesion(resolve_class(name))]
    for key, draft in found.items():
        if is_label_studio:
            # It leaves out brush strokes, so a photo with skin alone may have lesions of an undrawn class.
            if rules.blank != "clear" and {rules.resolve(name) for name, _ in draft.labels} == {NORMAL_SKIN}:
                draft.labels += [(name, Shape()) for name in undrawn]
            # It keeps percentages of the upright photo, and on export multiplies them by the raw size.
            draft.usually_upright, draft.canvas = True, draft.stated_size
        if (is_export or rules.blank) and not draft.frame:
            draft.blank = None
        if draft.status is None and (by_model or all(is_scored.get(key, [False]))):
            draft.status = "model-labelled"
    # Roboflow lists its project as a category too, first, and often under the name of a class.
    listed = sorted(classes, key=lambda key: key not in used)
    dataset = build_dataset(source, list(found.values()), [classes[key] for key in listed], rules, notes)
    own_ids = {id_key(category["id"]): category["id"] for category in categories}
    return replace(
        dataset, category_ids={rules.resolve(classes[key]): own_ids[key] for key in reversed(listed)}
    )


def _is_export(source: Path, images: list[dict]) -> bool:
    """Roboflow and CVAT list the photos that nobody has labelled just as they list the clear ones."""
    return (
        source.name == ROBOFLOW_FILE
        or source.name.startswith("instances_")
        or any(".rf." in str(image.get("file_name")) or image.get("date_captured") == 0 for image in images)
    )


def _read_shapes(annotation: dict) -> list[Shape]:
    shape = parse_shape(annotation.get("segmentation"))
    if shape.polygons or shape.rle:
        return [shape]
    if points := annotation.get("keypoints"):
        return [point_shape(x, y) for x, y, shown in zip(*[iter(points)] * 3, strict=True) if shown]
    box = annotation.get("bbox")
    return [box_shape(*map(float, box)) if isinstance(box, list) and len(box) == 4 else shape]


def coco_json(dataset: CocoDataset) -> dict:
    """The normal form is standard COCO: upright RLE masks, no crowds, the photos' ids, other ids from 1."""
    images: list[dict] = []
    annotations: list[dict] = []
    for photo in dataset.photos:
        height, width = photo.size
        image = {"id": photo.id, "file_name": photo.name, "width": width, "height": height}
        image |= {"label_frame": "upright", "status": photo.status}
        if photo.has_group:
            image["group"] = photo.group
        if photo.is_tile:
            image["is_tile"] = True
        if photo.source_size:
            image["source_height"], image["source_width"] = photo.source_size
        if photo.cut_from:
            image["cut_from"] = photo.cut_from.to_json()
        if photo.ignored:
            image["ignored"] = photo.ignored
        images.append(image)
        for name, rle in photo.annotations:
            annotations.append(
                {
                    "id": len(annotations) + 1,
                    "image_id": photo.id,
                    "category_id": dataset.class_names.index(name) + 1,
                    "segmentation": dict(rle),
                    "bbox": coco_mask.toBbox(rle).tolist(),
                    "area": int(coco_mask.area(rle)),
                    "iscrowd": 0,
                }
            )
    categories = [{"id": label, "name": name} for label, name in enumerate(dataset.class_names, 1)]
    return {
        "info": {},
        "licenses": [],
        "images": images,
        "annotations": annotations,
        "categories": categories,
    }


def read_images(
    json_file: Path, images: list[dict], folder: PhotoFolder, notes: Notes
) -> dict[str, Draft | None]:
    """Each image id gets a draft, or None where its entry has a problem."""
    drafts: dict[str, Draft | None] = {}
    for place, image in enumerate(images, 1):
        key = id_key(image.get("id"))
        is_repeat = key in drafts
        drafts[key] = None
        try:
            if image.get("id") is None or not isinstance(image.get("file_name"), str):
                raise InputError(f'image number {place} needs an "id" and a "file_name". Add them.')
            if is_repeat:
                raise InputError(f"image id {key} is used again by {image['file_name']}. Give each its own.")
            drafts[key] = _read_image(image, folder)
        except InputError as error:
            notes.problems.append(f"{json_file}: {error}")
    return drafts


def _read_image(image: dict, folder: PhotoFolder) -> Draft:
    name = image["file_name"]
    path = folder.find(name)
    group, frame, status = image.get("group"), image.get("label_frame"), image.get("status")
    if isinstance(status, str):
        status = status.strip().lower().replace("_", "-").replace("labeled", "labelled")
    if frame and status not in (None, *get_args(Status)):  # Other tools' files have statuses of their own.
        raise InputError(f"{name} has the status {status!r}. Use one of {', '.join(get_args(Status))}.")
    try:
        ignored = [(IGNORED, parse_shape(image["ignored"]))] if frame and image.get("ignored") else []
        cut_from = Fingerprint.from_json(image["cut_from"]) if image.get("cut_from") else None
    except ValueError as error:
        raise InputError(f'"ignored" or "cut_from" of {name} is damaged: {error}. Remove it.') from None
    return Draft(
        path,
        folder.name(path),
        ignored,
        stated_size=parse_size(name, image.get("height"), image.get("width")),
        frame=frame if frame in ("upright", "raw") else None,
        group=None if group is None else id_key(group),
        is_tile=id_key(image.get("is_tile")).lower() in ("true", "1"),
        status=next((known for known in get_args(Status) if known == status), None),
        source_size=parse_size(name, image.get("source_height"), image.get("source_width")),
        cut_from=cut_from,
        source_id=image["id"],
    )


def _read_classes(json_file: Path, categories: list[dict]) -> dict[str, str]:
    """The names are by category id, in id order."""
    classes: dict[str, str] = {}
    for category in categories:
        key, name = id_key(category.get("id")), id_key(category.get("name"))
        if category.get("id") is None or category.get("name") is None or not name:
            raise InputError(f'{json_file}: the category {category} needs an "id" and a "name". Add them.')
        if classes.setdefault(key, name) != name:
            raise InputError(f"{json_file}: category id {key} is both {classes[key]} and {name}. Change one.")
    # Whole numbers sort by length and then by digits.
    return dict(sorted(classes.items(), key=lambda item: (len(item[0]), item[0])))
