"""A photo meets a network's square window at some scale, and in one tile or several."""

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
MAX_TILE_RATIO = 2
MAX_WINDOWS_LONG = 8
PIXELS_PER_BATCH = 2**19


@dataclass(frozen=True)
class Framing:
    """A photo fills one window, unless its sides differ by more than `max_stretch` or a scale is given.

    With `long_side`, the photo is scaled to that many pixels and keeps its shape. With `tile_height` and
    `tile_width`, that many of its pixels fill a window, as the training tiles did; a whole photo is first
    taken to `source_side` pixels, like those that the tiles were cut from.
    """

    window: int
    long_side: int = 0
    tile_height: int = 0
    tile_width: int = 0
    max_stretch: float = 0.0
    look_again: bool = False
    source_side: int = 0

    @property
    def follows_subject(self) -> bool:
        """Returns whether the scale is set by the skin in a photo, and not by its frame."""
        return self.look_again and not (self.long_side or self.tile_height)

    def is_whole(self, size: Size) -> bool:
        """Returns whether a photo is too large to be one more tile or crop."""
        return max(size) > MAX_TILE_RATIO * max(self.tile_height, self.tile_width)

    def working_size(self, size: Size) -> Size:
        """Returns the (height, width) that a photo of `size` is resized to; never less than a window."""
        scales = (0.0, 0.0)
        if self.tile_height:
            whole = self.source_side / max(size) if self.source_side and self.is_whole(size) else 1
            scales = (whole * self.window / self.tile_height, whole * self.window / self.tile_width)
        elif self.long_side:
            scales = (self.long_side / max(size),) * 2
        elif self.max_stretch and max(size) > self.max_stretch * min(size):
            scales = (self.window / max(min(size), max(size) / MAX_WINDOWS_LONG),) * 2
        return max(round(size[0] * scales[0]), self.window), max(round(size[1] * scales[1]), self.window)

    def starts(self, length: int) -> list[int]:
        """Returns where evenly spaced, overlapping windows begin along a side."""
        gaps = math.ceil((length - self.window) / (self.window * (1 - MIN_OVERLAP)))
        return np.linspace(0, length - self.window, gaps + 1).round().astype(int).tolist()

    def read(self, path: Path, at_least: Size = (0, 0)) -> Photo:
        """Decodes no more of the photo than a network, and `at_least`, need."""
        height, width = self.working_size(photo_size(path))
        return read_photo(path, (max(height, at_least[0]), max(width, at_least[1])))

    def windows(self, pixels: np.ndarray, working: Size) -> list[np.ndarray]:
        """The windows cover `pixels`, resized to `working`, row by row."""
        pixels, side = resize(pixels, working), self.window
        corners = product(*map(self.starts, working))
        return [pixels[top : top + side, left : left + side] for top, left in corners]

    def scan(self, pixels: np.ndarray, size: Size, network: Network) -> Findings:
        """This is one look at a photo of `size`, given as RGB `pixels` at any resolution."""
        return self.scan_at(pixels, self.working_size(size), network)

    def scan_at(self, pixels: np.ndarray, working: Size, network: Network) -> Findings:
        windows, batch = self.windows(pixels, working), max(PIXELS_PER_BATCH // self.window**2, 1)
        if len(windows) == 1:
            return network(windows[0][None])[0]
        batches = (np.stack(windows[first : first + batch]) for first in range(0, len(windows), batch))
        tops, lefts = map(self.starts, working)
        return stitch(chain.from_iterable(map(network, batches)), tops, lefts, self.window)
