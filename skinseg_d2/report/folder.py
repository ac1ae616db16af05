"""A results folder grows: it keeps a record of each photo, from which its tables and its page are written."""

import hashlib
import json
import os
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import islice
from pathlib import Path, PureWindowsPath
from typing import Any

from ..photo.read import unique_names
from ..utils.errors import InputError
from ..utils.files import file_digest
from ..utils.ledger import Ledger
from ..utils.notes import Notes
from ..utils.order import natural_key
from ..utils.parallel import map_photos
from .results import Result, Source

# Raise it when a record changes, or the way a photo is measured, so that older results do not mix in.
FORMAT = 1
RECORDS = ".skinseg-records"
SETTINGS = f"{RECORDS}/settings.json"
EARLIER = "earlier"
# A record has one JSON value a line: the result, and then these. Each is read only when it is needed.
PARTS = ("outlines", "thumbnail", "detections", "shapes")
# Ids have eleven digits, which a spreadsheet still shows whole, and follow from the photo. So they are no
# dataset's ids, and pycocotools refuses to attach the results to other photos.
FIRST_ID = 10**10


def picture_names(name: str) -> tuple[str, str, str]:
    """Names a photo's label map, overlay and preview. Its extension stays, so that 1.jpg and 1.png differ."""
    return f"labels/{name}.png", f"overlays/{name}.jpg", f"previews/{name}.jpg"


def labelme_names(name: str) -> tuple[str, str]:
    return f"labelme/{name}.jpg", f"labelme/{name}.json"


def own_files(name: str) -> tuple[str, ...]:
    return *picture_names(name), *labelme_names(name)


def text_digest(text: str) -> str:
    return hashlib.sha256(text.encode(errors="backslashreplace")).hexdigest()


def place_of(path: Path) -> str:
    return text_digest(os.path.join(os.path.realpath(path.parent), path.name))  # noqa: PTH118


