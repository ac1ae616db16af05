"""A comparison as a page, Markdown and CSV."""

import math
import re
from base64 import b64encode
from collections.abc import Mapping, Sequence
from pathlib import Path

from tabulate import tabulate

from ..photo.classes import NORMAL_SKIN
from ..photo.pixels import encode_jpeg
from ..report.page import MISSING, write_page
from ..utils.errors import InputError
from ..utils.files import atomic_write
from ..utils.ledger import claimed_folder
from ..utils.tables import write_csv
from .comparison import Comparison, FigureTable
from .photos import frames_per_second, scored_photos, worst_photos
from .plots import bland_altman, learning_curves
from .scored_run import ScoredRun

PAGE, MARKDOWN, SHEET = "comparison.html", "comparison.md", "comparison.csv"
COLUMNS = ("table", "row", "arm", "value", "low", "high")


def compare_folders(folders: Sequence[Path], dataset: str | None, out: Path, robustness: bool) -> Path:
    """Each run is an arm, named by its folder."""
    names = [folder.resolve().name for folder in folders]
    if len(set(names)) < len(names):
        names = list(map(str, folders))
    arms = {name: [ScoredRun.read(folder, dataset)] for name, folder in zip(names, folders, strict=True)}
    return write_comparison(arms, out, robustness, {})


def write_comparison(
    arms: Mapping[str, Sequence[ScoredRun]], out: Path, robustness: bool, references: Mapping[str, str]
) -> Path:
    """Returns the page. Differences are from the first arm, or from the one that `references` names."""
    comparison = Comparison(arms)
    has_skin = NORMAL_SKIN in comparison.runs[0].card.class_names
    tables = [comparison.figures(), *comparison.differences(references)]
    tables += [comparison.single_runs(), comparison.by_size()]
    first_runs = {arm: runs[0] for arm, runs in arms.items()}
    worst, left_out = [], ""
    try:
        for run in comparison.runs:
            scored_photos(run)
    except InputError:
        if robustness:
            raise
        left_out = (
            f"Speed, skin tones and the worst photos are left out: {run.dataset} is not on this computer "
            "as it was when scored."
        )
    else:
        tables += [comparison.by_tone()] if has_skin else []
        tables += [comparison.robustness()] if robustness else []
        speeds: dict[str, dict[str, tuple[float, ...]]] = {
            row: {arm: (speed,) for arm, speed in by_arm.items()}
            for row, by_arm in frames_per_second(first_runs, robustness).items()
        }
        note = (
            "From decoded photos to label maps, on the computer that made this page, the arms taking turns."
        )
        tables.append(FigureTable("Speed", note, speeds))
        worst = worst_photos(first_runs)
    tables = [table for table in tables if table.cells]

    with claimed_folder(out, "compare", (PAGE, MARKDOWN, SHEET)):
        write_csv(out / SHEET, COLUMNS, (row for table in tables for row in _rows(table)))
        with atomic_write(out / MARKDOWN) as file:
            file.write("\n\n".join([*map(_markdown, tables), _escape(left_out)]).encode(errors="replace"))
        write_page(
            out / PAGE,
            "comparison.html",
            card=None,
            arms=arms,
            datasets=dict.fromkeys(run.dataset for run in comparison.runs),
            left_out=left_out,
            tables=tables,
            show=_show,
            curves=learning_curves(arms),
            agreement=[bland_altman(arm, runs) for arm, runs in arms.items() if has_skin],
            worst=worst,
            svg=lambda content: "data:image/svg+xml;base64," + b64encode(content).decode(),
            jpeg=lambda pixels: "data:image/jpeg;base64," + b64encode(encode_jpeg(pixels, 85)).decode(),
        )
    return out / PAGE


def _show(cell: tuple[float, ...] | None) -> str:
    if cell is None or math.isnan(cell[0]):
        return MISSING
    value, *ends = (f"{number:.{1 if max(map(abs, cell)) > 1.5 else 3}f}" for number in cell)
    return f"{value} ({ends[0]} to {ends[1]})" if ends and cell[1] < cell[2] else value


def _rows(table: FigureTable) -> list[dict]:
    return [
        dict(
            zip(COLUMNS, (table.title, row, arm, *(None if math.isnan(n) else n for n in cell)), strict=False)
        )
        for row, cells in table.cells.items()
        for arm, cell in cells.items()
    ]


def _escape(text: str) -> str:
    return re.sub(r"([\\`*_\[\]<>|$&])", r"\\\1", " ".join(text.split()))


def _markdown(table: FigureTable) -> str:
    rows = [
        [_escape(row), *(_show(cells.get(arm)) for arm in table.columns)]
        for row, cells in table.cells.items()
    ]
    body = tabulate(rows, ["", *map(_escape, table.columns)], "github", disable_numparse=True)
    return f"## {_escape(table.title)}\n\n{table.note}\n\n{body}"
