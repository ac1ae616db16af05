"""Predictions are written as COCO results, and as labels to correct in a labelling tool."""

from collections.abc import Iterable
from pathlib import Path

from ..labels.coco import CocoDataset, LabelledPhoto, coco_json
from ..labels.dataset import own_group
from ..photo.classes import NORMAL_SKIN
from ..photo.masks import BoxMask
from ..photo.rle import encode_rle
from ..structures.card import ModelCard
from ..structures.segmentation import Segmentation
from ..utils.files import atomic_write, write_json
from .results import CocoResult, Result


def detections(result: Result, found: Segmentation) -> list[CocoResult]:
    """Returns the lesions in COCO's results format. A category's id is its value in the label map."""
    return [
        {
            "image_id": result.image_id,
            "file_name": result.name,
            "status": found.status,
            "category_id": lesion.class_index + 1,
            "bbox": mask.coco_box,
            **({} if found.reasons else {"area": mask.area}),
            **({key: round(value, 4) for key, value in size._asdict().items()} if size else {}),
            "score": round(float(lesion.score), 4),
            "segmentation": encode_rle(mask, found.labels.shape),
        }
        for lesion, mask, size in zip(found.lesions, found.lesion_masks, found.lesion_sizes, strict=True)
    ]


def write_detections(path: Path, photos: Iterable[bytes]) -> None:
    """Joins each photo's JSON list into one, which is never in memory."""
    with atomic_write(path) as file:
        file.write(b"[")
        for listed in photos:
            if items := listed.strip()[1:-1]:
                file.write((b"," if file.tell() > 1 else b"") + items)
        file.write(b"]")


def label_shapes(found: Segmentation, lesions: list[CocoResult]) -> list[tuple[str, dict]]:
    """The labels are the lesions, and normal skin as one mask with holes, as training takes them."""
    names = found.class_names
    shapes = [(names[one["category_id"] - 1], one["segmentation"]) for one in lesions if one["bbox"][2]]
    if NORMAL_SKIN in names and (skin := BoxMask.tight(found.labels == len(names))).area:
        shapes.append((NORMAL_SKIN, encode_rle(skin, found.labels.shape)))
    return shapes


def labelled_photo(path: Path, result: Result, shapes: list[tuple[str, dict]]) -> LabelledPhoto:
    size = result.figures["height"], result.figures["width"]
    return LabelledPhoto(
        path, result.name, result.image_id, size, own_group(path), False, shapes, status="model-labelled"
    )


def write_model_labels(path: Path, photos: list[LabelledPhoto], card: ModelCard) -> None:
    coco = coco_json(CocoDataset(card.class_names, photos))
    coco["info"] = {"description": f"Model-labelled by {card.name}; to be corrected. Least certain first."}
    write_json(path, coco)
