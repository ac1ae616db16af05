"""Photos decoded and shrunk once, so that a step costs the same whatever the camera."""

import tempfile
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from ..labels.dataset import LabelledPhoto
from ..photo.masks import BoxMask
from ..photo.pixels import resize
from ..photo.read import read_photo
from ..structures.findings import CERTAIN, Size, SoftMask
from ..structures.framing import Framing
from ..structures.segmentation import Region
from ..utils.parallel import THREADS


@dataclass(frozen=True)
class Sample:
    """`regions` are in the frame of `pixels`; `size` is the photo's own."""

    name: str
    size: Size
    pixels: np.ndarray
    regions: list[Region]


def cache_photos(
    photos: Sequence[LabelledPhoto], class_names: Sequence[str], framing: Framing, oversample: float = 1.0
) -> list[Sample]:
    """Each photo at no more than `oversample` times its working size.

    The arrays lie in a nameless temporary file: memory holds only what is in use, loader processes
    share it, and no copy of a patient's photo outlives the run.
    """
    shrink = partial(_shrink, class_names=class_names, framing=framing, oversample=oversample)
    with tempfile.TemporaryFile() as file, ThreadPoolExecutor(THREADS) as pool:

        def store(array: np.ndarray) -> tuple:
            place = array.shape, array.dtype, file.tell()
            file.write(array.tobytes())
            return place

        stored = [
            (store(pixels), [(r.class_index, r.mask.left, r.mask.top, store(r.mask.pixels)) for r in regions])
            for pixels, regions in pool.map(shrink, photos)
        ]
        file.flush()
        memory = np.memmap(file, mode="r") if stored else None

    def view(shape: tuple, dtype: np.dtype, offset: int) -> np.ndarray:
        return np.ndarray(shape, dtype, memory, offset)

    return [
        Sample(
            photo.name,
            photo.size,
            view(*pixels),
            [Region(index, BoxMask(left, top, view(*mask))) for index, left, top, mask in regions],
        )
        for photo, (pixels, regions) in zip(photos, stored, strict=True)
    ]


def _shrink(
    photo: LabelledPhoto, class_names: Sequence[str], framing: Framing, oversample: float
) -> tuple[np.ndarray, list[Region]]:
    (height, width), working = photo.size, framing.working_size(photo.size)
    size = min(height, round(working[0] * oversample)), min(width, round(working[1] * oversample))
    regions = photo.regions(class_names)
    if size != photo.size:
        scale = np.array([size[1] / width, size[0] / height] * 2)
        regions = [replace(region, mask=_scale_mask(region.mask, scale, size)) for region in regions]
    return resize(read_photo(photo.path, size).pixels, size), [r for r in regions if r.mask.area]


def _scale_mask(mask: BoxMask, scale: np.ndarray, size: Size) -> BoxMask:
    return SoftMask(mask.pixels.view(np.uint8) * CERTAIN, np.array(mask.box)).cut(scale, size)
