"""The splits of a dataset folder, and their photos, are found here."""

import re
from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path

ROBOFLOW_FILE = "_annotations.coco.json"
# This split has the photos that no other may hold until a person has labelled them or named their patient.
WAITING = "waiting"

_SPLIT_NAME = re.compile(r"(?:(.*)[_-])?(train|val|test)(?:id|idation|ing)?[_-]?(\d*)", re.IGNORECASE)


def find_splits(folder: Path) -> dict[str, Path]:
    """Each split has a COCO file, in our layout, Roboflow's or CVAT's."""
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


def split_families(names: Iterable[str]) -> list[list[str]]:
    """A family is the splits that one run would use together. Others, such as `all`, stand alone."""
    families = defaultdict(list)
    for name in names:
        role = split_role(name)
        families[(role[0], True) if role else (name, False)].append(name)
    return list(families.values())


def default_image_root(json_file: Path, given: Path | None = None) -> Path:
    """The photos are in `images/` beside the file, in CVAT's `../images/<subset>/`, or beside the file."""
    folder, subset = json_file.absolute().parent, json_file.stem.removeprefix("instances_")
    candidates = [given] if given else [folder / "images", folder]
    if folder.name == "annotations":
        roots = [given] if given else [folder / "images", folder.parent / "images", folder.parent]
        candidates = [path for root in roots for path in (root / subset, root)]
    return next((candidate for candidate in candidates if candidate.is_dir()), candidates[-1])
