"""Where the splits of a dataset folder are."""

import re
from pathlib import Path

ROBOFLOW_FILE = "_annotations.coco.json"

_SPLIT_NAME = re.compile(r"(?:(.*)[_-])?(train|val|test)(?:id|idation|ing)?[_-]?(\d*)", re.IGNORECASE)


def find_splits(folder: Path) -> dict[str, Path]:
    """The COCO file of each split, in our layout, Roboflow's or CVAT's."""
    files = sorted(folder.glob(f"*/{ROBOFLOW_FILE}"))
    if (folder / "images").is_dir():
        files += sorted(folder.glob("annotations/instances_*.json")) + sorted(folder.glob("[!.]*.json"))
    return {split_name(file): file for file in files}


def split_name(file: Path) -> str:
    folder = file.absolute().parent.name
    if file.name == ROBOFLOW_FILE:
        return folder
    return file.stem.removeprefix("instances_").lower() if folder == "annotations" else file.stem


def split_role(name: str) -> tuple[str, str] | None:
    """`mine_fold1_valid` is ("mine_fold1", "val"): which splits belong together, and what this one is for."""
    match = _SPLIT_NAME.fullmatch(name)
    return ((match[1] or "") + match[3], match[2].lower()) if match else None


def default_image_root(json_file: Path) -> Path:
    """The photos are in `images/` beside the file, in CVAT's `../images/<subset>/`, or beside the file."""
    folder = json_file.absolute().parent
    candidates = [folder / "images"]
    if folder.name == "annotations":
        images = folder.parent / "images"
        candidates += [images / json_file.stem.removeprefix("instances_"), images]
    return next((candidate for candidate in candidates if candidate.is_dir()), folder)
