"""A contact sheet of overlays is the quickest way to see labels that are misplaced."""

from collections.abc import Sequence
from pathlib import Path

import cv2
from PIL import Image, ImageDraw, ImageFont

from ...photo.draw import class_colour, draw_overlay
from ...photo.read import read_header, read_photo
from ...structures.segmentation import paint_labels
from ...utils.files import atomic_write
from ..dataset import LabelledPhoto, spread

CELL = 320
CAPTION = 22
COLUMNS = 6
MAX_PHOTOS = 48


def write_sheet(path: Path, photos: Sequence[LabelledPhoto], class_names: Sequence[str]) -> None:
    """The sheet is an even sample of `photos`, led by those with an EXIF rotation, where labels stray."""
    turned = [photo for photo in photos if photo.annotations and read_header(photo.path).orientation != 1]
    chosen = {photo.path: photo for photo in spread(turned, MAX_PHOTOS // 4)}
    rest = [photo for photo in photos if photo.path not in chosen]
    shown = [*chosen.values(), *spread(rest, MAX_PHOTOS - len(chosen))]

    legend_height = CAPTION * -(-len(class_names) // COLUMNS)
    rows = -(-len(shown) // COLUMNS)
    sheet = Image.new("RGB", (COLUMNS * CELL, legend_height + rows * (CELL + CAPTION)), (32, 32, 32))
    draw, font = ImageDraw.Draw(sheet), ImageFont.load_default(14)
    for index, name in enumerate(class_names):
        left, top = index % COLUMNS * CELL + 4, index // COLUMNS * CAPTION + 4
        draw.rectangle((left, top, left + 14, top + 14), class_colour(index + 1, class_names))
        draw.text((left + 20, top), name[:36], "white", font)
    for index, photo in enumerate(shown):
        left, top = index % COLUMNS * CELL, legend_height + index // COLUMNS * (CELL + CAPTION)
        sheet.paste(_thumbnail(photo, class_names), (left + 2, top + CAPTION))
        draw.text((left + 4, top + 4), photo.name[-40:], "white", font)
    with atomic_write(path) as file:
        sheet.save(file, "PNG" if path.suffix.lower() == ".png" else "JPEG", quality=90, subsampling=0)


def _thumbnail(photo: LabelledPhoto, class_names: Sequence[str]) -> Image.Image:
    height, width = (max(side * (CELL - 4) // max(photo.size), 1) for side in photo.size)
    pixels = cv2.resize(
        read_photo(photo.path, (height, width)).pixels, (width, height), interpolation=cv2.INTER_AREA
    )
    labels = paint_labels(photo.regions(class_names), photo.size)
    return Image.fromarray(draw_overlay(pixels, labels, class_names))
