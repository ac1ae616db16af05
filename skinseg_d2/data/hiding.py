"""An experiment keeps the labels of only some photos."""

import random
from collections import Counter
from dataclasses import replace

from ..labels.dataset import LabelledPhoto
from ..utils.errors import InputError


def hide_labels(
    photos: list[LabelledPhoto], fraction: float, seed: int
) -> tuple[list[LabelledPhoto], list[LabelledPhoto]]:
    """Returns whole groups that make up at most `fraction` of the photos, and the rest with their labels
    removed.
    """
    if not 0 < fraction <= 1:
        raise InputError(
            f"BCP.LABELLED_FRACTION is {fraction}. Give a share above 0 and up to 1: 3 % is 0.03."
        )
    sizes = Counter(photo.portable_group for photo in photos)
    room, chosen = round(fraction * len(photos)), set()
    # A group's place depends on its name alone, so adding photos leaves the others' order as it was.
    for group in sorted(sizes, key=lambda group: random.Random(f"{seed}{group}").random()):
        if sizes[group] <= room:
            chosen.add(group)
            room -= sizes[group]
    if not chosen:
        raise InputError(
            f"BCP.LABELLED_FRACTION {fraction} of {len(photos)} photos holds no whole group. Raise it."
        )
    labelled = [photo for photo in photos if photo.portable_group in chosen]
    return labelled, [
        replace(p, annotations=[], ignored=None, status="unlabelled")
        for p in photos
        if p.portable_group not in chosen
    ]
