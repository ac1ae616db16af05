"""The photos for `skinseg data merge` are read here, and a person's work is told from a model's."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import cv2
import numpy as np

from ...photo.classes import NORMAL_SKIN
from ...photo.read import find_files
from ...photo.rle import decode_rle
from ...utils.errors import InputError
from ...utils.notes import Notes, some
from ..coco import read_coco
from ..dataset import CocoDataset, LabelledPhoto, settled_status
from ..documents import read_json
from ..drafts import Rules
from ..importing import read_labels, with_patient_prefix
from ..locate import PhotoFolder
from ..patients import name_patients
from ..sources import pool

# A tool that turns masks into polygons and back moves their edges by up to this many pixels.
DRIFT = 2


@dataclass(frozen=True)
class MergeOptions:
    """These are the command's options, under their own names."""

    reviewed: bool = False
    model_labels: Path | None = None
    groups: Path | None = None
    group_pattern: str | None = None
    patient_prefix: str = ""
    new_patients: bool = False
    replace: bool = False


def read_new(
    source: Path, image_root: Path | None, rules: Rules, options: MergeOptions, scratch: Path, notes: Notes
) -> CocoDataset:
    """The new photos get their true statuses and their patients."""
    kind, has_statuses = _format_of(source)
    if not (has_statuses or options.reviewed or options.model_labels):
        raise InputError(
            f"{source} does not say which photos a person has reviewed. Give --model-labels with the COCO "
            "file from `predict --export-labels`, so that only the corrected ones count, or --reviewed if a "
            "person has labelled or checked them all."
        )
    dataset = pool(read_labels(kind, source, image_root, (), rules, notes, scratch, strays=False), notes)
    notes.report()
    photos = dataset.photos
    if options.model_labels:
        photos = _compare_with_model(photos, options.model_labels, notes)
    elif options.reviewed:
        photos = [_as_reviewed(p) if p.status == "model-labelled" else p for p in photos]
    patients = name_patients(photos, notes, options.group_pattern, options.groups)
    dataset = dataset.subset(
        replace(p, group=name or p.group) for p, name in zip(photos, patients, strict=True)
    )
    return with_patient_prefix(dataset, options.patient_prefix) if options.patient_prefix else dataset


def _format_of(source: Path) -> tuple[str, bool]:
    """The result is the format, and whether its files tell reviewed labels from a model's."""
    found = "coco", False
    for file in find_files(source, [".json", ".xml"]) if source.is_dir() else [source]:
        document = read_json(file) if file.suffix.lower() != ".xml" else None
        if isinstance(document, dict) and "shapes" in document:
            return "labelme", True
        if isinstance(document, dict) and isinstance(images := document.get("images"), list):
            found = "coco", all(isinstance(i, dict) and {"status", "label_frame"} <= i.keys() for i in images)
        elif isinstance(document, list) and any(
            isinstance(task, dict) and "data" in task for task in document
        ):
            found = "label-studio", True
        elif document is None and not found[1]:
            found = "cvat", False
    return found


def _as_reviewed(photo: LabelledPhoto) -> LabelledPhoto:
    return replace(photo, status=settled_status("labelled", photo.annotations))


def _compare_with_model(
    photos: Sequence[LabelledPhoto], model_file: Path, notes: Notes
) -> list[LabelledPhoto]:
    """A photo whose lesions differ from those in the model's COCO file is reviewed, and any other is not."""
    root = PhotoFolder.around([photo.path for photo in photos]).root
    # The model labelled more photos than came back, so what is missing from `root` is no problem.
    drafts = {photo.path: photo for photo in read_coco(model_file, root, Rules(), Notes()).photos}
    if unknown := [photo.name for photo in photos if photo.path not in drafts]:
        notes.problems.append(
            f"{model_file} has no labels for {some(unknown)} under these names and sizes. Give the file that "
            "was uploaded, or --reviewed if a person has checked every photo."
        )
        return list(photos)
    return [
        _as_reviewed(photo)
        if _was_edited(photo, drafts[photo.path])
        else replace(photo, status="model-labelled")
        for photo in photos
    ]


def _was_edited(photo: LabelledPhoto, draft: LabelledPhoto) -> bool:
    """Holes are filled before comparing, since some tools lose them."""
    reach = np.ones((2 * DRIFT + 1,) * 2, np.uint8)
    for name in {name for name, _ in (*photo.annotations, *draft.annotations)} - {NORMAL_SKIN}:
        first, second = _filled(photo, name), _filled(draft, name)
        if (first > cv2.dilate(second, reach)).any() or (second > cv2.dilate(first, reach)).any():
            return True
    return False


def _filled(photo: LabelledPhoto, name: str) -> np.ndarray:
    frame = np.zeros(photo.size, np.uint8)
    for mask in (decode_rle(rle) for label, rle in photo.annotations if label == name):
        outlines, _ = cv2.findContours(mask.pixels.view(np.uint8), cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)
        cv2.drawContours(frame, outlines, -1, 1, cv2.FILLED, offset=(mask.left, mask.top))
    return frame
