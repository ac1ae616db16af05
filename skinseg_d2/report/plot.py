"""A patient's trend is laid out here, in the units of an SVG viewBox."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date
from math import ceil
from typing import ClassVar

from ..clinical.visits import Visit

TOP, BOTTOM, INSET = 36, 196, 22
DATE_WIDTH, VALUE_WIDTH, LINE_HEIGHT = 80, 34, 15


@dataclass(frozen=True)
class Plot:
    """`points` are (x, y, label); `levels` and `goals` (y, label); `dates` (x, label)."""

    title: str
    points: list[tuple[float, float, str]]
    levels: list[tuple[float, str]]
    goals: list[tuple[float, str]]
    dates: list[tuple[float, str]]
    width: ClassVar = 400
    height: ClassVar = 220
    left: ClassVar = 28
    right: ClassVar = 342


def plot_visits(visits: Sequence[Visit]) -> Plot | None:
    """The plot is of PASI, or failing that of body surface area. It is None unless one is known twice."""
    pasi = {visit.date: visit.pasi for visit in visits if visit.pasi is not None}
    if len(pasi) > 1:
        baseline = next((visit.pasi for visit in visits if visit.stage == "baseline"), None)
        goals = {f"PASI {level}": baseline * (1 - level / 100) for level in (75, 90)} if baseline else {}
        return _layout("PASI", pasi, goals)
    bsa = {visit.date: visit.bsa for visit in visits if visit.bsa is not None}
    return _layout("Body surface, %", bsa, {}) if len(bsa) > 1 else None


def _layout(title: str, values: dict[date, float], goals: dict[str, float]) -> Plot:
    step = next(step for step in (0.5, 1, 2, 5, 10, 20) if max(values.values()) <= 5 * step)
    steps = max(ceil(max(values.values()) / step), 1)
    first, last = min(values), max(values)

    def x(day: date) -> float:
        return round(
            Plot.left + INSET + (day - first) / (last - first) * (Plot.right - Plot.left - 2 * INSET), 1
        )

    def y(value: float) -> float:
        return round(BOTTOM - value / (steps * step) * (BOTTOM - TOP), 1)

    def with_room(width: float) -> list[date]:
        """The labels of these days do not collide. The first and the last are always among them."""
        days = [first]
        for day in values:
            if x(days[-1]) + width <= x(day) <= x(last) - width:
                days.append(day)
        return [*days, last]

    labelled = with_room(VALUE_WIDTH)
    goal_lines: list[tuple[float, str]] = []
    for label, value in goals.items():
        if not goal_lines or y(value) - goal_lines[-1][0] >= LINE_HEIGHT:
            goal_lines.append((y(value), label))
    return Plot(
        title,
        points=[
            (x(day), y(value), f"{value:.1f}" if day in labelled else "") for day, value in values.items()
        ],
        levels=[(y(index * step), f"{index * step:g}") for index in range(steps + 1)],
        goals=goal_lines,
        dates=[(x(day), str(day)) for day in with_room(DATE_WIDTH)],
    )
