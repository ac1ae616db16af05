"""Labelled photos in the one form that everything after the readers uses."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Literal, TypeVar

from ..photo.rle import decode_rle
from ..structures.segmentation import Region
from ..utils.errors import InputError

T = TypeVar("T")
Status = Literal["labelled", "clear", "unlabelled", "model-labelled"]


@dataclass(frozen=True)
class LabelledPhoto:
    """`size` is upright (height, width); `annotations` are (class name, compressed RLE in that frame).

    Photos of one patient share a `group`. `is_tile` marks a piece cut from a larger photo, whose size is
    `source_size` where that is known. The pixels of `ignored`, an RLE, are neither taught nor scored.
    """

    path: Path
    name: str
    id: int
    size: tuple[int, int]
    group: str
    is_tile: bool
    annotations: list[tuple[str, dict]]
    status: Status = "labelled"
    ignored: dict | None = None
    source_size: tuple[int, int] | None = None

    @property
    def has_group(self) -> bool:
        return self.group != own_group(self.path)

    @property
    def portable_group(self) -> str:
        """Without the folder that a lone photo's group contains, which differs between machines."""
        return self.group if self.has_group else self.name

    def regions(self, class_names: Sequence[str]) -> list[Region]:
        """The decoded annotations, with classes numbered by their place in `class_names`."""
        indices = {name: index for index, name in enumerate(class_names)}
        if unknown := sorted({name for name, _ in self.annotations} - indices.keys()):
            raise InputError(
                f"{self.path}: labelled {', '.join(unknown)}, but the classes are {', '.join(class_names)}. "
                "Rename the category in the label file, or train on data that has it."
            )
        return [Region(indices[name], decode_rle(rle)) for name, rle in self.annotations]


@dataclass(frozen=True)
class CocoDataset:
    class_names: tuple[str, ...]
    photos: list[LabelledPhoto]

    def subset(self, photos: Iterable[LabelledPhoto]) -> "CocoDataset":
        """These photos under the same classes, numbered from 1."""
        return CocoDataset(self.class_names, [replace(photo, id=n) for n, photo in enumerate(photos, 1)])


def used_classes(photos: Iterable[LabelledPhoto]) -> set[str]:
    return {name for photo in photos for name, _ in photo.annotations}


def spread(items: Sequence[T], most: int) -> list[T]:
    """An even sample, from all over the list."""
    count = min(len(items), most)
    return [items[place * len(items) // count] for place in range(count)]


def own_group(path: Path) -> str:
    """The group of a photo that was given none."""
    return f"photo:{path}"