class ResultsFolder:
    """`results` maps names to the results that the folder holds."""

    def __init__(self, ledger: Ledger) -> None:
        self.ledger, self.path = ledger, ledger.folder
        # A user removes a photo from the results by deleting its pictures.
        self.results = {
            result.name: result
            for result in self._read_records(RECORDS)
            if result.error or any(map(ledger.exists, picture_names(result.name)))
        }

    def in_order(self) -> list[Result]:
        return sorted(self.results.values(), key=lambda result: natural_key(result.name))

    def difference(self, settings: dict[str, Any]) -> str | None:
        """Says how the folder's results differ from those that `settings` would give, if they do."""
        if not self.ledger.exists(SETTINGS):
            unrecorded = any(map(self.ledger.exists, self.ledger.digests))
            return "from an earlier skinseg, which did not record its model" if unrecorded else None
        if all(result.error for result in self.results.values()):
            return None
        earlier = _first_line(self.path / SETTINGS)
        if earlier.get("format") != FORMAT:
            return "from another version of skinseg"
        if earlier["model_digest"] != settings["model_digest"]:
            return f"from another model or model file ({earlier['model']})"
        for option, value in earlier["options"].items():
            if value != settings["options"][option]:
                return f"made with {option} {value}" if value else f"made without {option}"
        return None

    def adopt(self, settings: dict[str, Any], afresh: bool) -> None:
        if afresh:
            # The settings go last, so that a kill leaves no records without them.
            self.ledger.remove(sorted(self.ledger.digests, key=lambda name: name == SETTINGS))
            self.results = {}
        kept = {_record(result) for result in self.results.values()} | {SETTINGS}
        self.ledger.remove([n for n in self.ledger.digests if n.startswith(RECORDS) and n not in kept])
        self.ledger.write(SETTINGS, json.dumps({"format": FORMAT, **settings}).encode())

    def identify(self, photos: Sequence[tuple[Path, str]]) -> list[Result]:
        """Gives each photo its result in the folder, or a blank one if it is new or has changed.

        A photo is known by its path or, once moved, by its name and content. A namesake gets a number.
        """
        at_place = {result.source.place: result for result in self.results.values()}
        sources = [
            source
            for _, source in map_photos(lambda photo: _source(*photo, at_place), photos, Notes(), "Reading")
        ]
        known = [at_place.pop(source.place, None) for source in sources]
        moved = {(result.source.given_name, result.source.digest): result for result in at_place.values()}
        known = [
            one or moved.pop((s.given_name, s.digest), None) for one, s in zip(known, sources, strict=True)
        ]
        new = [source.given_name for one, source in zip(known, sources, strict=True) if not one]
        names = iter(unique_names([*self.results, *new])[len(self.results) :])
        taken, results = {result.image_id for result in self.results.values()}, []
        for result, source in zip(known, sources, strict=True):
            if result and result.source.digest == source.digest:
                results.append(replace(result, source=source))
                continue
            name = result.name if result else next(names)
            image_id = FIRST_ID + int(text_digest(name + source.digest), 16) % (9 * FIRST_ID)
            while image_id in taken:
                image_id += 1
            taken.add(image_id)
            results.append(Result(name, image_id, source))
        return results

    def add(self, result: Result, **parts: Any) -> None:
        """A photo is done once its record is written, so its pictures come first."""
        lines = [_head(result), *(json.dumps(parts.get(part)).encode() for part in PARTS)]
        self.ledger.write(_record(result), b"\n".join(lines))
        self.results[result.name] = result

    def update(self, result: Result) -> None:
        if result != self.results[result.name]:
            parts = (self.path / _record(result)).read_bytes().partition(b"\n")[2]
            self.ledger.write(_record(result), _head(result) + b"\n" + parts)
            self.results[result.name] = result

    def set_aside(self, name: str) -> None:
        """Moves a result whose photo has changed under `earlier/`, with its files. A failure is dropped."""
        result = self.results.pop(name)
        if result.error:
            self.ledger.remove([_record(result)])
            return
        self.ledger.move(_record(result), f"{EARLIER}/{_record(result)}")
        for file in own_files(name):
            self.ledger.move(file, f"{EARLIER}/{result.image_id}/{file}")

    def earlier(self) -> list[Result]:
        return sorted(self._read_records(f"{EARLIER}/{RECORDS}"), key=lambda result: natural_key(result.name))

    def part(self, result: Result, part: str) -> bytes:
        """Reads one of `PARTS`, as JSON."""
        with (self.path / _record(result)).open("rb") as file:
            return next(islice(file, 1 + PARTS.index(part), None))

    def _read_records(self, folder: str) -> Iterator[Result]:
        for name in self.ledger.digests:
            if name.startswith(f"{folder}/") and name != SETTINGS and self.ledger.exists(name):
                try:
                    fields = _first_line(self.path / name)
                    result = Result(source=Source(**fields.pop("source")), **fields)
                except (KeyError, TypeError):
                    raise InputError(
                        f"{self.path / name} is damaged or too new. Choose another --out."
                    ) from None
                # The folder may come from anywhere, and its names must not lead out of it.
                if ".." not in PureWindowsPath(result.name).parts:
                    yield result


def _record(result: Result) -> str:
    return f"{RECORDS}/{int(result.image_id)}.jsonl"


def _first_line(path: Path) -> dict[str, Any]:
    try:
        with path.open("rb") as file:
            return dict(json.loads(file.readline()))
    except (TypeError, ValueError):
        raise InputError(f"{path} is damaged. Delete it, and run the command again.") from None


def _head(result: Result) -> bytes:
    return json.dumps(vars(result) | {"source": vars(result.source)}).encode()


def _source(path: Path, name: str, at_place: dict[str, Result]) -> Source:
    place = place_of(path)
    try:
        status = path.stat()
        stamp = f"{status.st_size} {status.st_mtime_ns} {status.st_ctime_ns}"
        earlier = at_place[place].source if place in at_place else None
        digest = earlier.digest if earlier and earlier.stamp == stamp else file_digest(path)
    except OSError:  # Its row will say why it cannot be read.
        stamp = digest = ""
    return Source(name, place, stamp, digest)
