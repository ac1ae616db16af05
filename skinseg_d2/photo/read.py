"""This one reader of photos gives upright sRGB whatever the file holds. Sizes are (height, width)."""

import io
import os
import struct
import unicodedata
import warnings
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import lru_cache
from itertools import count
from pathlib import Path, PurePosixPath

import numpy as np
from pi_heif import register_heif_opener
from PIL import ExifTags, Image, ImageCms, UnidentifiedImageError

from ..utils.errors import InputError
from .containers import UNREADABLE_SUFFIXES, is_bare_dicom, refuse_container, refuse_partial

MAX_PIXELS = 200_000_000
FORMATS = ("JPEG", "PNG", "WEBP", "HEIF", "AVIF", "TIFF", "BMP", "GIF", "JPEG2000")
SUFFIXES = frozenset(
    {".jpg", ".jpeg", ".jpe", ".jfif", ".mpo", ".png", ".webp"}
    | {".heic", ".heif", ".hif", ".avif", ".tif", ".tiff", ".bmp", ".gif", ".jp2", ".j2k", ".jpf", ".jpx"}
)
SYSTEM_NAMES = frozenset({"__macosx", "@eadir", "$recycle.bin", "thumbs.db", "desktop.ini"})

# What turns the stored pixels upright, by EXIF orientation.
_TURNS = {
    2: Image.Transpose.FLIP_LEFT_RIGHT,
    3: Image.Transpose.ROTATE_180,
    4: Image.Transpose.FLIP_TOP_BOTTOM,
    5: Image.Transpose.TRANSPOSE,
    6: Image.Transpose.ROTATE_270,
    7: Image.Transpose.TRANSVERSE,
    8: Image.Transpose.ROTATE_90,
}

register_heif_opener()
# Pillow's own limit would refuse a 200-megapixel phone photo.
Image.MAX_IMAGE_PIXELS = MAX_PIXELS
warnings.filterwarnings("ignore", category=Image.DecompressionBombWarning)


@dataclass(frozen=True, eq=False)
class Photo:
    """A photo has upright sRGB `pixels`, uint8 (h, w, 3), which may be fewer than its full `size`."""

    pixels: np.ndarray
    size: tuple[int, int]
    path: Path | None = None

    def covering(self, size: tuple[int, int]) -> "Photo":
        """The photo is decoded again if need be, to have at least `size` pixels or all that there are."""
        wanted = np.minimum(size, self.size)
        return read_photo(self.path, size) if self.path and (wanted > self.pixels.shape[:2]).any() else self


@dataclass(frozen=True)
class Header:
    """A header has the size of the stored pixels, their EXIF orientation (1–8) and Pillow's format name."""

    raw_size: tuple[int, int]
    orientation: int
    format: str

    @property
    def size(self) -> tuple[int, int]:
        return turned_size(self.raw_size, self.orientation)


def turned_size(size: tuple[int, int], orientation: int) -> tuple[int, int]:
    return (size[1], size[0]) if orientation >= 5 else size


def turn_upright(image: Image.Image, orientation: int) -> Image.Image:
    return image.transpose(_TURNS[orientation]) if orientation in _TURNS else image


def read_header(path: Path) -> Header:
    with open_image(path) as (_, header):
        return header


def photo_size(path: Path) -> tuple[int, int]:
    """The upright size is read without decoding the photo."""
    return read_header(path).size


def read_photo(path: Path, at_least: tuple[int, int] | None = None) -> Photo:
    """Decode a photo; a JPEG at the smallest of 1/8, 1/4, 1/2 and full size that covers `at_least`."""
    with open_image(path) as (image, header):
        if at_least is not None and header.format in ("JPEG", "MPO"):
            height, width = turned_size(at_least, header.orientation)
            image.draft(None, (max(width, 1), max(height, 1)))
        image.load()
        return Photo(np.array(turn_upright(_to_srgb(image), header.orientation)), header.size, path)


@contextmanager
def open_image(path: Path) -> Iterator[tuple[Image.Image, Header]]:
    """The image is not yet decoded. Whatever goes wrong in decoding it in the block becomes an InputError."""
    refuse_container(path)
    try:
        with Image.open(path, formats=FORMATS) as image:
            if image.width * image.height > MAX_PIXELS:
                raise Image.DecompressionBombError
            refuse_partial(path, image)
            yield image, Header((image.height, image.width), _orientation(image), image.format or "")
    except InputError:
        raise
    except Image.DecompressionBombError:
        raise InputError(f"{path}: over {MAX_PIXELS // 10**6} megapixels. Scale it down.") from None
    except FileNotFoundError:
        raise InputError(f"{path}: no such file. Check the path.") from None
    except UnidentifiedImageError:
        raise InputError(
            f"{path}: empty, damaged or not a photo ({', '.join(FORMATS)}). Copy it again or leave it out."
        ) from None
    except (OSError, ValueError, SyntaxError, EOFError, RuntimeError, struct.error) as error:
        cause = " ".join(str(error).split())
        raise InputError(f"{path}: cannot be read ({cause}). Copy it again or leave it out.") from None


