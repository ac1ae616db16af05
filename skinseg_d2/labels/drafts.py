"""Each format's reader hands over drafts, which are read under the user's rules."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

from ..photo.classes import normalise_name
from .dataset import Status
from .fingerprint import Fingerprint
from .roles import resolve_class
from .shapes import Shape


@dataclass(frozen=True)
class Rules:
    """These are the user's choices for reading labels.

    `renames` maps a class in its normal spelling to another name, or to "" to drop it. `blank` is the status
    of a photo without labels, where its file does not say. `is_import` says that the user can be asked.
    `met` gathers the names that were read, so that a misspelt rename can be found.
    """

    label_frame: str = "auto"
    renames: Mapping[str, str] = field(default_factory=dict)
    point_diameter: float | None = None
    blank: Status | None = None
    is_import: bool = False
    met: set[str] = field(default_factory=set)

    def resolve(self, name: str) -> str:
        self.met.add(normalise_name(name))
        return resolve_class(self.renames.get(normalise_name(name), name))


@dataclass
class Draft:
    """A draft is one photo's (class name, shape) labels, with whatever else their file states.

    `usually_upright` says that the tool is known to show photos upright. With a `canvas`, coordinates are
    shares of that (height, width) and not pixels. `blank` is the status that the format gives a photo
    without labels; None means that nobody can tell, as when a tool also exports photos not yet labelled.
    """

    path: Path
    name: str
    labels: list[tuple[str, Shape]] = field(default_factory=list)
    stated_size: tuple[int, int] | None = None
    frame: str | None = None
    usually_upright: bool = False
    canvas: tuple[int, int] | None = None
    group: str | None = None
    is_tile: bool = False
    status: Status | None = None
    blank: Status | None = "clear"
    source_size: tuple[int, int] | None = None
    cut_from: Fingerprint | None = None
    source_id: int | str | None = None
    subset: str = ""
