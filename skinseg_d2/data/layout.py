"""Where the splits of a dataset folder are."""

import re
from pathlib import Path

ROBOFLOW_FILE = "_annotations.coco.json"

_SPLIT_NAME = re.compile(r"(?:(.*)[_-])?(train|val|test)(?:id|idation|ing)?[_-]?(\d*)", re.IGNORECASE)


def find_splits(folder: Path) -> dict[str, Path]:
    """The COCO file of each split, in our layout, Roboflow's or CVAT's."""
    splits = {file.parent.name: file for file in sorted(folder.glob(f"*/{ROBOFLOW_FILE}"))}
    if (folder / "images").is_dir():
        cvat = sorted(folder.glob("annotations/instances_*.json"))
        splits |= {file.stem.removeprefix("instances_").lower(): file for file in cvat}
        splits |= {file.stem: file for file in sorted(folder.glob("[!.]*.json"))}
    return splits


def split_role(name: str) -> tuple[str, str] | None:
    """`mine_fold1_valid` is ("mine_fold1", "val"): which splits belong together, and what this one is for."""
    match = _SPLIT_NAME.fullmatch(name)
    return ((match[1] or "") + match[3], match[2].lower()) if match else None
