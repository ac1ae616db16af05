"""A measured photo leaves its pictures and its record in the results folder."""

import errno
from base64 import b64decode, b64encode
from collections.abc import Sequence
from dataclasses import replace

import cv2
import numpy as np

from ..labels.formats.labelme_out import write_labelme
from ..photo.draw import draw_overlay
from ..photo.pixels import encode_jpeg, resize
from ..photo.read import Photo
from ..structures.segmentation import Segmentation
from ..utils.errors import InputError
from .coco import detections, label_shapes, labelled_photo
from .figures import Figure
from .folder import ResultsFolder, labelme_names, picture_names
from .preview import Preview
from .results import Result

SHOWN_SIDE, THUMBNAIL_SIDE = 1024, 384
# A thousand thumbnails and their text then make a page of under 20 MB, whatever the photos show.
MAX_THUMBNAIL_BYTES = 12_000
# Label maps are long runs, which zlib's run-length mode packs fastest with no row filter.
FAST_PNG = (
    *(cv2.IMWRITE_PNG_COMPRESSION, 1),
    *(cv2.IMWRITE_PNG_STRATEGY, cv2.IMWRITE_PNG_STRATEGY_RLE),
    *(cv2.IMWRITE_PNG_FILTER, cv2.IMWRITE_PNG_FILTER_NONE),
)


def save_photo(
    folder: ResultsFolder,
    result: Result,
    photo: Photo,
    found: Segmentation,
    figures: Sequence[Figure],
    labelled_by: str | None,
) -> None:
    """With `labelled_by`, the model's name, the labels are exported too. Edited files stay as they are."""
    reasons, ledger = found.reasons, folder.ledger
    found = found.accepted() if result.accepted else found
    values = {figure.column: figure.value(found) for figure in figures}
    no_area = found.no_area if found.scale else "no_scale"
    result = replace(result, figures=values, reasons=list(reasons), no_area=no_area, error=None)

    pixels = _within(photo.pixels, SHOWN_SIDE)
    overlay, preview = draw_overlay(pixels, found.labels, found.class_names), Preview.of(pixels, found)
    pictures = (
        cv2.imencode(".png", found.labels, FAST_PNG)[1].tobytes(),
        encode_jpeg(overlay, 88),
        b64decode(preview.jpeg),
    )
    lesions = detections(result, found)
    shapes = label_shapes(found, lesions) if labelled_by else None
    try:
        for name, content in zip(picture_names(result.name), pictures, strict=True):
            if ledger.may_write(name):
                ledger.write(name, content)
        copy, labelme = labelme_names(result.name)
        if labelled_by and shapes is not None and ledger.may_write(copy) and ledger.may_write(labelme):
            # LabelMe opens this copy, which is upright and has none of the photo's tags.
            ledger.write(copy, encode_jpeg(photo.covering(photo.size).pixels, 95))
            labelled = labelled_photo(folder.path / copy, result, shapes)
            ledger.write_with(labelme, lambda path: write_labelme(path, labelled, labelled_by))
    except OSError as error:
        # This is one photo's fault; a full disk is not, and stops the run.
        if error.errno != errno.ENAMETOOLONG:
            raise
        raise InputError("the name is too long to take another extension. Shorten it.") from None
    outlines = vars(preview) | {"jpeg": None}
    folder.add(result, outlines=outlines, thumbnail=_thumbnail(overlay), detections=lesions, shapes=shapes)


def _thumbnail(overlay: np.ndarray) -> dict[str, int | str]:
    side = THUMBNAIL_SIDE
    while len(jpeg := encode_jpeg(small := _within(overlay, side), 60)) > MAX_THUMBNAIL_BYTES:
        side = int(0.95 * max(small.shape[:2]) * (MAX_THUMBNAIL_BYTES / len(jpeg)) ** 0.6)
    return {"width": small.shape[1], "height": small.shape[0], "jpeg": b64encode(jpeg).decode()}


def _within(pixels: np.ndarray, side: int) -> np.ndarray:
    height, width = pixels.shape[:2]
    scale = min(side / max(height, width), 1)
    return resize(pixels, (max(round(height * scale), 1), max(round(width * scale), 1)))
