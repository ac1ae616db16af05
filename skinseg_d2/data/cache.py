"""Photos are decoded and shrunk once, so that a step costs the same whatever the camera."""

import tempfile
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from ..labels.dataset import LabelledPhoto
from ..photo.classes import NORMAL_SKIN
from ..photo.masks import BoxMask
from ..photo.pixels import resize, shrink
from ..photo.read import read_photo
from ..photo.rle import decode_rle
from ..structures.findings import CERTAIN, Size, SoftMask
from ..structures.framing import Framing
from ..structures.segmentation import Region, paint_labels
from ..structures.subject import WHOLE, in_pixels, subject_box
from ..utils.parallel import THREADS


@dataclass(frozen=True)
class Sample:
    """A sample is a photo, or a part of one, of `size`. Its masks are in the frame of `pixels`.

    `guess` holds a teacher's uint8 probabilities (classes, h, w) over that frame, at any resolution.
    `subject` is the part that a second look would see, where the skin fills little of the photo.
    """

    name: str
    size: Size
    pixels: np.ndarray
    regions: list[Region]
    ignored: BoxMask | None = None
    guess: np.ndarray | None = None
    subject: "Sample | None" = None
    path: Path | None = None


def cache_photos(
    photos: Sequence[LabelledPhoto], class_names: Sequence[str], framing: Framing, oversample: float = 1.0
) -> list[Sample]:
    """Each photo is kept at no more than `oversample` times its working size.

    The arrays lie in a nameless temporary file: memory holds only what is in use, loader processes
    share it, and no copy of a patient's photo outlives the run.
    """
    load = partial(_load, class_names=class_names, framing=framing, oversample=oversample)
    with tempfile.TemporaryFile() as file, ThreadPoolExecutor(THREADS) as pool:

        def store(array: np.ndarray) -> tuple:
            place = array.shape, array.dtype, file.tell()
            file.write(array.tobytes())
            return place

        stored = [_with_arrays(sample, store) for sample in pool.map(load, photos)]
        file.flush()
        memory = np.memmap(file, mode="r") if stored else None
    return [_with_arrays(sample, lambda at: np.ndarray(at[0], at[1], memory, at[2])) for sample in stored]


def _with_arrays(sample: Sample, change: Callable[[Any], Any]) -> Sample:
    def changed(mask: BoxMask) -> BoxMask:
        return replace(mask, pixels=change(mask.pixels))

    return replace(
        sample,
        pixels=change(sample.pixels),
        regions=[replace(region, mask=changed(region.mask)) for region in sample.regions],
        ignored=sample.ignored and changed(sample.ignored),
        subject=sample.subject and _with_arrays(sample.subject, change),
    )


def _load(photo: LabelledPhoto, class_names: Sequence[str], framing: Framing, oversample: float) -> Sample:
    regions = photo.regions(class_names)

    def part(box: np.ndarray) -> Sample:
        x1, y1, x2, y2 = edges = in_pixels(box, photo.size)
        own = y2 - y1, x2 - x1
        height, width = np.minimum(own, np.multiply(framing.working_size(own), oversample).round()).astype(
            int
        )
        size, scale = (int(height), int(width)), np.array([width / own[1], height / own[0]] * 2)

        def fitted(mask: BoxMask) -> BoxMask:
            mask = mask.within(edges)
            if size == own or not mask.area:
                return mask
            return SoftMask(mask.pixels.view(np.uint8) * CERTAIN, np.array(mask.box)).cut(scale, size)

        pixels = read_photo(
            photo.path, (round(photo.size[0] * scale[1]), round(photo.size[1] * scale[0]))
        ).pixels
        left, top, right, bottom = in_pixels(box, pixels.shape)
        inside = (replace(region, mask=fitted(region.mask)) for region in regions)
        ignored = fitted(decode_rle(photo.ignored)) if photo.ignored else None
        return Sample(
            photo.name,
            own,
            resize(pixels[top:bottom, left:right], size),
            [region for region in inside if region.mask.area],
            ignored if ignored and ignored.area else None,
            path=photo.path.resolve(),
        )

    whole = part(WHOLE)
    if not framing.follows_subject or all(name != NORMAL_SKIN for name, _ in photo.annotations):
        return whole
    is_skin = shrink(paint_labels(whole.regions, whole.pixels.shape[:2]), framing.window) > 0
    box = subject_box(is_skin, photo.size[1] / photo.size[0])
    return whole if box is None else replace(whole, subject=part(box))
