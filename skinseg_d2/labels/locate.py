"""The photo that a label file means is found here, however its path was spelled."""

import os
import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from contextlib import suppress
from functools import cached_property
from pathlib import Path, PurePosixPath
from urllib.parse import unquote

from ..photo.read import find_files, fold_name
from ..utils.errors import InputError
from ..utils.notes import some

# Label Studio and other uploaders put a random prefix before a file's name.
UPLOAD_PREFIX = re.compile(
    r"(?<![^/])(?:[0-9a-f]{8}(?:-?[0-9a-f]{4}){3}-?[0-9a-f]{12}[-_]+|[0-9a-f]{8}(?:-|__))"
)
LABEL_FOLDER = re.compile(r"(?i)(.*[ _-])?(masks?|labels?|annotations?|segmentations?|gt|ground.?truth)")

# A path from another machine, or from a server, says nothing about the folders here.
_FOREIGN = re.compile(r"/|\.\./|[a-zA-Z][a-zA-Z0-9]*:/")


class NoPhotoError(InputError):
    """No photo fits a name, as opposed to several."""


class PhotoFolder:
    """A PhotoFolder searches the photos under `root`."""

    def __init__(self, root: Path) -> None:
        if not root.is_dir():
            raise InputError(f"{root}: no such folder of photos. Check the path.")
        self.root = root.absolute()

    @classmethod
    def around(cls, files: Sequence[Path]) -> "PhotoFolder":
        """The folder holds these absolute paths and no others."""
        present = [file for file in files if file.is_file()]
        parents = [file.parent for file in present if file.anchor == present[0].anchor]
        folder = cls(Path(os.path.commonpath(parents or [Path.cwd()])))
        folder.paths = sorted(present)
        return folder

    def exclude(self, paths: Iterable[Path]) -> None:
        """These pictures are not photos. This comes before any search."""
        self.paths = sorted(set(self.paths) - set(paths))

    def find(self, written: str) -> Path:
        """The photo is at the path `written`, or else it is the one whose path ends the same way."""
        written = written.replace("\\", "/")
        with suppress(OSError):  # A URL can be too long for a path.
            if (path := self.root / written).is_file():
                return path
        served = unquote(written.rpartition("?d=")[2].partition("?")[0])
        for text in (written, served, UPLOAD_PREFIX.sub("", served)):
            relative = PurePosixPath(text)
            candidates = self._by_name.get(name_key(relative.name), [])
            with suppress(NoPhotoError):
                return self._match(relative, candidates)
            is_stale = _FOREIGN.match(written) or relative.parent.name == "images"
            if candidates and is_stale and not self._has_sibling(relative, candidates):
                return self._match(PurePosixPath(relative.name), candidates)
        return self._match(PurePosixPath(written), [])

    def find_stem(self, written: str) -> Path:
        """This is `find` for a label file's path, less its own suffix, and with or without the photo's."""
        *folders, name = PurePosixPath(written).parts
        candidates = self._by_name.get(name_key(name)) or self._by_stem.get(name_key(name), [])
        for stand_in in (None, "images", ""):
            parts = [
                part if stand_in is None or not LABEL_FOLDER.fullmatch(part) else stand_in for part in folders
            ]
            with suppress(NoPhotoError):
                return self._match(PurePosixPath(*parts, name), candidates)
        return self._match(PurePosixPath(written), [])

    def name(self, path: Path) -> str:
        """The posix name for `path` stays inside any folder that it is joined to."""
        parts = path.relative_to(self.root).parts if path.is_relative_to(self.root) else (path.name,)
        return "/".join(part for part in parts if part != "..")

    @cached_property
    def paths(self) -> list[Path]:
        return find_files(self.root)

    @cached_property
    def _by_name(self) -> dict[str, list[Path]]:
        return self._index("name")

    @cached_property
    def _by_stem(self) -> dict[str, list[Path]]:
        return self._index("stem")

    def _index(self, part: str) -> dict[str, list[Path]]:
        index = defaultdict(list)
        for path in self.paths:
            index[name_key(getattr(path, part))].append(path)
        return index

    def _has_sibling(self, written: PurePosixPath, candidates: list[Path]) -> bool:
        """If the written folder is here too, a photo of that name in one beside it is another photo."""
        name = written.parent.name
        return bool(name) and any((path.parent.parent / name).is_dir() for path in candidates)

    def _match(self, written: PurePosixPath, candidates: list[Path]) -> Path:
        """Exports add or drop leading folders, so one list of folders must be the tail of the other."""
        wanted = [fold_name(part) for part in reversed(written.parent.parts)]
        matches = defaultdict(list)
        for path in candidates:
            folders = [fold_name(part) for part in reversed(path.relative_to(self.root).parent.parts)]
            shared = min(len(wanted), len(folders))
            if wanted[:shared] == folders[:shared]:
                is_exact = fold_name(path.name).startswith(fold_name(written.name))
                matches[shared, len(wanted) == len(folders), is_exact].append(path)
        if not matches:
            raise NoPhotoError(
                f"no photo {written} under {self.root}. Put it there, name the photos' folder with --images, "
                "or remove its labels."
            )
        best = matches[max(matches)]
        if len(best) > 1:
            names = some([self.name(path) for path in best])
            raise InputError(f"{written} could be any of {names} under {self.root}. Rename all but one.")
        return best[0]


def name_key(name: str) -> str:
    """Uploaders turn a name's spaces into underscores, and spreadsheets into no-break spaces."""
    return re.sub(r"\s", "_", fold_name(name))
