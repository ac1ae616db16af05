"""Finding the photo that a label file means, however its path was spelled."""

import os
from collections import defaultdict
from collections.abc import Iterable, Sequence
from functools import cached_property
from pathlib import Path, PurePosixPath

from ..photo.read import find_files, fold_name
from ..utils.errors import InputError
from ..utils.notes import some


class PhotoFolder:
    """The photos under `root`."""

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
        """Before any search: these pictures are not photos."""
        self.paths = sorted(set(self.paths) - set(paths))

    def find(self, written: str) -> Path:
        """The photo at the path `written`, or else the one whose path ends the same way."""
        relative = PurePosixPath(written.replace("\\", "/"))
        if (path := self.root / relative).is_file():
            return path
        return self._match(relative, self._by_name.get(fold_name(relative.name), []))

    def find_stem(self, written: str) -> Path:
        """The same for a path whose photo suffix is not known, and may or may not be there."""
        relative = PurePosixPath(written)
        key = fold_name(relative.name)
        return self._match(relative, self._by_name.get(key) or self._by_stem.get(key, []))

    def name(self, path: Path) -> str:
        """A posix name for `path` that stays inside any folder it is joined to."""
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
            index[fold_name(getattr(path, part))].append(path)
        return index

    def _match(self, written: PurePosixPath, candidates: list[Path]) -> Path:
        """Exports add or drop leading folders, so one list of folders must be the tail of the other."""
        wanted = [fold_name(part) for part in reversed(written.parent.parts)]
        matches = defaultdict(list)
        for path in candidates:
            folders = [fold_name(part) for part in reversed(path.relative_to(self.root).parent.parts)]
            shared = min(len(wanted), len(folders))
            if wanted[:shared] == folders[:shared]:
                matches[shared, len(wanted) == len(folders)].append(path)
        if not matches:
            raise InputError(f"no photo {written} under {self.root}. Put it there, or remove its labels.")
        best = matches[max(matches)]
        if len(best) > 1:
            names = some([self.name(path) for path in best])
            raise InputError(f"{written} could be any of {names} under {self.root}. Rename all but one.")
        return best[0]
