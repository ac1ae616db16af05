"""A mask is a picture for one photo, in which a pixel's value or colour is its class."""

import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

import cv2
import numpy as np

from ...photo.masks import BoxMask
from ...photo.read import find_files, read_header
from ...photo.rle import decode_rle, encode_rle
from ...utils.errors import InputError
from ...utils.notes import Notes, some
from ...utils.parallel import map_photos
from ..drafts import Draft
from ..locate import LABEL_FOLDER, NoPhotoError, PhotoFolder
from ..roles import BACKGROUND, is_lesion, resolve_class
from ..shapes import Shape, inverted
from .mask_classes import listed_classes, parse_classes
from .mask_pixels import COLOUR, MAX_NUMBER, MaskPicture, code_colours, read_picture, show_code, two_tones

MAX_PIECES = 10_000
# A tone that holds this share of a mask's rim lies around the other.
AROUND = 0.9

_WORDS = "masks?|labels?|seg|segm|segmented|segmentation|gt|ground.?truth|annos?|annot|annotations?|roi"
_MARKED = re.compile(rf"(?i:[ _.-]+(?:{_WORDS}))$|(?<=[a-z\d])Mask$|(?<=\d)mask$|^(?i:{_WORDS})[ _-]")


@dataclass
class _Mask:
    """A mask holds each class's pixels. `rim` is the lesion's share of the rim, if its side is a guess."""

    file: Path
    photo: Path
    size: tuple[int, int]
    layers: dict[str, dict] = field(default_factory=dict)
    rim: float | None = None
    palette: dict[int, int] = field(default_factory=dict)


def read_masks(
    source: Path, photos: PhotoFolder, classes: Sequence[str], notes: Notes
) -> tuple[list[Draft], list[str]]:
    classes = classes or listed_classes(source) or ["lesion"]
    names = parse_classes(classes)
    is_binary = len(classes) == 1 and "=" not in classes[0]
    root, files = _find_masks(source.absolute(), photos)
    # What ends every name is no part of any photo's.
    tails = [{file.stem[cut.start() :] for cut in re.finditer(r"[ _.-]", file.stem)} for file in files]
    ending = max(set.intersection(*tails or [set()]), key=len, default="")

    def read(file: Path) -> _Mask:
        photo = _find_photo(file.relative_to(root), ending, photos)
        picture = read_picture(file)
        mask = _Mask(file, photo, _frame(picture.codes.shape[:2], photo))
        for name, pixels in _layers(mask, picture, names, is_binary).items():
            if pixels.shape != mask.size:
                pixels = (
                    cv2.resize(pixels * np.uint8(255), mask.size[::-1], interpolation=cv2.INTER_LINEAR) > 127
                )
            mask.layers[name] = encode_rle(BoxMask.tight(pixels), mask.size)
        return mask

    masks = [mask for _, mask in map_photos(read, files, notes, "Reading masks")]
    with notes.collect():
        _settle_side(source, [mask for mask in masks if mask.rim is not None], classes[0])
        _check_palettes(source, masks)
    drafts = [
        Draft(mask.photo, photos.name(mask.photo), labels, stated_size=mask.size)
        for mask, labels in map_photos(_instances, masks, notes, "Finding lesions")
    ]
    return drafts, list(names.values())


def _find_masks(source: Path, photos: PhotoFolder) -> tuple[Path, list[Path]]:
    """The result is the folder that the masks' names start from, and the masks."""
    if voc := sorted(source.glob("SegmentationClass*/"), key=lambda path: not find_files(path, [".png"])):
        photos.exclude(file for folder in source.glob("Segmentation*/") for file in find_files(folder))
        return voc[0], find_files(voc[0])
    files = find_files(source)
    if any(file.name.startswith("task-") and "-annotation-" in file.name for file in files):
        raise InputError(
            f"{source}: Label Studio's brush PNGs do not say which photo they are of. Export as JSON, and "
            "convert that as label-studio."
        )
    if photos.root.is_relative_to(source):  # Masks lie among the photos, so only their names tell them apart.
        inside = [f for f in files if any(map(LABEL_FOLDER.fullmatch, f.relative_to(source).parent.parts))]
        files = inside or [file for file in files if _MARKED.search(file.stem)]
        if not files:
            raise InputError(
                f"{source}: no files named <photo>_mask.png. Name the photos' folder with --images."
            )
    photos.exclude(files)
    return source, files


