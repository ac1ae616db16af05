"""The page's scripts get Python's constants and wordings as data, so that none is typed twice."""

from dataclasses import asdict
from types import ModuleType
from typing import Any

from ..clinical import columns, pasi
from ..inference import onnx_network, predictor
from ..photo import classes, draw, markers, quality, read
from ..report import label_maps
from ..structures import (
    findings,
    framing,
    looking,
    measuring,
    postprocessing,
    segmentation,
    splitting,
    stitching,
    subject,
)
from ..structures.review import REASONS
from ..utils import tables

MEASURING = (
    findings,
    framing,
    looking,
    measuring,
    postprocessing,
    segmentation,
    splitting,
    stitching,
    subject,
)
OTHERS = (classes, draw, label_maps, markers, onnx_network, pasi, predictor, quality, read, tables)


def page_rules() -> dict[str, Any]:
    """`looking.ZOOM` in Python is `rules.looking.ZOOM` in a script, and the type check finds a stale name."""
    rules = {module.__name__.rpartition(".")[2]: _constants(module) for module in (*MEASURING, *OTHERS)}
    patterns = markers.dictionary()
    pictures = (patterns.generateImageMarker(n, markers.RULES.cells) for n in range(len(patterns.bytesList)))
    rules["markers"] |= {
        "RULES": asdict(markers.RULES),
        "patterns": [
            "".join("01"[white] for white in (picture.ravel() > 0).tolist()) for picture in pictures
        ],
    }
    return rules | {"REASONS": REASONS, "NO_VALUE": sorted(columns.NO_VALUE)}


def _constants(module: ModuleType) -> dict[str, Any]:
    return {
        name: value
        for name, value in vars(module).items()
        if name.isupper() and name[0] != "_" and isinstance(value, int | float | str | tuple | dict)
    }
