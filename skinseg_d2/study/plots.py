"""A comparison's plots are drawn as SVG. No text stands among the data, so none can overprint."""

import io
import warnings
from collections.abc import Mapping, Sequence
from textwrap import fill

import numpy as np
from matplotlib import rc_context
from matplotlib.figure import Figure

from ..clinical.agreement import bland_altman
from .tables import Chart, FigureTable

STYLE = {
    "text.parse_math": False,  # Arms are named by users: their text stays text.
    "svg.fonttype": "none",  # The viewer draws the text, in any script, and an editor can change it.
    "svg.hashsalt": "skinseg",
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.titlesize": "medium",
}
WIDTH, NAME_CHARACTERS, LINE_HEIGHT = 4.6, 22, 0.19


@rc_context(STYLE)  # type: ignore[arg-type]
def learning_curves(arms: Mapping[str, Sequence[Mapping[int, float]]]) -> Chart:
    names = [fill(arm, NAME_CHARACTERS) for arm in arms]
    figure = Figure((WIDTH, 3 + LINE_HEIGHT * _lines(names) * len(names) / 2), layout="constrained")
    axes = figure.subplots(subplot_kw={"title": "Learning curves", "xlabel": "step", "ylabel": "val score"})
    handles = []
    for index, curves in enumerate(arms.values()):
        style = f"C{index % 10}{'os^'[index // 10 % 3]}-"
        handles += [axes.plot(list(curve), list(curve.values()), style, markersize=3)[0] for curve in curves][
            :1
        ]
    axes.locator_params("x", nbins=5)
    figure.legend(handles, names, loc="outside lower center", ncols=2, frameon=False, fontsize="small")
    return _plot("Learning curves", figure)


@rc_context(STYLE)  # type: ignore[arg-type]
def interval_plot(title: str, table: FigureTable, column: str) -> Chart:
    """Each row of the table is a dot, with its interval as a line."""
    rows = {row: cells[column] for row, cells in table.cells.items() if column in cells}
    names = [fill(", ".join(filter(None, row)), NAME_CHARACTERS) for row in rows]
    figure = Figure((WIDTH, 1.1 + (LINE_HEIGHT * _lines(names) + 0.06) * len(rows)), layout="constrained")
    figure.suptitle(title, fontsize="medium")
    axes = figure.subplots(subplot_kw={"xlabel": f"{column}, with 95 % interval"})
    values, low, high = np.reshape(list(rows.values()), (-1, 3)).T
    axes.hlines(range(len(rows)), low, high)
    axes.plot(values, range(len(rows)), "o")
    axes.set_yticks(range(len(rows)), names)
    axes.set_ylim(len(rows) - 0.5, -0.5)
    axes.locator_params("x", nbins=4)
    return _plot(title, figure)


@rc_context(STYLE)  # type: ignore[arg-type]
def bland_altman_plot(name: str, other: str, amount: str, others: np.ndarray, own: np.ndarray) -> Chart:
    """Each photo's difference stands over its mean, with the bias and the 95 % limits of agreement."""
    figure = Figure((WIDTH, 3.4), layout="constrained")
    bias, low, high = map(float, bland_altman(others, own))
    limits = f"\nbias {bias:+z.1f}, limits {low:+z.1f} to {high:+z.1f}" if np.isfinite(low) else ""
    title = f"{name} against the {other}"
    labels = {"xlabel": f"mean {amount}", "ylabel": f"difference from the {other}"}
    axes = figure.subplots(subplot_kw=labels | {"title": fill(title, 2 * NAME_CHARACTERS) + limits})
    axes.scatter((others + own) / 2, own - others, 14, alpha=0.7)
    for level, style in ((low, "--"), (bias, "-"), (high, "--")) if limits else ():
        axes.axhline(level, color="grey", linestyle=style, linewidth=1)
    return _plot(f"Bland–Altman plot of {title}", figure)


def _lines(names: Sequence[str]) -> int:
    return max((name.count("\n") + 1 for name in names), default=1)


def _plot(title: str, figure: Figure) -> Chart:
    buffer = io.BytesIO()
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph")  # The viewer's fonts have what Matplotlib's lacks.
        figure.savefig(buffer, format="svg", metadata={"Date": None})
    return Chart(title, buffer.getvalue())
