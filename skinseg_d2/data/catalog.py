"""Datasets are found by name, in Detectron2's catalogs."""

import os
from collections.abc import Iterable
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np
from detectron2.data import DatasetCatalog, Metadata, MetadataCatalog
from detectron2.structures import BoxMode

from ..labels.coco import CocoDataset, coco_json, dataset_from_coco, default_image_root, read_coco
from ..labels.fingerprint import fingerprint_all
from ..labels.layout import find_splits
from ..photo.classes import order_classes
from ..photo.masks import BoxMask
from ..photo.rle import encode_rle
from ..utils.errors import InputError, did_you_mean
from ..utils.notes import Notes

# Names that `register_datasets` found, which follow $DETECTRON2_DATASETS when it changes.
_discovered: dict[str, Path] = {}


def datasets_root() -> Path:
    return Path(os.environ.get("DETECTRON2_DATASETS", "datasets")).expanduser().absolute()


def register_coco(name: str, json_file: Path | str, image_root: Path | str | None = None) -> None:
    """Make a COCO file available as `name`. Nothing is read until it is used."""
    if name in DatasetCatalog and name not in _discovered:
        raise InputError(f"A dataset named {name} is already registered. Give {json_file} another name.")
    _forget(name)
    json_file = Path(json_file).absolute()
    image_root = Path(image_root).absolute() if image_root else default_image_root(json_file)
    DatasetCatalog.register(name, lambda: _dataset_dicts(name))
    # Not `json_file`: Detectron2's COCOEvaluator would read that raw, with its other ids, and score 0.
    MetadataCatalog[name] = _NamedOnUse(**vars(MetadataCatalog.get(name)))
    MetadataCatalog.get(name).set(coco_file=str(json_file), image_root=str(image_root), evaluator_type="coco")


def register_datasets() -> None:
    """Registers every split of every folder in $DETECTRON2_DATASETS as `<folder>_<split>`."""
    found: dict[str, Path] = {}
    for folder in sorted(datasets_root().glob("[!.]*/")):
        splits = find_splits(folder)
        for alias in ("valid", "validation"):
            if alias in splits:
                splits.setdefault("val", splits[alias])
        found |= {f"{folder.name}_{split}": file for split, file in splits.items()}
    for name in [name for name, file in _discovered.items() if found.get(name) != file]:
        _forget(name)
    for name, file in found.items():
        if name not in DatasetCatalog:
            register_coco(name, file)
            _discovered[name] = file


def load_dataset(name: str, label_frame: str = "auto") -> CocoDataset:
    """`name` may be registered here, by `register_coco_instances`, or by plain `DatasetCatalog.register`."""
    register_datasets()
    if name not in DatasetCatalog:
        # Detectron2 registers its own benchmarks on import, whether or not their files are there.
        present = [n for n in DatasetCatalog if _file_of(n).is_file()]
        raise InputError(
            f"No dataset named {name}.{did_you_mean(name, present)} Looked for <name>/<split>.json beside "
            f"<name>/images/ in {datasets_root()}; set DETECTRON2_DATASETS to look elsewhere."
        )
    metadata, json_file = MetadataCatalog.get(name), _file_of(name)
    # Detectron2's COCOEvaluator sets `json_file` to a copy of its own, but never `image_root`.
    if metadata.get("image_root") is None or json_file == Path():
        return _from_dicts(name, label_frame)
    if not json_file.is_file():
        raise InputError(f"Dataset {name} has no COCO file at '{json_file}'. Check where it is registered.")
    stat = json_file.stat()
    dataset, found = _read(json_file, metadata.image_root, label_frame, (stat.st_mtime_ns, stat.st_size))
    metadata.__dict__["label_frame"] = label_frame  # Metadata refuses to change a value by assignment.
    if found.problems:  # The run stops here, so this is the time to name truncated photos too.
        _read.cache_clear()  # The remedy may be to add a photo, which leaves the file as it is.
        fingerprint_all([photo.path for photo in dataset.photos], found)
    found.report()
    found.warnings.clear()  # They are cached with the dataset, and once is enough.
    return dataset


def _from_dicts(name: str, label_frame: str) -> CocoDataset:
    """Detectron2's standard dicts are read as the COCO file that they stand for."""
    records, metadata = DatasetCatalog.get(name), MetadataCatalog.get(name)
    if not (names := metadata.get("thing_classes")):
        raise InputError(f'Dataset {name} names no classes. Set MetadataCatalog.get("{name}").thing_classes.')
    ids = {index: own for own, index in metadata.get("thing_dataset_id_to_contiguous_id", {}).items()}
    images, annotations = [], []
    for place, record in enumerate(records):
        image = {key: value for key, value in record.items() if key != "annotations"}
        images.append(image | {"id": record.get("image_id", place), "file_name": str(record["file_name"])})
        for found in record.get("annotations", []):
            shape = found.get("segmentation")
            if isinstance(shape, np.ndarray):
                shape = encode_rle(BoxMask.tight(shape > 0), shape.shape[:2])
            elif isinstance(shape, list):
                shape = [np.ravel(polygon).tolist() for polygon in shape]
            label = ids.get(found["category_id"], found["category_id"])
            annotations.append({"image_id": images[-1]["id"], "category_id": label, "segmentation": shape})
    categories = [{"id": ids.get(index, index), "name": own} for index, own in enumerate(names)]
    coco = {"images": images, "annotations": annotations, "categories": categories}
    # Detectron2 turns a photo upright as it reads it, so that is the frame of its dicts.
    return dataset_from_coco(coco, name, "upright" if label_frame == "auto" else label_frame)


class _NamedOnUse(Metadata):
    """The classes are read from the dataset when something, such as a `Visualizer`, first asks for them."""

    def __getattr__(self, key: str) -> Any:
        if key not in ("thing_classes", "stuff_classes"):
            return super().__getattr__(key)
        names = list(load_dataset(self.name, self.get("label_frame", "auto")).class_names)
        return names if key == "thing_classes" else ["background", *names]


def _file_of(name: str) -> Path:
    metadata = MetadataCatalog.get(name)
    return Path(metadata.get("coco_file") or metadata.get("json_file", ""))


def class_names_of(names: Iterable[str], label_frame: str = "auto") -> tuple[str, ...]:
    """Returns the classes of the named datasets together."""
    return order_classes(found for name in names for found in load_dataset(name, label_frame).class_names)


@lru_cache(maxsize=16)
def _read(
    json_file: Path, image_root: str | None, label_frame: str, version: tuple[int, int]
) -> tuple[CocoDataset, Notes]:
    notes = Notes()
    return read_coco(json_file, Path(image_root) if image_root else None, label_frame, notes), notes


def _forget(name: str) -> None:
    if _discovered.pop(name, None):
        DatasetCatalog.pop(name, None)
        MetadataCatalog.pop(name, None)


def _dataset_dicts(name: str) -> list[dict]:
    """Returns Detectron2's standard dicts, in the label frame that the dataset was last loaded with."""
    dataset = load_dataset(name, MetadataCatalog.get(name).get("label_frame", "auto"))
    records: dict[int, dict] = {
        photo.id: {
            "file_name": str(photo.path),
            "image_id": photo.id,
            "height": photo.size[0],
            "width": photo.size[1],
            "annotations": [],
        }
        for photo in dataset.photos
    }
    for annotation in coco_json(dataset)["annotations"]:
        records[annotation["image_id"]]["annotations"].append(
            {key: annotation[key] for key in ("bbox", "segmentation", "iscrowd")}
            | {"bbox_mode": BoxMode.XYWH_ABS, "category_id": annotation["category_id"] - 1}
        )
    return list(records.values())
