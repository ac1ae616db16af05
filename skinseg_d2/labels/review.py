"""These functions tell a person's work from a model's in labels that come back from a labelling tool."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np

from ..photo.classes import NORMAL_SKIN
from ..photo.rle import decode_rle
from ..utils.notes import Notes, some
from .coco import read_coco
from .dataset import LabelledPhoto, settled_status
from .drafts import Rules
from .locate import PhotoFolder

# A tool that turns masks into polygons and back moves their edges by up to this many pixels.
DRIFT = 2


def as_reviewed(photo: LabelledPhoto) -> LabelledPhoto:
    if photo.status != "model-labelled":
        return photo
    return replace(photo, status=settled_status("labelled", photo.annotations))


def compare_with_model(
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
    settled = []
    for photo in photos:
        if _was_edited(photo, drafts[photo.path]):
            settled.append(replace(photo, status=settled_status("labelled", photo.annotations)))
        else:
            settled.append(replace(photo, status="model-labelled"))
    return settled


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
