"""Predictions as COCO results, and as labels to correct in a labelling tool."""

import json
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from ..labels.coco import CocoDataset, LabelledPhoto, coco_json
from ..labels.dataset import own_group
from ..photo.classes import NORMAL_SKIN
from ..photo.masks import BoxMask
from ..photo.rle import encode_rle
from ..structures.card import ModelCard
from ..structures.segmentation import Segmentation
from ..utils.files import atomic_write, write_json
from .results import Result

CocoResult = dict[str, Any]


def detections(result: Result, found: Segmentation) -> list[CocoResult]:
    """The lesions in COCO's results format. A category's id is its value in the label map."""
    return [
        {
            "image_id": result.number,
            "file_name": result.name,
            "category_id": lesion.class_index + 1,
            "bbox": lesion.mask.coco_box,
            "area": lesion.mask.area,
            "score": round(float(lesion.score), 4),
            "segmentation": encode_rle(lesion.mask, result.size),
        }
        for lesion in found.lesions
    ]


@contextmanager
def results_writer(path: Path) -> Iterator[Callable[[list[CocoResult]], None]]:
    """A function that adds to the JSON list in `path`, so that the list is never in memory."""
    with atomic_write(path) as file:

        def add(found: list[CocoResult]) -> None:
            if found:
                file.write((b"," if file.tell() > 1 else b"") + json.dumps(found)[1:-1].encode())

        file.write(b"[")
        yield add
        file.write(b"]")


def labelled_photo(
    path: Path, result: Result, found: Segmentation, lesions: list[CocoResult]
) -> LabelledPhoto:
    """The lesions, and normal skin as one mask with holes, as training takes them."""
    labels = [
        (found.class_names[lesion["category_id"] - 1], lesion["segmentation"])
        for lesion in lesions
        if lesion["area"]
    ]
    if NORMAL_SKIN in found.class_names and found.class_pixels[-1]:
        skin = BoxMask.tight(found.labels == len(found.class_names))
        labels.append((NORMAL_SKIN, encode_rle(skin, result.size)))
    return LabelledPhoto(path, result.name, result.number, result.size, own_group(path), False, labels)


def write_model_labels(path: Path, photos: Iterable[tuple[float, LabelledPhoto]], card: ModelCard) -> None:
    """From (certainty, photo) pairs, least certain first."""
    ranked = [photo for _, photo in sorted(photos, key=lambda pair: pair[0])]
    coco = coco_json(CocoDataset(card.class_names, ranked))
    coco["info"] = {"description": f"Model-labelled by {card.name}; to be corrected. Least certain first."}
    write_json(path, coco)
