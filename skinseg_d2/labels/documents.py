"""JSON label files, and the values in them, are read here as loosely as tools write them."""

import json
from pathlib import Path
from typing import Any

from ..utils.errors import InputError

MAX_JSON_BYTES = 1 << 30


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


def parse_size(name: str, height: Any, width: Any) -> tuple[int, int] | None:
    """The size is None if the label file leaves it out."""
    if not height and not width:
        return None
    try:
        return int(float(height)), int(float(width))
    except (TypeError, ValueError, OverflowError):
        raise InputError(f"{name} has width {width!r} and height {height!r}. Give both in pixels.") from None