def _orientation(image: Image.Image) -> int:
    if image.format == "TIFF":  # Pillow turns these itself.
        return 1
    # The base class's method, since the PNG plugin's decodes the whole picture.
    orientation = Image.Image.getexif(image).get(ExifTags.Base.Orientation)
    return int(orientation) if orientation in _TURNS else 1


def _to_srgb(image: Image.Image) -> Image.Image:
    profile = image.info.get("icc_profile")
    hidden = None
    if image.mode.startswith("I;16"):
        image = Image.fromarray((np.asarray(image) >> 8).astype(np.uint8))
    elif image.mode in ("I", "F"):
        raise ValueError("32-bit pixels have no set brightness range; save it with 8 or 16 bits")
    elif image.has_transparency_data:
        # What someone erased stays in the file under alpha 0, and must not be measured.
        image = image.convert("RGBA")
        hidden = image.getchannel("A").point(lambda alpha: 255 * (alpha == 0))
    if image.mode not in ("RGB", "L", "CMYK"):
        image = image.convert("RGB")
    if profile and (transform := _srgb_transform(profile, image.mode)):
        image = transform.apply(image)
    if image.mode != "RGB":
        image = image.convert("RGB")
    if hidden is not None:
        image.paste((0, 0, 0), mask=hidden)
    return image


@lru_cache(maxsize=16)
def _srgb_transform(profile: bytes, mode: str) -> ImageCms.ImageCmsTransform | None:
    """There is none where the profile changes nothing, or is unusable, which viewers also take as sRGB."""
    try:
        transform = ImageCms.buildTransform(io.BytesIO(profile), ImageCms.createProfile("sRGB"), mode, "RGB")
    except ImageCms.PyCMSError:
        return None
    if mode == "RGB":
        probe = (np.indices((6, 6, 6)).reshape(3, 6, 36).transpose(1, 2, 0) * 51).astype(np.uint8)
        if np.abs(np.asarray(transform.apply(Image.fromarray(probe)), int) - probe).max() <= 1:
            return None
    return transform


def fold_name(name: str) -> str:
    """The result is equal for names that a case-blind or accent-normalising file system takes as one."""
    return unicodedata.normalize("NFC", name).casefold()


def find_files(folder: Path, suffixes: Iterable[str] = SUFFIXES) -> list[Path]:
    """The files under `folder` with one of the lower-case `suffixes` are sorted, without system files."""

    def visible(names: list[str]) -> list[str]:
        return sorted(name for name in names if name[0] != "." and name.lower() not in SYSTEM_NAMES)

    def refuse(error: OSError) -> None:
        raise InputError(f"{error.filename}: cannot be listed ({error.strerror}). Check the path.")

    endings = tuple(suffixes)
    found: list[Path] = []
    seen = set()
    for parent, folders, files in os.walk(folder, onerror=refuse, followlinks=True):
        if (real := os.path.realpath(parent)) in seen:  # A link back to a folder already listed.
            folders.clear()
            continue
        seen.add(real)
        folders[:] = visible(folders)
        found += [Path(parent, name) for name in visible(files) if name.lower().endswith(endings)]
    return sorted(found)


def find_photos(paths: Iterable[Path]) -> list[tuple[Path, str]]:
    """Each photo in these files and folders is listed once, with a relative name that no other shares."""
    found: dict[Path, tuple[Path, str]] = {}
    for path in map(Path, paths):
        if path.is_dir():
            entries = [(file, file.relative_to(path).as_posix()) for file in _photo_files(path)]
        elif path.exists():
            is_system = path.name.startswith(("._", ".DS_Store")) or path.name.lower() in SYSTEM_NAMES
            entries = [] if is_system else [(path, path.name)]
        else:
            raise InputError(f"{path}: no such file or folder. Check the path.")
        for file, name in entries:
            found.setdefault(file.parent.resolve() / file.name, (file, name))
    photos = sorted(found.values())
    return list(zip([file for file, _ in photos], unique_names([name for _, name in photos]), strict=True))


def _photo_files(folder: Path) -> list[Path]:
    """Those that cannot be read are listed too, so that each gets a message."""
    endings = tuple(SUFFIXES | UNREADABLE_SUFFIXES)
    return [
        file
        for file in find_files(folder, [""])
        if file.name.lower().endswith(endings) or is_bare_dicom(file)
    ]


def unique_names(names: list[str]) -> list[str]:
    """A relative posix name that repeats an earlier one gets `~2`, `~3`… before its suffix."""
    taken = {fold_name(name) for name in names}
    numbers: dict[str, Iterator[int]] = {}
    unique = []
    for name in names:
        key, path = fold_name(name), PurePosixPath(name)
        if key in numbers:
            while fold_name(name) in taken:
                name = str(path.with_stem(f"{path.stem}~{next(numbers[key])}"))
            taken.add(fold_name(name))
        else:
            numbers[key] = count(2)
        unique.append(name)
    return unique
