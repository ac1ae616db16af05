"""The comparison's plots, as SVG."""

import io
from collections.abc import Mapping, Sequence

import numpy as np
from matplotlib import rc_context
from matplotlib.figure import Figure

from .scored_run import ScoredRun

# Arms are named by users: their text stays text.
STYLE = {
    "text.parse_math": False,
    "svg.hashsalt": "skinseg",
    "axes.spines.top": False,
    "axes.spines.right": False,
}


@rc_context(STYLE)  # type: ignore[arg-type]
def learning_curves(arms: Mapping[str, Sequence[ScoredRun]]) -> bytes:
    figure = Figure((7, 3.6), layout="constrained")
    axes = figure.subplots(subplot_kw={"xlabel": "step", "ylabel": "val score"})
    handles = {}
    for index, (arm, runs) in enumerate(arms.items()):
        for curve in map(ScoredRun.curve, runs):
            (handles[arm],) = axes.plot(list(curve), list(curve.values()), ".-", color=f"C{index}", alpha=0.8)
    figure.legend(handles.values(), handles, loc="outside right upper", frameon=False)
    return _svg(figure)


@rc_context(STYLE)  # type: ignore[arg-type]
def bland_altman(arm: str, runs: Sequence[ScoredRun]) -> bytes:
    """The error of the share of skin against its size, with the bias and the 95 % limits of agreement."""
    true, found = np.concatenate([run.shares for run in runs], axis=1)
    true, found = true[np.isfinite(true)], found[np.isfinite(true)]
    figure = Figure((4.4, 3.4), layout="constrained")
    labels = {"title": arm, "xlabel": "mean of true and found share, %", "ylabel": "found − true, points"}
    axes = figure.subplots(subplot_kw=labels)
    axes.scatter((true + found) / 2, found - true, 14, alpha=0.7)
    for deviations in (-1.96, 0, 1.96) if len(true) > 1 else ():
        level = np.mean(found - true) + deviations * np.std(found - true, ddof=1)
        axes.axhline(level, color="grey", linestyle="--" if deviations else "-", linewidth=1)
        axes.text(1.01, level, f"{level:+.1f}", transform=axes.get_yaxis_transform(), va="center")
    return _svg(figure)


def _svg(figure: Figure) -> bytes:
    buffer = io.BytesIO()
    figure.savefig(buffer, format="svg", metadata={"Date": None})
    return buffer.getvalue()
