"""People's label sets and models are set against each other, photo by photo, and the pixels are counted."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import combinations
from typing import NamedTuple

import numpy as np
from tqdm import tqdm

from ..inference.predictor import Predictor
from ..labels.dataset import CocoDataset, LabelledPhoto, used_classes
from ..photo.classes import NORMAL_SKIN, count_lesion_classes
from ..photo.rle import decode_rle
from ..structures.segmentation import MIN_SKIN_SHARE, Segmentation


class Majority(NamedTuple):
    """The majority marks what at least half of the people marked who drew the photo, leaving one out."""

    without: str | None = None


class Drawing(NamedTuple):
    """`lesion` and `skin` are bool (H, W), and the skin includes the lesions."""

    lesion: np.ndarray
    skin: np.ndarray
    lesions: float


Side = str | Majority


@dataclass(frozen=True)
class Ratings:
    """Each list has an entry for each photo.

    `amounts` gives each side's lesion pixels, skin pixels, scored pixels and number of lesions, and
    `overlaps` the lesion pixels that a rater shares with another side.
    """

    people: list[str]
    models: list[str]
    have_skin: bool
    photos: list[LabelledPhoto]
    amounts: list[dict[Side, tuple[float, ...]]]
    overlaps: list[dict[frozenset[Side], int]]
    withheld: list[set[str]]

    def drew(self, side: Side) -> np.ndarray:
        return np.array([side in amounts for amounts in self.amounts])

    def _columns(self, side: Side) -> np.ndarray:
        return np.array([amounts.get(side, (np.nan,) * 4) for amounts in self.amounts], float).T

    def counts(self, side: Side) -> np.ndarray:
        return self._columns(side)[3]

    def percents(self, side: Side) -> np.ndarray:
        """The lesions are a percentage of the skin if everyone marks it, or else of the photo."""
        lesion, skin, scored, _ = self._columns(side)
        if not self.have_skin:
            return 100 * lesion / scored.clip(min=1)
        # As in a test set, a model that finds no skin has found a share of 0.
        no_skin = np.where(self.drew(side) & (side in self.models), 0, np.nan)
        return np.where(skin > MIN_SKIN_SHARE * scored, 100 * lesion / skin.clip(min=1), no_skin)

    def outcomes(self, rater: str, other: Side) -> np.ndarray:
        """TP, FP, FN and TN (4, P) take `other` as the truth, and are 0 in photos that either lacks."""
        hits = np.array([overlaps.get(frozenset((rater, other)), np.nan) for overlaps in self.overlaps])
        found, (true, _, scored, _) = self._columns(rater)[0], self._columns(other)
        return np.nan_to_num([hits, found - hits, true - hits, scored - found - true + hits])


def rate(
    label_sets: Mapping[str, CocoDataset],
    photos: Sequence[Mapping[str, LabelledPhoto]],
    models: Mapping[str, Predictor],
) -> Ratings:
    """Models are compared with everyone, but have no vote in a majority."""
    classes = [used_classes(label_set.photos) for label_set in label_sets.values()]
    classes += [set(model.card.class_names) for model in models.values()]
    ratings = Ratings(
        [*label_sets], [*models], all(NORMAL_SKIN in names for names in classes), [], [], [], []
    )
    for drawn in tqdm(photos, "Comparing", unit="photo", leave=False, delay=1, disable=None):
        photo = max(drawn.values(), key=lambda photo: photo.has_group)
        scored = scored_pixels([*drawn.values()])
        people = {}
        for person, labelled in drawn.items():
            names = label_sets[person].class_names
            people[person] = _drawing(
                Segmentation.of_regions(labelled.regions(names), photo.size, names), scored
            )
        found = {name: model(photo.path) for name, model in models.items()}
        raters = people | {name: _drawing(segmentation, scored) for name, segmentation in found.items()}

        amounts: dict[Side, tuple[float, ...]] = {n: _amounts(d, scored) for n, d in raters.items()}
        overlaps: dict[frozenset[Side], int] = {
            frozenset((a, b)): _overlap(raters[a], raters[b]) for a, b in combinations(raters, 2)
        }
        for left_out in (None, *people):
            if others := [drawing for person, drawing in people.items() if person != left_out]:
                side, majority = Majority(left_out), _majority(others)
                amounts[side] = _amounts(majority, scored)
                for name in (*models, *filter(None, [left_out])):
                    overlaps[frozenset((name, side))] = _overlap(raters[name], majority)
        ratings.photos.append(photo)
        ratings.amounts.append(amounts)
        ratings.overlaps.append(overlaps)
        ratings.withheld.append({name for name, segmentation in found.items() if segmentation.reasons})
    return ratings


def scored_pixels(labellings: Sequence[LabelledPhoto]) -> np.ndarray:
    """A pixel is scored unless one of the photo's `labellings` ignores it."""
    scored = np.ones(labellings[0].size, bool)
    for mask in (decode_rle(labelled.ignored) for labelled in labellings if labelled.ignored):
        scored[mask.slices] &= ~mask.pixels
    return scored


def _drawing(segmentation: Segmentation, scored: np.ndarray) -> Drawing:
    skin = (segmentation.labels > 0) & scored
    lesion = skin & (segmentation.labels <= count_lesion_classes(segmentation.class_names))
    return Drawing(lesion, skin, len(segmentation.lesions))


def _majority(drawings: Sequence[Drawing]) -> Drawing:
    lesions, skins, counts = zip(*drawings, strict=True)
    lesion, skin = (sum(masks, np.uint16(0)) >= (len(masks) + 1) // 2 for masks in (lesions, skins))
    return Drawing(np.asarray(lesion), np.asarray(skin), float(np.median(counts)))


def _amounts(drawing: Drawing, scored: np.ndarray) -> tuple[float, ...]:
    return *(int(np.count_nonzero(mask)) for mask in (drawing.lesion, drawing.skin, scored)), drawing.lesions


def _overlap(first: Drawing, second: Drawing) -> int:
    return int(np.count_nonzero(first.lesion & second.lesion))
