"""A result is one photo's row, and the tables hold the rows of a folder."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from ..photo.scale import LesionSize
from ..utils.tables import write_csv
from .figures import Figure

CocoResult = dict[str, Any]


@dataclass(frozen=True)
class Source:
    """A source tells a photo's file from others without naming its folders, which may name people.

    `given_name` is its name in the command, `place` a digest of its path and `digest` one of its bytes.
    While `stamp`, its size and times, stays the same, it need not be read again.
    """

    given_name: str
    place: str
    stamp: str
    digest: str


@dataclass(frozen=True)
class Result:
    """`figures` maps columns to values, and is empty if the photo failed.

    `reasons` stay after a photo is `accepted`. `pixels_per_mm` is the scale that the user gave.
    """

    name: str
    image_id: int
    source: Source
    accepted: bool = False
    pixels_per_mm: float | None = None
    figures: dict[str, Any] = field(default_factory=dict)
    reasons: Sequence[str] = ()
    no_area: str | None = None
    error: str | None = None

    @property
    def status(self) -> str:
        return "failed" if self.error else "review" if self.reasons and not self.accepted else "ok"

    @property
    def urgency(self) -> tuple[bool, float]:
        """Photos to review sort first, and then the least certain."""
        return self.status != "review", self.figures["certainty"]


def result_row(result: Result, figures: Sequence[Figure]) -> dict[str, Any]:
    row: dict[str, Any] = {"file": result.name, "status": result.status}
    for figure in figures:
        row[figure.column] = result.figures.get(figure.column)
        # Each reason stands beside the figures that it withholds.
        if figure.column == "lesion_share":
            row["flags"] = " ".join(result.reasons)
        elif figure.column == "lesion_cm2":
            row["no_area"] = result.no_area or ""
    return row | {"image_id": result.image_id, "error": result.error}


def write_results(path: Path, results: Sequence[Result], figures: Sequence[Figure]) -> None:
    rows = [result_row(result, figures) for result in results]
    cells = (row | {one.column: one.cell(row[one.column]) for one in figures} for row in rows)
    write_csv(path, list(rows[0]), cells)


def write_lesions(path: Path, photos: Iterable[list[CocoResult]], class_names: Sequence[str]) -> None:
    """Each photo's lesions are numbered from the largest. `x` and `y` are the middle of a lesion's box."""
    digits = dict(zip(LesionSize._fields, (4, 2, 2), strict=True))
    rows = (
        {
            "file": lesion["file_name"],
            "lesion": number,
            "class": class_names[lesion["category_id"] - 1],
            **{column: f"{lesion[column]:.{n}f}" for column, n in digits.items() if column in lesion},
            "pixels": lesion["area"],
            "x": lesion["bbox"][0] + lesion["bbox"][2] // 2,
            "y": lesion["bbox"][1] + lesion["bbox"][3] // 2,
        }
        for lesions in photos
        for number, lesion in enumerate(sorted(lesions, key=lambda lesion: -lesion["area"]), 1)
    )
    write_csv(path, ["file", "lesion", "class", *digits, "pixels", "x", "y"], rows)
