"""Reading COCO files as labelling tools write them, and writing them in one normal form."""

import json
from collections import defaultdict
from pathlib import Path
from typing import Any

from pycocotools import mask as coco_mask

from ..utils.errors import InputError
from ..utils.notes import Notes, some
from .dataset import CocoDataset, LabelledPhoto
from .drafts import Draft, build_dataset
from .locate import PhotoFolder
from .shapes import parse_shape

__all__ = ["CocoDataset", "LabelledPhoto", "coco_json", "load_coco", "read_coco"]

MAX_JSON_BYTES = 1 << 30


def load_coco(
    json_file: Path | str, image_root: Path | str | None = None, label_frame: str = "auto"
) -> CocoDataset:
    """The dataset in a COCO file, or one InputError with all its problems. Photos' ids count from 1."""
    notes = Notes()
    dataset = read_coco(Path(json_file), Path(image_root) if image_root else None, label_frame, notes)
    notes.report()
    return dataset


def read_coco(json_file: Path, image_root: Path | None, label_frame: str, notes: Notes) -> CocoDataset:
    """What can be read of a COCO file, with the rest in `notes`."""
    coco = read_json(json_file)
    images, annotations, categories = (
        json_objects(json_file, coco, key) for key in ("images", "annotations", "categories")
    )
    classes = _read_classes(json_file, categories, annotations)
    drafts = read_images(json_file, images, PhotoFolder(image_root or default_image_root(json_file)), notes)
    orphans = defaultdict(list)
    for place, annotation in enumerate(annotations, 1):
        image_id, category_id = id_key(annotation.get("image_id")), id_key(annotation.get("category_id"))
        if image_id not in drafts:
            orphans["image_id", "images"].append(image_id)
        elif category_id not in classes:
            orphans["category_id", "categories"].append(category_id)
        elif draft := drafts[image_id]:
            try:
                draft.labels.append((classes[category_id], parse_shape(annotation.get("segmentation"))))
            except ValueError as error:
                notes.problems.append(
                    f"{json_file}: the segmentation of annotation {annotation.get('id', place)} on "
                    f"{draft.name} is damaged: {error}. Redraw or remove it."
                )
    for (key, section), ids in orphans.items():
        notes.problems.append(
            f"{json_file}: {len(ids)} annotation(s) have {key} {some(list(dict.fromkeys(ids)))}, which "
            f'"{section}" does not list. Add the entry or remove the annotations.'
        )
    found = [draft for draft in drafts.values() if draft]
    if isinstance(info := coco.get("info"), dict) and info.get("contributor") == "Label Studio":
        # It keeps percentages of the upright photo, and on export multiplies them by the raw size.
        for draft in found:
            draft.usually_upright, draft.canvas = True, draft.stated_size
    return build_dataset(json_file, found, classes.values(), label_frame, notes)


def coco_json(dataset: CocoDataset) -> dict:
    """Standard COCO: upright RLE masks, no crowds, the photos' own ids, and the other ids from 1."""
    images: list[dict] = []
    annotations: list[dict] = []
    for photo in dataset.photos:
        height, width = photo.size
        image = {"id": photo.id, "file_name": photo.name, "width": width, "height": height}
        image["label_frame"] = "upright"
        if photo.has_group:
            image["group"] = photo.group
        if photo.is_tile:
            image["is_tile"] = True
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


def read_json(path: Path) -> Any:
    try:
        if path.stat().st_size > MAX_JSON_BYTES:
            raise InputError(f"{path}: over {MAX_JSON_BYTES >> 30} GiB. Export it in parts.")
        return json.loads(path.read_bytes())
    except InputError:
        raise
    except OSError as error:
        raise InputError(f"{path}: cannot be read ({error.strerror}). Check the path.") from None
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path}: not valid JSON ({error}). Export it again, as UTF-8.") from None


def json_objects(path: Path, document: Any, key: str) -> list[dict]:
    entries = document.get(key) if isinstance(document, dict) else None
    if not isinstance(entries, list) or not all(isinstance(entry, dict) for entry in entries):
        raise InputError(
            f'{path}: has no "{key}" list of objects, so it is not in this format. Export the labels as COCO '
            "instance segmentation, or see `skinseg data convert --help`."
        )
    return entries


def id_key(value: Any) -> str:
    """1, 1.0 and "1" are one id."""
    return str(int(value) if isinstance(value, float) and value.is_integer() else value).strip()


def default_image_root(json_file: Path) -> Path:
    """`images/` beside the file, CVAT's `../images/<subset>/`, or the file's own folder as in Roboflow's."""
    folder = json_file.absolute().parent
    candidates = [folder / "images"]
    if folder.name == "annotations":
        images = folder.parent / "images"
        candidates += [images / json_file.stem.removeprefix("instances_"), images]
    return next((candidate for candidate in candidates if candidate.is_dir()), folder)


def read_images(
    json_file: Path, images: list[dict], folder: PhotoFolder, notes: Notes
) -> dict[str, Draft | None]:
    """A draft without labels for each image id; None where the entry has a problem."""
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
    path = folder.find(image["file_name"])
    group, frame = image.get("group"), image.get("label_frame")
    return Draft(
        path,
        folder.name(path),
        stated_size=parse_size(image["file_name"], image.get("height"), image.get("width")),
        frame=frame if frame in ("upright", "raw") else None,
        group=None if group is None else id_key(group),
        is_tile=id_key(image.get("is_tile")).lower() in ("true", "1"),
    )


def parse_size(name: str, height: Any, width: Any) -> tuple[int, int] | None:
    """The size that a label file states; None if it leaves it out."""
    if not height and not width:
        return None
    try:
        return int(float(height)), int(float(width))
    except (TypeError, ValueError, OverflowError):
        raise InputError(f"{name} has width {width!r} and height {height!r}. Give both in pixels.") from None


def _read_classes(json_file: Path, categories: list[dict], annotations: list[dict]) -> dict[str, str]:
    """Names by category id, in id order."""
    used = {id_key(annotation.get("category_id")) for annotation in annotations}
    parents = {(str(category.get("supercategory")), id_key(category.get("id"))) for category in categories}
    classes: dict[str, str] = {}
    for category in categories:
        key, name = id_key(category.get("id")), id_key(category.get("name"))
        if category.get("id") is None or category.get("name") is None or not name:
            raise InputError(f'{json_file}: the category {category} needs an "id" and a "name". Add them.')
        if key not in used and any(name == parent and key != child for parent, child in parents):
            continue  # Roboflow lists the project as a category above the real ones.
        if classes.setdefault(key, name) != name:
            raise InputError(f"{json_file}: category id {key} is both {classes[key]} and {name}. Change one.")
    # Whole numbers sort by length and then by digits.
    return dict(sorted(classes.items(), key=lambda item: (len(item[0]), item[0])))
