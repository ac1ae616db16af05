"""Dataset folders are written new, whole or not at all, and without the photos' metadata."""

import re
import shutil
import tempfile
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path, PurePosixPath

import numpy as np
from PIL import ExifTags, Image

from ..photo.read import read_header, read_photo, unique_names
from ..utils.errors import InputError
from ..utils.files import write_json
from ..utils.notes import Notes, some
from ..utils.parallel import map_photos
from .coco import coco_json
from .dataset import CocoDataset, LabelledPhoto
from .sources import pool

# Within scan data FF is followed by 00 or a restart code, and anywhere by more FF as padding.
_JPEG_MARKER = re.compile(rb"\xff[^\x00\xd0-\xd8\xff]")
# The application segments that say what the colours mean.
_COLOUR_SEGMENTS = (b"JFIF\0", b"ICC_PROFILE\0", b"Adobe")


def check_destination(out: Path, sources: Iterable[Path | None]) -> None:
    if out.exists() and (not out.is_dir() or any(out.iterdir())):
        raise InputError(f"{out} already exists and is not empty. Give --out a new folder.")
    for source in sources:
        if source is not None and out.resolve().is_relative_to(source.resolve()):
            raise InputError(f"{out} lies inside the source {source}. Give --out a folder outside it.")


def own_folder(source: Path, dataset: CocoDataset) -> Path:
    """This is the source's folder, if COCO files written into it would find their photos."""
    folder = source if source.is_dir() else source.parent
    if any(photo.path != folder.absolute() / "images" / photo.name for photo in dataset.photos):
        raise InputError(f"The photos of {source} are not in {folder / 'images'}. Give --out a new folder.")
    return folder


def write_labels(folder: Path, splits: Mapping[str, CocoDataset]) -> None:
    """Each split gets one COCO file, which must not exist yet."""
    files = [folder / f"{name}.json" for name in splits]
    if existing := [str(file) for file in files if file.exists()]:
        raise InputError(
            f"{some(existing)}: already there. Remove the old split, or give --out a new folder."
        )
    for file, dataset in zip(files, splits.values(), strict=True):
        write_json(file, coco_json(dataset))


def write_dataset(
    out: Path,
    splits: dict[str, CocoDataset],
    write_photo: Callable[[LabelledPhoto, Path], list[LabelledPhoto]],
) -> dict[str, CocoDataset]:
    """In the new dataset at `out`, `write_photo(photo, images folder)` stands for each photo.

    The photos that it is given differ in more than their suffixes, so it can choose its own.
    """
    notes = Notes()
    everything = pool(splits, notes)
    notes.report()
    stems = unique_names([f"{PurePosixPath(photo.name).with_suffix('')}.jpg" for photo in everything.photos])
    photos = [replace(photo, name=stem) for photo, stem in zip(everything.photos, stems, strict=True)]
    with _new_folder(out) as folder:
        (folder / "images").mkdir()
        made = map_photos(lambda photo: write_photo(photo, folder / "images"), photos, notes, "Writing")
        notes.report()
        pieces = {photo.path: new for photo, new in made}
        written = {
            name: everything.subset([piece for photo in dataset.photos for piece in pieces[photo.path]])
            for name, dataset in splits.items()
        }
        write_labels(folder, written)
    return written


def copy_photo(photo: LabelledPhoto, images: Path) -> list[LabelledPhoto]:
    """JPEG pixels are copied untouched. HEIC and AVIF become JPEG, and the other formats PNG."""
    header = read_header(photo.path)
    is_jpeg = header.format in ("JPEG", "MPO")
    suffix = ".jpg" if is_jpeg or header.format in ("HEIF", "AVIF") else ".png"
    # A JPEG keeps its name to the letter, since the user's own tables may list it.
    if is_jpeg and photo.path.suffix.lower() in (".jpg", ".jpeg"):
        suffix = photo.path.suffix
    name = str(PurePosixPath(photo.name).with_suffix(suffix))
    if is_jpeg:
        (images / name).parent.mkdir(parents=True, exist_ok=True)
        (images / name).write_bytes(_strip_jpeg(photo.path.read_bytes(), header.orientation))
    else:
        save_pixels(images / name, read_photo(photo.path).pixels)
    return [replace(photo, name=name)]


def save_pixels(path: Path, pixels: np.ndarray) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    # Full colour resolution, since a small lesion is little more than a change of hue.
    Image.fromarray(pixels).save(path, quality=95, subsampling=0, compress_level=3)


def _strip_jpeg(data: bytes, orientation: int) -> bytes:
    """EXIF, XMP, comments and anything after the first picture go, since each may hold a location."""
    kept = [data[:2]]
    if orientation != 1:
        exif = Image.Exif()
        exif[ExifTags.Base.Orientation] = orientation
        payload = exif.tobytes()
        kept.append(b"\xff\xe1" + (len(payload) + 2).to_bytes(2) + payload)
    position = 2
    while (marker := _JPEG_MARKER.search(data, position)) and marker[0] != b"\xff\xd9":
        start, code = marker.start(), marker[0][1]
        kept.append(data[position:start])
        position = start + 2 + int.from_bytes(data[start + 2 : start + 4])
        if code < 0xE0 or (code != 0xFE and data.startswith(_COLOUR_SEGMENTS, start + 4)):
            kept.append(data[start:position])
    return b"".join([*kept, data[position : marker.start() if marker else None], b"\xff\xd9"])


@contextmanager
def _new_folder(out: Path) -> Iterator[Path]:
    """A hidden folder becomes `out` when the block ends well."""
    out = out.resolve()
    out.parent.mkdir(parents=True, exist_ok=True)
    staging = Path(tempfile.mkdtemp(prefix=f".{out.name}.", suffix=".partial", dir=out.parent))
    try:
        (staging / out.name).mkdir()  # With the user's usual permissions, which mkdtemp does not give.
        yield staging / out.name
        if out.exists():
            out.rmdir()
        (staging / out.name).rename(out)
    finally:
        shutil.rmtree(staging, ignore_errors=True)
