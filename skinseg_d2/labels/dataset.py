"""Labelled photos have this one form for everything after the readers."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Literal, TypeVar

from ..photo.classes import NORMAL_SKIN
from ..photo.rle import decode_rle
from ..structures.segmentation import Region
from ..utils.errors import InputError
from .fingerprint import Fingerprint

T = TypeVar("T")
Status = Literal["labelled", "clear", "unlabelled", "model-labelled"]


@dataclass(frozen=True)
class LabelledPhoto:
    """A photo has its upright `size` (height, width) and `annotations`: (class name, compressed RLE).

    Photos of one patient share a `group`. `is_tile` marks a piece cut from a larger photo, whose size and
    fingerprint are `source_size` and `cut_from` where they are known. The pixels of `ignored`, an RLE, are
    neither taught nor scored. An unlabelled photo has no annotations. `source_id` is its id in its COCO file.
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
    cut_from: Fingerprint | None = None
    source_id: int | str | None = field(default=None, compare=False)

    @property
    def is_truth(self) -> bool:
        """Only what a person has labelled, or found clear, can score a model."""
        return self.status in ("labelled", "clear")

    @property
    def has_group(self) -> bool:
        return self.group != own_group(self.path)

    @property
    def portable_group(self) -> str:
        """This leaves out the folder in a lone photo's group, which differs between machines."""
        return self.group if self.has_group else self.name

    def regions(self, class_names: Sequence[str]) -> list[Region]:
        """The annotations are decoded, with classes numbered by their place in `class_names`."""
        indices = {name: index for index, name in enumerate(class_names)}
        if unknown := sorted({name for name, _ in self.annotations} - indices.keys()):
            raise InputError(
                f"{self.path}: labelled {', '.join(unknown)}, but the classes are {', '.join(class_names)}. "
                "Rename the category in the label file, or train on data that has it."
            )
        return [Region(indices[name], decode_rle(rle)) for name, rle in self.annotations]


@dataclass(frozen=True)
class CocoDataset:
    """The classes are the lesions and then normal skin; `category_ids` are those of the COCO file."""

    class_names: tuple[str, ...]
    photos: list[LabelledPhoto]
    category_ids: Mapping[str, int | str] = field(default_factory=dict, compare=False)

    def subset(self, photos: Iterable[LabelledPhoto]) -> "CocoDataset":
        """The subset has these photos under the same classes, numbered from 1."""
        return CocoDataset(self.class_names, [replace(photo, id=n) for n, photo in enumerate(photos, 1)])


def settled_status(status: Status, annotations: Sequence[tuple[str, dict]]) -> Status:
    """A photo that a person has looked at is labelled if it has a lesion, and otherwise clear."""
    if status in ("labelled", "clear"):
        return "labelled" if any(name != NORMAL_SKIN for name, _ in annotations) else "clear"
    return status


def used_classes(photos: Iterable[LabelledPhoto]) -> set[str]:
    return {name for photo in photos for name, _ in photo.annotations}


def spread(items: Sequence[T], most: int) -> list[T]:
    """The sample is taken evenly from all over the list."""
    count = min(len(items), most)
    return [items[place * len(items) // count] for place in range(count)]


def own_group(path: Path) -> str:
    """A photo that was given no group is in this one, alone."""
    return f"photo:{path}"
