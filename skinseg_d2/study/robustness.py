"""A robust model gives the same figures on worse copies of a photo, and on other views of its skin."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import cycle, islice

import cv2
import numpy as np

from ..clinical.agreement import weighted_mean
from ..inference.predictor import Predictor
from ..labels.dataset import LabelledPhoto
from ..photo.pixels import encode_jpeg, resize, shrink
from ..photo.read import read_photo
from ..structures.findings import Size
from ..structures.metrics import confusion, lesion_labels, outcomes, ratio
from ..structures.segmentation import Segmentation, paint_labels
from .figures import overlap
from .ratings import scored_pixels
from .scored_run import ScoredRun
from .statistics import Samples

MOSAIC, MOSAIC_SIZE = "3000×4000 mosaics of four", (3000, 4000)
QUARTER = MOSAIC_SIZE[0] // 2, MOSAIC_SIZE[1] // 2
# Views start from a copy of at most this side, since the distant one has nine times its pixels.
VIEW_SIDE = 2048
UNCHANGED = "unchanged"


def _noise(pixels: np.ndarray) -> np.ndarray:
    return cv2.add(
        pixels, 15 * np.random.default_rng(0).standard_normal(pixels.shape, np.float32), dtype=cv2.CV_8U
    )


def _jpeg(pixels: np.ndarray) -> np.ndarray:
    encoded = np.frombuffer(encode_jpeg(pixels, quality=20), np.uint8)
    return np.asarray(cv2.imdecode(encoded, cv2.IMREAD_COLOR_RGB))


def _from_afar(pixels: np.ndarray) -> np.ndarray:
    """The photo is padded to three times its sides with the median colour of its border."""
    height, width = pixels.shape[:2]
    colour = np.median(np.concatenate([pixels[0], pixels[-1], pixels[:, 0], pixels[:, -1]]), axis=0)
    return cv2.copyMakeBorder(
        pixels, height, height, width, width, cv2.BORDER_CONSTANT, value=colour.tolist()
    )


VIEWS: dict[str, Callable[[np.ndarray], np.ndarray]] = {
    "three times as far": _from_afar,
    "half the pixels a side": lambda pixels: shrink(pixels, max(pixels.shape[:2]) // 2),
    "twice the pixels a side": lambda pixels: cv2.resize(
        pixels, None, fx=2, fy=2, interpolation=cv2.INTER_CUBIC
    ),
    "a quarter turn": lambda pixels: cv2.rotate(pixels, cv2.ROTATE_90_CLOCKWISE),
}
# Blur follows the size of the photo, so it means the same at any resolution.
CORRUPTIONS: dict[str, Callable[[np.ndarray], np.ndarray]] = {
    "blur": lambda pixels: cv2.GaussianBlur(pixels, (0, 0), max(pixels.shape) / 320),
    "noise": _noise,
    "JPEG": _jpeg,
    "dim light": lambda pixels: cv2.transform(pixels, 0.6 * np.eye(3)),
    "warm light": lambda pixels: cv2.transform(pixels, np.diag([1.1, 1, 0.8])),
}


def make_mosaic(photos: Sequence[np.ndarray]) -> np.ndarray:
    """Up to four photos stand in reading order, each stretched over a quarter; fewer are repeated."""
    a, b, c, d = (resize(pixels, QUARTER) for pixels in islice(cycle(photos), 4))
    return np.vstack([np.hstack([a, b]), np.hstack([c, d])])


def quarters_of(labels: np.ndarray, sizes: Sequence[Size]) -> list[np.ndarray]:
    """A mosaic's label map is cut into those of its photos, which have `sizes`."""
    quarters = (quarter for row in np.vsplit(labels, 2) for quarter in np.hsplit(row, 2))
    return [
        cv2.resize(quarter, size[::-1], interpolation=cv2.INTER_NEAREST_EXACT)
        for quarter, size in zip(quarters, sizes, strict=False)
    ]


def takes_mosaics(run: ScoredRun) -> bool:
    """A model of tiles expects skin at the scale that it was trained on."""
    return not run.card.framing.tile_height


@dataclass(frozen=True)
class Robustness:
    """Each change has its lesion `outcomes` (4, P), or its `readings` (2, 3, P), or both.

    The readings are before and after the change: whether a photo is measured, its share and its count.
    """

    marks_skin: bool
    outcomes: dict[str, np.ndarray]
    readings: dict[str, np.ndarray]

    @classmethod
    def measure(cls, run: ScoredRun, predictor: Predictor) -> "Robustness":
        names, matrices, readings = run.card.class_names, defaultdict(list), defaultdict(list)
        for first in range(0, len(run.photos), 4):
            four = run.photos[first : first + 4]
            pictures = [read_photo(photo.path).pixels for photo in four]
            for photo, pixels in zip(four, pictures, strict=True):
                before = predictor(pixels)
                matrices[UNCHANGED].append(_confusion(photo, before.labels, names))
                for name, change in CORRUPTIONS.items():
                    after = predictor(change(pixels))
                    matrices[name].append(_confusion(photo, after.labels, names))
                    readings[name].append([_reading(before), _reading(after)])
                if (small := shrink(pixels, VIEW_SIDE)) is not pixels:
                    before = predictor(small)
                for name, change in VIEWS.items():
                    readings[name].append([_reading(before), _reading(predictor(change(small)))])
            if takes_mosaics(run):
                quarters = quarters_of(predictor(make_mosaic(pictures)).labels, [p.size for p in four])
                matrices[MOSAIC] += [_confusion(*pair, names) for pair in zip(four, quarters, strict=True)]
        return cls(
            run.marks_skin,
            {name: outcomes(np.array(found), lesion_labels(names)) for name, found in matrices.items()},
            {name: np.moveaxis(np.array(found, float), 0, -1) for name, found in readings.items()},
        )

    def dice_changes(self, weights: np.ndarray) -> Samples:
        dice = {name: overlap(counts, weights)["lesion Dice"] for name, counts in self.outcomes.items()}
        return {name: values - dice[UNCHANGED] for name, values in dice.items() if name != UNCHANGED}

    def moves(self, change: str, weights: np.ndarray) -> Samples:
        (was_measured, share, count), (is_measured, new_share, new_count) = self.readings[change]
        figures = {"still measured, %": 100 * weighted_mean(is_measured, weights * was_measured)}
        if self.marks_skin:  # Losing the skin is as large a move as losing the lesions.
            moved = 100 * weighted_mean(np.abs(np.nan_to_num(new_share) - share), weights)
            return figures | {"share move, points": moved}
        moved = weighted_mean(np.abs(new_count - count), weights)
        return figures | {
            "count move": moved,
            "count move, %": 100 * ratio(moved, weighted_mean(count, weights)),
        }


def _confusion(photo: LabelledPhoto, found: np.ndarray, names: Sequence[str]) -> np.ndarray:
    scored = scored_pixels([photo])
    return confusion(paint_labels(photo.regions(names), photo.size)[scored], found[scored], len(names))


def _reading(found: Segmentation) -> tuple[bool, float | None, int | None]:
    accepted = found.accepted()
    return not found.reasons, accepted.lesion_share, accepted.lesion_count
