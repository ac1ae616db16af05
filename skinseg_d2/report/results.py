"""What prediction writes for each photo: its label map, its overlay and its row of results.csv."""

import errno
from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from pathlib import Path
from statistics import median
from typing import Any

import cv2
import numpy as np

from ..clinical.acne import hayashi_grade
from ..photo.classes import count_lesion_classes
from ..photo.pixels import encode_jpeg
from ..structures.segmentation import Segmentation
from ..utils.errors import InputError
from ..utils.files import atomic_write
from ..utils.tables import write_csv

# Label maps are long runs, which zlib's run-length mode packs fastest with no row filter.
FAST_PNG = (
    *(cv2.IMWRITE_PNG_COMPRESSION, 1),
    *(cv2.IMWRITE_PNG_STRATEGY, cv2.IMWRITE_PNG_STRATEGY_RLE),
    *(cv2.IMWRITE_PNG_FILTER, cv2.IMWRITE_PNG_FILTER_NONE),
)


@dataclass(frozen=True)
class Failure:
    name: str
    error: str


@dataclass(frozen=True)
class Result:
    """A measured photo's figures. `number` counts from 1 and is its COCO image id; areas are pixels."""

    number: int
    name: str
    size: tuple[int, int]
    lesion_share: float | None
    skin_pixels: int
    lesion_pixels: int
    class_counts: dict[str, int]
    largest_pixels: int | None
    median_pixels: float | None
    inflammatory_count: int | None
    flags: tuple[str, ...]
    certainty: float

    @classmethod
    def of(cls, number: int, name: str, found: Segmentation, graded: Collection[int] = ()) -> "Result":
        """`graded` holds the indices of the classes that a Hayashi grade counts."""
        lesion_names = found.class_names[: count_lesion_classes(found.class_names)]
        counts = Counter(lesion.class_index for lesion in found.lesions)
        areas = [lesion.mask.area for lesion in found.lesions]
        gradable = graded and not found.reasons
        return cls(
            number,
            name,
            size=(found.labels.shape[0], found.labels.shape[1]),
            lesion_share=found.lesion_share,
            skin_pixels=sum(found.class_pixels),
            lesion_pixels=found.lesion_pixels,
            class_counts={name: counts[index] for index, name in enumerate(lesion_names)},
            largest_pixels=max(areas, default=None),
            median_pixels=median(areas) if areas else None,
            inflammatory_count=sum(counts[index] for index in graded) if gradable else None,
            flags=found.reasons,
            certainty=found.certainty,
        )

    @property
    def lesion_count(self) -> int:
        return sum(self.class_counts.values())

    @property
    def grade(self) -> str | None:
        return None if self.inflammatory_count is None else hayashi_grade(self.inflammatory_count)


def picture_names(name: str) -> tuple[str, str]:
    """A photo's label map and overlay. Its extension stays, so that 1.jpg and 1.png differ."""
    return f"labels/{name}.png", f"overlays/{name}.jpg"


def write_pictures(out: Path, name: str, labels: np.ndarray, overlay: np.ndarray) -> None:
    contents = cv2.imencode(".png", labels, FAST_PNG)[1].tobytes(), encode_jpeg(overlay, quality=88)
    for target, content in zip(picture_names(name), contents, strict=True):
        try:
            with atomic_write(out / target) as file:
                file.write(content)
        except OSError as error:
            # This is one photo's fault; a full disk is not, and stops the run.
            if error.errno != errno.ENAMETOOLONG:
                raise
            raise InputError("the name is too long to take another extension. Shorten it.") from None


def write_results(
    path: Path, outcomes: Sequence[Result | Failure], class_names: Sequence[str], graded: bool
) -> None:
    lesion_names = class_names[: count_lesion_classes(class_names)]
    columns = [
        *("file", "status", "lesion_count", "lesion_share", "flags"),
        *(("inflammatory_count", "hayashi_grade") if graded else ()),
        *(f"count_{name}" for name in lesion_names if len(lesion_names) > 1),
        *("lesion_pixels", "largest_lesion_pixels", "median_lesion_pixels"),
        *("certainty", "width", "height", "image_id", "error"),
    ]
    write_csv(path, columns, map(_row, outcomes))


def _row(outcome: Result | Failure) -> dict[str, Any]:
    if isinstance(outcome, Failure):
        return {"file": outcome.name, "status": "failed", "error": outcome.error}
    return {
        "file": outcome.name,
        "status": "ok",
        "lesion_count": outcome.lesion_count,
        "lesion_share": None if outcome.lesion_share is None else f"{outcome.lesion_share:.6f}",
        "flags": " ".join(outcome.flags),
        "inflammatory_count": outcome.inflammatory_count,
        "hayashi_grade": outcome.grade,
        **{f"count_{name}": count for name, count in outcome.class_counts.items()},
        "lesion_pixels": outcome.lesion_pixels,
        "largest_lesion_pixels": outcome.largest_pixels,
        "median_lesion_pixels": outcome.median_pixels,
        "certainty": f"{outcome.certainty:.3f}",
        "width": outcome.size[1],
        "height": outcome.size[0],
        "image_id": outcome.number,
    }
