"""The names of a mask's values come from the user, or from a list in the export."""

import re
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from ...utils.errors import InputError
from ...utils.tables import read_table, read_text
from ..roles import BACKGROUND, IGNORED, resolve_class
from .mask_pixels import colour_codes, show_code

_CLASS = re.compile(r"(?:(\d{1,5})|#([0-9a-fA-F]{6}))=(.+)")


def listed_classes(source: Path) -> list[str]:
    """CVAT's, Roboflow's and LabelMe's lists are given as `--classes` would be."""
    for file in source.glob("labelmap.txt"):
        rows = re.findall(r"([^:\r\n]+): *(\d+), *(\d+), *(\d+)", read_text(file))
        return [
            "#{:02x}{:02x}{:02x}={}".format(*(int(part) % 256 for part in rgb), name) for name, *rgb in rows
        ]
    for file in [*source.glob("_classes.csv"), *source.glob("*/_classes.csv")]:
        table = read_table(file, {"pixel_value": (), "class": ()}, ["pixel_value", "class"]).rows.values()
        return [
            f"{row.get('pixel_value')}={row.get('class', '')}"
            for row in table
            if row.get("pixel_value") != "0"
        ]
    for file in source.glob("class_names.txt"):
        names = [name for name in read_text(file).splitlines() if name.strip() and name != "__ignore__"]
        return [*(f"{value}={name}" for value, name in enumerate(names)), f"255={IGNORED}"]
    return []


def parse_classes(classes: Sequence[str]) -> dict[int, str]:
    """The `classes` are names for the values 1, 2…, or `VALUE=name` and `#RRGGBB=name`."""
    names: dict[int, str] = {}
    for place, text in enumerate(classes, 1):
        if match := _CLASS.fullmatch(text):
            code = int(match[1]) if match[1] else int(colour_codes(np.array(list(bytes.fromhex(match[2])))))
            name = match[3]
        elif "=" in text or (place == 1 and resolve_class(text) == BACKGROUND):
            raise InputError(
                f"--classes {text}: give the names of the values 1, 2… without background, or pairs such as "
                "255=psoriasis or '#ff0000=psoriasis'."
            )
        else:
            code, name = place, text
        if names.setdefault(code, name) != name:
            raise InputError(
                f"--classes gives {show_code(code)} to both {names[code]} and {name}. Change one."
            )
    return names