def _find_photo(file: Path, ending: str, photos: PhotoFolder) -> Path:
    bare = _MARKED.sub("", file.stem)
    # A lone mask's `ending` is all that follows its first word, so the shorter ones are tried first.
    endings = [ending[cut.start() :] for cut in re.finditer(r"[ _.-]", ending)][::-1]
    wordy = [end for end in endings if not re.search(r"[ _.-]\d", end)]
    for stem in filter(None, (file.stem, bare, *(file.stem.removesuffix(end) for end in wordy))):
        with suppress(NoPhotoError):
            return photos.find_stem((file.parent / stem).as_posix())
    # One folder of masks may stand beside one of photos, under any two names.
    is_flat = len(file.parts) == 2 and LABEL_FOLDER.fullmatch(file.parts[0])
    return photos.find_stem((bare or file.stem) if is_flat else (file.parent / bare).as_posix())


def _frame(size: tuple[int, ...], photo: Path) -> tuple[int, int]:
    """A mask of the photo's proportions is a scaled copy of its frame. Any other fails the size check."""
    header = read_header(photo)
    for height, width in (header.size, header.raw_size):
        if abs(size[0] * width - size[1] * height) <= max(height, width) and abs(size[0] - height) != 1:
            return (height, width) if abs(size[1] - width) != 1 else (size[0], size[1])
    return size[0], size[1]


def _layers(
    mask: _Mask, picture: MaskPicture, names: dict[int, str], is_binary: bool
) -> dict[str, np.ndarray]:
    """Each class gets its pixels."""
    codes, present = picture.codes, np.unique(picture.codes)
    drawn = {code: name for code, name in names.items() if resolve_class(name) != BACKGROUND}
    if is_binary and picture.paint is not None and two_tones(codes, present) is not None:
        # Paint all round the rim may be a cover that the lesion was rubbed out of.
        mask.rim = rim if (rim := _rim(picture.paint)) >= AROUND else None
        return {names[1]: picture.paint}
    if is_binary and len(present) <= 2 and present[-1] <= MAX_NUMBER:
        return {names[1]: codes > present[0] * (len(present) - 1)}
    if picture.paint is not None and picture.paint.any() and not present.any():  # Black on a clear layer.
        if 0 not in drawn and len(drawn) != 1:
            raise InputError(f"{mask.file}: its paint is black. Name that, as in --classes 0=psoriasis.")
        return {drawn.get(0) or next(iter(drawn.values())): picture.paint}
    if not is_binary and picture.indices is not None and not {*present.tolist()} <= {0, *names}:
        used, places = np.unique(picture.indices, return_index=True)
        palette = dict(zip(used.tolist(), codes.ravel()[places].tolist(), strict=True))
        # Indices are classes only in a palette that starts with its background.
        if max(names) < COLOUR and all((index == 0) == (code == 0) for index, code in palette.items()):
            mask.palette = palette
            codes, present = picture.indices, used
    if not is_binary and {*present.tolist()} <= {0, *names} and (0 not in drawn or len(drawn) > 1):
        return {name: np.isin(codes, [c for c in drawn if drawn[c] == name]) for name in drawn.values()}

    if len(drawn) == 1 and (tones := two_tones(codes, present)):
        first, second, is_second = tones
        ((code, name),) = drawn.items()
        if is_binary:
            pixels = _guess_side(first, second, is_second)
            mask.rim = _rim(pixels) if pixels.any() else None
            return {name: pixels}
        gaps = [np.abs(tone - code_colours(np.array(code))).max() for tone in (first, second)]
        if min(gaps) <= MAX_NUMBER and (code > MAX_NUMBER or not code):
            return {name: is_second == (gaps[1] < gaps[0])}
        if not is_second.any() and (first.max() <= MAX_NUMBER or first.min() >= 255 - MAX_NUMBER):
            return {}
    common = present[np.argsort(-np.bincount(np.searchsorted(present, codes).ravel()), kind="stable")]
    raise InputError(
        f"{mask.file}: holds the values {some([show_code(code) for code in common.tolist()], 8)}, and "
        "--classes does not name them all. Name each, as in 255=psoriasis 128=background '#ff0000=ignore'; "
        "if they are blurred edges between several classes, export the masks as PNG without smoothing."
    )


