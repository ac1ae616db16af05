"""Some files hold a photo that cannot be read whole. They are recognised here, so that none passes unseen."""

from contextlib import suppress
from pathlib import Path

from PIL import ExifTags, Image, TiffImagePlugin

from ..utils.errors import InputError

RAW_SUFFIXES = frozenset(
    {".3fr", ".arw", ".cr2", ".cr3", ".crw", ".dng", ".erf", ".iiq", ".kdc", ".mrw", ".nef", ".nrw"}
    | {".orf", ".pef", ".raf", ".raw", ".rw2", ".rwl", ".sr2", ".srf", ".srw", ".x3f"}
)
DICOM_SUFFIXES = frozenset({".dcm", ".dicom", ".dic"})
OTHER_SUFFIXES = frozenset({".jxl", ".psd", ".xcf"})
UNREADABLE_SUFFIXES = RAW_SUFFIXES | DICOM_SUFFIXES | OTHER_SUFFIXES

_RAW = "a camera's RAW file, of which only a preview could be read"
_REMEDY = "Export the photo at its full size as JPEG, PNG or TIFF."


def is_bare_dicom(path: Path) -> bool:
    """DICOM files often have no suffix, or end in a number."""
    return not path.suffix[1:].isalpha() and path.name != "DICOMDIR" and _start(path)[128:] == b"DICM"


def refuse_container(path: Path) -> None:
    """RAW and DICOM files may begin like a TIFF of their own thumbnail, so this comes before opening one."""
    suffix, start = path.suffix.lower(), _start(path)
    if suffix in DICOM_SUFFIXES or start[128:] == b"DICM":
        raise InputError(f"{path}: a DICOM file, which is not read. {_REMEDY}")
    if suffix in RAW_SUFFIXES or (start[:4] == b"II*\0" and start[8:10] == b"CR"):
        raise InputError(f"{path}: {_RAW}. {_REMEDY}")
    if suffix in OTHER_SUFFIXES:
        raise InputError(f"{path}: {suffix} files are not read. {_REMEDY}")


def refuse_partial(path: Path, image: Image.Image) -> None:
    """The picture that Pillow opens must be the photo: no thumbnail, and not one frame among equals."""
    if isinstance(image, TiffImagePlugin.TiffImageFile):
        if ExifTags.Base.DNGVersion in image.tag_v2:
            raise InputError(f"{path}: {_RAW}. {_REMEDY}")
        if image.tag_v2.get(ExifTags.Base.NewSubfileType, 0) & 1:
            raise InputError(f"{path}: its first picture is only a thumbnail. {_REMEDY}")
    if image.format in ("TIFF", "GIF") and getattr(image, "is_animated", False):
        first = image.width * image.height
        image.seek(1)
        if image.width * image.height >= first:
            raise InputError(f"{path}: holds several pictures. Save each as a file of its own.")
        image.seek(0)


def _start(path: Path) -> bytes:
    with suppress(OSError), path.open("rb") as file:
        return file.read(132)
    return b""
