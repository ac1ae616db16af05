"""Hayashi's acne grade counts the papules and pustules on half a face."""

from bisect import bisect_left
from collections.abc import Iterable, Sequence

from ..photo.classes import count_lesion_classes, normalise_name
from ..utils.errors import InputError

GRADES = ("mild", "moderate", "severe", "very severe")
HIGHEST_COUNTS = (5, 20, 50)


def hayashi_grade(inflammatory_count: int) -> str:
    return GRADES[bisect_left(HIGHEST_COUNTS, inflammatory_count)]


def graded_classes(
    half_face: bool, inflammatory: Iterable[str], class_names: Sequence[str]
) -> frozenset[int]:
    """A grade counts the classes of these indices, which are none if no grade was asked for."""
    names = {normalise_name(name) for name in inflammatory}
    if half_face != bool(names):
        raise InputError(
            "A Hayashi grade counts papules and pustules on half a face, so it needs both --half-face and "
            "--inflammatory CLASS. Give both, or neither for counts alone."
        )
    lesion_names = list(class_names[: count_lesion_classes(class_names)])
    for name in sorted(names):
        if name not in lesion_names:
            raise InputError(
                f"--inflammatory {name}: the model has no such lesion class. "
                f"Choose from: {', '.join(lesion_names)}."
            )
        if any(word in name for word in ("comedo", "blackhead", "whitehead")):
            raise InputError(f"--inflammatory {name}: a Hayashi grade counts no comedones. Leave it out.")
    return frozenset(lesion_names.index(name) for name in names)
