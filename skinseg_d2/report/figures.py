"""Each figure of a photo is declared here once. The CSV, the JSON and the page all follow this list."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from functools import partial
from statistics import median
from typing import Any

from ..clinical.acne import hayashi_grade
from ..photo.classes import NORMAL_SKIN, count_lesion_classes
from ..structures.segmentation import Segmentation
from .page import MISSING, figure, percent

WHOLE = partial(figure, digits=0)


@dataclass(frozen=True)
class Figure:
    """A figure has its `column` in the tables, with `digits` decimals, and its `title` on the page.

    One with no title stays off the page. A `leading` one is in the page's summary, sorted by `order`'s value.
    """

    column: str
    title: str | None
    of: Callable[[Segmentation], Any]
    digits: int = 0
    shown: Callable[[Any], str] = WHOLE
    leading: bool = False
    order: str | None = None
    withheld_for_review: bool = True

    def value(self, found: Segmentation) -> Any:
        value = None if found.reasons and self.withheld_for_review else self.of(found)
        return round(value, self.digits) if isinstance(value, float) else value

    def cell(self, value: Any) -> Any:
        return f"{value:.{self.digits}f}" if self.digits and value is not None else value


def photo_figures(class_names: Sequence[str], graded: Collection[int], scaled: bool) -> list[Figure]:
    """`graded` holds the indices of the classes that a Hayashi grade counts; `scaled` adds real areas."""
    lesion_names = class_names[: count_lesion_classes(class_names)]
    share_title = "Share of visible skin" if NORMAL_SKIN in class_names else None
    pixels, cm2 = partial(figure, digits=0, unit="px"), partial(figure, digits=2, unit="cm²")
    figures = [
        Figure("lesion_count", "Lesions", lambda found: found.lesion_count, leading=True),
        Figure("lesion_share", share_title, lambda found: found.lesion_share, 6, percent, leading=True),
    ]
    if scaled:
        figures += [
            Figure("lesion_cm2", "Area", lambda found: found.lesion_cm2, 4, cm2, leading=True),
            Figure("largest_lesion_cm2", "Largest lesion", _largest_cm2, 4, cm2),
        ]
    if graded:
        figures += [
            Figure("inflammatory_count", "Papules and pustules", partial(_count, graded)),
            Figure(
                "hayashi_grade",
                "Hayashi grade",
                lambda found: hayashi_grade(_count(graded, found)),
                shown=lambda grade: grade or MISSING,
                leading=True,
                order="inflammatory_count",
            ),
        ]
    if len(lesion_names) > 1:
        figures += [
            Figure(f"count_{name}", name.replace("_", " ").capitalize(), partial(_count, {index}))
            for index, name in enumerate(lesion_names)
        ]
    total, largest, middle = [None] * 3 if scaled else ["All lesions", "Largest lesion", "Median lesion"]
    always = partial(Figure, withheld_for_review=False)
    return [
        *figures,
        Figure("lesion_pixels", total, lambda found: found.lesion_pixels, shown=pixels),
        Figure("largest_lesion_pixels", largest, partial(_of_areas, max), shown=pixels),
        Figure("median_lesion_pixels", middle, partial(_of_areas, median), 1, pixels),
        always(
            "certainty", "Certainty", lambda found: float(found.certainty), 3, partial(figure, digits=2), True
        ),
        always("width", None, lambda found: found.labels.shape[1]),
        always("height", None, lambda found: found.labels.shape[0]),
    ]


def _count(classes: Collection[int], found: Segmentation) -> int:
    return sum(lesion.class_index in classes for lesion in found.lesions)


def _of_areas(statistic: Callable[[list[int]], float], found: Segmentation) -> float | None:
    return statistic([mask.area for mask in found.lesion_masks]) if found.lesions else None


def _largest_cm2(found: Segmentation) -> float | None:
    """It is unknown if the lesion with the most pixels lies too far from the marker."""
    sizes = found.lesion_sizes
    if sizes and sizes[max(range(len(sizes)), key=lambda index: found.lesion_masks[index].area)]:
        return max(size.area_cm2 for size in sizes if size)
    return None
