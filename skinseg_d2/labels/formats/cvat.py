"""CVAT for images is one XML file."""

from collections import defaultdict
from pathlib import Path
from xml.etree import ElementTree

import numpy as np

from ...photo.classes import NORMAL_SKIN
from ...photo.masks import BoxMask
from ...photo.read import find_files, photo_size
from ...utils.errors import InputError
from ...utils.notes import Notes
from ..documents import parse_size
from ..drafts import Draft
from ..locate import NoPhotoError, PhotoFolder
from ..roles import resolve_class
from ..shapes import Shape, box_shape, ellipse_shape, joined, mask_shape, parse_shape, point_shape


def read_cvat(source: Path, photos: PhotoFolder, notes: Notes) -> tuple[list[Draft], list[str]]:
    drafts, names = [], []
    for file in find_files(source, [".xml"]) if source.is_dir() else [source]:
        try:
            root = ElementTree.parse(file).getroot()
        except (ElementTree.ParseError, ValueError, LookupError) as error:
            raise InputError(f"{file}: not valid XML ({error}). Export it again.") from None
        if root.find("track") is not None:
            raise InputError(f'{file}: holds tracks of a video. Export it as "CVAT for images".')
        names += [label.findtext("name", "") for label in root.iterfind("meta//label")]
        for image in root.iterfind("image"):
            with notes.collect():
                try:
                    drafts.append(_read_image(image, photos))
                except InputError as error:
                    raise InputError(f"{file}: {error}") from None
                except (KeyError, ValueError, TypeError) as error:
                    raise InputError(
                        f"{file}: a shape on {image.get('name')} is damaged ({error}). Redraw it in CVAT."
                    ) from None
    return drafts, names


def _read_image(image: ElementTree.Element, photos: PhotoFolder) -> Draft:
    name, subset = image.attrib["name"], image.get("subset", "")
    try:
        path = photos.find(f"{subset}/{name}" if subset else name)
    except NoPhotoError:
        path = photos.find(name)
    size = parse_size(name, image.get("height"), image.get("width"))
    canvas = size or photo_size(path)
    drawn = sorted(
        (item for item in image if item.tag != "tag"), key=lambda item: int(item.get("z_order", 0))
    )
    objects: dict[tuple, list[Shape]] = defaultdict(list)
    for place, item in enumerate(drawn):
        for number, shape in enumerate(_read_shapes(item, canvas)):
            group = item.get("group_id", "0")
            is_alone = group == "0" or shape.is_box or shape.is_point
            objects[item.attrib["label"], (place, number) if is_alone else group].append(shape)
    labels = [(label, joined(pieces, canvas)) for (label, _), pieces in objects.items()]
    draft = Draft(path, photos.name(path), labels, stated_size=size, blank=None, subset=subset)
    if drawn and all(item.get("source") == "auto" for item in drawn):  # A correction makes it "semi-auto".
        draft.status = "model-labelled"
    elif any(resolve_class(tag.get("label", "")) == NORMAL_SKIN for tag in image.iterfind("tag")):
        draft.status = "clear"
    return draft


def _read_shapes(item: ElementTree.Element, size: tuple[int, int]) -> list[Shape]:
    def numbers(*keys: str) -> list[float]:
        return [float(word) for key in keys for word in item.attrib[key].replace(";", ",").split(",")]

    if item.tag == "polygon":
        return [parse_shape(numbers("points"))]
    if item.tag == "points":
        return [point_shape(x, y) for x, y in np.reshape(numbers("points"), (-1, 2))]
    if item.tag == "ellipse":
        x, y, across, down = numbers("cx", "cy", "rx", "ry")
        return [ellipse_shape(x, y, across, down, float(item.get("rotation", 0)))]
    if item.tag == "box":
        left, top, right, bottom = numbers("xtl", "ytl", "xbr", "ybr")
        return [box_shape(left, top, right - left, bottom - top)]
    if item.tag == "mask":
        # The runs go along the rows of the mask's own box, and start with clear pixels.
        left, top, width, height = map(int, numbers("left", "top", "width", "height"))
        runs = np.array(numbers("rle"), np.int64)
        if runs.sum() != width * height or width > size[1] + 1 or height > size[0] + 1:
            raise ValueError("a mask's runs do not fill its box")
        pixels = np.repeat(np.arange(runs.size) % 2 == 1, runs).reshape(height, width)
        return [mask_shape(BoxMask(left, top, pixels), size)]
    return [Shape()]
