"""How a photo meets a network's square window: the scale it is worked at, and its tiles."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from itertools import chain, product
from pathlib import Path

import numpy as np

from ..photo.pixels import resize
from ..photo.read import Photo, photo_size, read_photo
from .findings import Findings, Size
from .stitching import stitch

# RGB windows (B, S, S, 3) in, the findings of each out.
Network = Callable[[np.ndarray], list[Findings]]

MIN_OVERLAP = 0.25
PIXELS_PER_BATCH = 2**19


@dataclass(frozen=True)
class Framing:
    """By default a photo is stretched into one window. Two settings make it span several.

    With `tile_height` and `tile_width`, that many of the photo's pixels fill a window, as the
    training tiles did. With `long_side`, the photo is scaled to that many pixels and keeps its shape.
    """

    window: int
    long_side: int = 0
    tile_height: int = 0
    tile_width: int = 0

    def working_size(self, size: Size) -> Size:
        """The (height, width) that a photo of `size` is resized to; never less than a window."""
        scales = (0.0, 0.0)
        if self.tile_height:
            scales = (self.window / self.tile_height, self.window / self.tile_width)
        elif self.long_side:
            scales = (self.long_side / max(size),) * 2
        return max(round(size[0] * scales[0]), self.window), max(round(size[1] * scales[1]), self.window)

    def starts(self, length: int) -> list[int]:
        """Where evenly spaced, overlapping windows begin along a side."""
        gaps = math.ceil((length - self.window) / (self.window * (1 - MIN_OVERLAP)))
        return np.linspace(0, length - self.window, gaps + 1).round().astype(int).tolist()

    def read(self, path: Path, at_least: Size = (0, 0)) -> Photo:
        """Decodes no more of the photo than a network, and `at_least`, need."""
        height, width = self.working_size(photo_size(path))
        return read_photo(path, (max(height, at_least[0]), max(width, at_least[1])))

    def windows(self, pixels: np.ndarray, size: Size) -> list[np.ndarray]:
        """Row by row, those of a photo of `size`, given as `pixels` at any resolution."""
        working, side = resize(pixels, self.working_size(size)), self.window
        corners = product(*map(self.starts, working.shape[:2]))
        return [working[top : top + side, left : left + side] for top, left in corners]

    def scan(self, pixels: np.ndarray, size: Size, network: Network) -> Findings:
        """The findings in a photo of `size`, given as RGB `pixels` at any resolution."""
        windows, batch = self.windows(pixels, size), max(PIXELS_PER_BATCH // self.window**2, 1)
        if len(windows) == 1:
            return network(windows[0][None])[0]
        batches = (np.stack(windows[first : first + batch]) for first in range(0, len(windows), batch))
        tops, lefts = map(self.starts, self.working_size(size))
        return stitch(chain.from_iterable(map(network, batches)), tops, lefts, self.window)