def _rim(pixels: np.ndarray) -> float:
    return float(np.concatenate([pixels[0], pixels[-1], pixels[:, 0], pixels[:, -1]]).mean())


def _guess_side(first: np.ndarray, second: np.ndarray, is_second: np.ndarray) -> np.ndarray:
    """The lesion is usually what is not black, or else not white, or else the brighter."""

    def likeness_to_ground(tone: np.ndarray) -> tuple[bool, bool, float]:
        return tone.max() <= MAX_NUMBER, tone.min() >= 255 - MAX_NUMBER, -tone.sum()

    if np.array_equal(first, second):
        return np.full(is_second.shape, first.max() > MAX_NUMBER)
    return is_second == (likeness_to_ground(first) > likeness_to_ground(second))


def _settle_side(source: Path, masks: list[_Mask], name: str) -> None:
    """The masks of one folder share a habit, and a background lies around its lesions."""
    rims = np.array([mask.rim for mask in masks], float)
    outlines = [mask for mask in masks if decode_rle(inverted(mask.layers[name])).area]
    if outlines and rims.min() > 0.5 and np.median(rims) >= AROUND:
        for mask in masks:
            mask.layers[name] = inverted(mask.layers[name])
    elif masks and (rims.max() >= AROUND or np.median(rims) > 0.4):
        raise InputError(
            f"{source}: cannot tell which side of {masks[rims.argmax()].file.name} is the lesion. Name its "
            f"colour, as in --classes 255={name} for white, 0={name} for black, '#ff0000={name}' for red."
        )


def _check_palettes(source: Path, masks: list[_Mask]) -> None:
    colours: dict[int, int] = {}
    for mask in masks:
        if any(colours.setdefault(index, code) != code for index, code in mask.palette.items()):
            raise InputError(
                f"{source}: {mask.file.name} has its colours in another order than the masks before it. Name "
                f"the classes by colour, as in --classes '{show_code(max(mask.palette.values()))}=psoriasis'."
            )


def _instances(mask: _Mask) -> list[tuple[str, Shape]]:
    """Each connected piece of a lesion class is one lesion; normal skin stays whole."""
    labels = []
    for name, rle in mask.layers.items():
        if (whole := decode_rle(rle)).area:
            pieces = _pieces(mask.file, whole) if is_lesion(resolve_class(name)) else [whole]
            labels += [(name, Shape(rle=encode_rle(piece, mask.size))) for piece in pieces]
    return labels


def _pieces(file: Path, whole: BoxMask) -> list[BoxMask]:
    count, numbers, stats, _ = cv2.connectedComponentsWithStats(whole.pixels.view(np.uint8), connectivity=8)
    if count > MAX_PIECES + 1:
        raise InputError(
            f"{file}: over {MAX_PIECES:,} separate lesions, which looks like noise. Clean it up."
        )
    return [
        BoxMask(whole.left + x, whole.top + y, numbers[y : y + height, x : x + width] == number)
        for number, (x, y, width, height, _) in enumerate(stats[1:].tolist(), 1)
    ]
