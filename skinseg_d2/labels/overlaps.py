"""Where shapes of two classes cover one pixel, these rules say whose it is."""

from collections.abc import Iterable, Sequence

import numpy as np
from pycocotools import mask as coco_mask

from ..photo.classes import NORMAL_SKIN
from .roles import BACKGROUND, IGNORED, is_lesion
from .shapes import union, without

# A shape lies inside a larger one that covers this share of it, which allows for a slip of the hand.
INSIDE = 0.9
# A box belongs to an outline whose own box overlaps it by this much.
SAME_BOX = 0.5

Label = tuple[str, dict]


def settle_overlaps(
    labels: Sequence[Label], boxes: Sequence[dict], is_tile: bool
) -> tuple[list[Label], dict | None]:
    """The result is the lesions and the skin, and the ignored pixels, from labels in the order of drawing.

    Skin stays uncut under lesions, which win when they are painted. `boxes` are lesions with no outline.
    """
    if len({name for name, _ in labels}) > 1:
        labels = _cut(labels, is_tile)
    ignored = [rle for name, rle in labels if name == IGNORED]
    if boxes and (lesions := [rle for name, rle in labels if is_lesion(name)]):
        shared = coco_mask.iou(coco_mask.toBbox(list(boxes)), coco_mask.toBbox(lesions), [0] * len(lesions))
        ignored += [
            without(box, lesions) for box, row in zip(boxes, shared, strict=True) if row.max() < SAME_BOX
        ]
    hidden = union(ignored) if ignored else None
    kept = [(name, rle) for name, rle in labels if name not in (IGNORED, BACKGROUND)]
    if hidden and boxes:
        kept = _covering((name, without(rle, [hidden])) for name, rle in kept)
    return kept, hidden if hidden and coco_mask.area(hidden) else None


def _cut(labels: Sequence[Label], is_tile: bool) -> list[Label]:
    names, rles = [name for name, _ in labels], [rle for _, rle in labels]
    areas = [int(coco_mask.area(rle)) for rle in rles]
    # With crowds, pycocotools gives the share of the row's mask that lies in the column's.
    covered = np.zeros((len(rles), len(rles)), np.float32)
    for name in set(names):
        rows, columns = np.flatnonzero(np.equal(names, name)), np.flatnonzero(np.not_equal(names, name))
        covered[np.ix_(rows, columns)] = coco_mask.iou(
            [rles[row] for row in rows], [rles[column] for column in columns], [1] * len(columns)
        )

    def is_inside(inner: int, outer: int) -> bool:
        if names[inner] == NORMAL_SKIN and (is_tile or covered[outer, inner] >= INSIDE):
            return False  # This is uncut skin under a lesion that fills it, or fills the tile.
        return bool(covered[inner, outer] >= INSIDE) and areas[inner] < areas[outer]

    def wins(first: int, second: int) -> bool:
        if is_inside(first, second) or is_inside(second, first):
            return is_inside(first, second)
        pair = names[first], names[second]
        if IGNORED in pair:
            return names[first] == IGNORED
        if BACKGROUND in pair:
            return first > second
        if NORMAL_SKIN in pair:
            return names[second] == NORMAL_SKIN
        return areas[first] < areas[second]

    holes: list[list[dict]] = [[] for _ in labels]
    for first, second in np.argwhere(covered).tolist():
        if wins(first, second) and not (names[second] == NORMAL_SKIN and is_lesion(names[first])):
            holes[second].append(rles[first])
    return _covering((name, without(rle, cuts)) for name, rle, cuts in zip(names, rles, holes, strict=True))


def _covering(labels: Iterable[Label]) -> list[Label]:
    return [(name, rle) for name, rle in labels if coco_mask.area(rle)]
