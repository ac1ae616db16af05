"""The arms are compared on one test set, in tables that all come from the same resampled groups."""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from functools import cached_property, partial

import numpy as np

from ..structures.metrics import ratio
from ..utils.errors import InputError
from . import figures
from .scored_run import ScoredRun
from .statistics import MIN_GROUPS, Resampling, Samples, if_enough, mean_of
from .subgroups import PhotoSheet
from .tables import FigureRow, FigureTable

Arms = Mapping[str, Sequence[ScoredRun]]
Measure = Callable[[ScoredRun, np.ndarray], Samples]

# Lesions are sized by their share of the frame.
SIZES = {"under 0.1 %": (0, 0.001), "0.1–1 %": (0.001, 0.01), "from 1 %": (0.01, np.inf)}


class Comparison:
    """An arm's figure is the mean over its runs, one for each split and seed."""

    def __init__(self, arms: Arms, sheet: PhotoSheet | None = None) -> None:
        self.arms, self.sheet = arms, sheet
        (self.reference, self.runs), *others = arms.items()
        for name, runs in others:
            if Counter(run.truth for run in runs) != Counter(run.truth for run in self.runs):
                raise InputError(
                    f"{name} and {self.reference} were scored on different photos or labels in {self.title}, "
                    "so their figures cannot be compared. Score both on one test set with --eval-only."
                )
        # The reference's groups serve all arms, so that differences are paired.
        self.splits = {run.truth: run for run in self.runs}
        self.groups = {
            truth: sheet.groups(run.names, run.groups) if sheet and run.photos else run.groups
            for truth, run in self.splits.items()
        }
        self.resampling = Resampling([group for groups in self.groups.values() for group in groups])
        self.weights = {truth: self.resampling.weights(groups) for truth, groups in self.groups.items()}

    @property
    def title(self) -> str:
        return ", ".join(dict.fromkeys(run.dataset for run in self.runs))

    def mean(self, measure: Measure, subset: str = "", groups: int | None = None) -> dict[FigureRow, Samples]:
        """Each arm gets a row. `groups` counts those that `measure` looks at, if not all."""
        groups = len(self.resampling.draws) if groups is None else groups
        return {
            FigureRow(arm, subset): if_enough(
                groups, mean_of([measure(r, self.weights[r.truth]) for r in runs])
            )
            for arm, runs in self.arms.items()
        }

    @cached_property
    def samples(self) -> dict[FigureRow, Samples]:
        return self.mean(figures.all_figures)

    def headline(self) -> dict[FigureRow, Samples]:
        """These rows stand beside those of the other test sets."""

        def measure(run: ScoredRun, weights: np.ndarray) -> Samples:
            clear = figures.clear_photo_figures(run, weights)
            kept = [
                name
                for name in ("mean share, %: all", "mean area, %: all", "over 1 %: measured")
                if name in clear
            ]
            return figures.summary(run, weights) | {f"{name} clear photos": clear[name] for name in kept}

        return self.mean(measure, self.title)

    def tables(self, references: Mapping[str, str]) -> list[FigureTable]:
        """Differences are from the first arm, or from the one that `references` names."""
        groups = len(self.resampling.draws)
        basis = f"95 % intervals come from resampling the {groups} groups of test photos."
        if groups < MIN_GROUPS:
            basis = f"Intervals need {MIN_GROUPS} groups of test photos, and there are {groups}."
        reasons = sorted({key for runs in self.arms.values() for run in runs for key in run.reasons})
        return [
            FigureTable.of("Figures", f"Every photo counts, withheld or not. {basis}", self.samples),
            *self._differences(references),
            self._single_runs(),
            FigureTable.of(
                "Measured and withheld photos",
                "Users get figures only for the measured photos. Each arm withholds its own, so compare arms "
                "on all photos.",
                self.mean(figures.measured_beside_all),
            ),
            FigureTable.of(
                "Reasons for withholding",
                "The number of photos withheld for each reason.",
                self.mean(partial(figures.withheld_by_reason, reasons=reasons)),
                "withheld",
            ),
            FigureTable.of(
                "Clear photos",
                "These photos have no lesion, so all that is found in them is a false alarm.",
                self.mean(figures.clear_photo_figures, groups=self._groups_in(lambda r: r.counts[0] == 0)),
            ),
            FigureTable.of(
                "How well certainty ranks errors",
                "The rank correlation of certainty with each photo's error. The nearer to −1, the better.",
                self.mean(figures.certainty_figures),
                "rank correlation",
            ),
            self._by_size(),
            *(self._by_subgroup(self.sheet) if self.sheet else ()),
        ]

    def _groups_in(self, chosen: Callable[[ScoredRun], np.ndarray]) -> int:
        return len({g for t, run in self.splits.items() for g in np.array(self.groups[t])[chosen(run)]})

    def _differences(self, references: Mapping[str, str]) -> list[FigureTable]:
        paired: dict[str, dict[FigureRow, Samples]] = {}
        for row, samples in self.samples.items():
            if (other := references.get(row.arm, self.reference)) != row.arm and other in self.arms:
                base = self.samples[FigureRow(other)]
                paired.setdefault(other, {})[row] = {n: v - base[n] for n, v in samples.items() if n in base}
        note = (
            "Differences are paired on the same resampled groups. An interval that holds 0 settles nothing."
        )
        return [FigureTable.of(f"Differences from {other}", note, rows) for other, rows in paired.items()]

    def _single_runs(self) -> FigureTable:
        rows = {
            FigureRow(arm, run.folder.name): figures.main_figures(run, self.weights[run.truth][:1])
            for arm, runs in self.arms.items()
            for run in (runs if len(runs) > 1 else ())
        }
        return FigureTable.of("Each run", "The spread over splits and seeds is the luck of training.", rows)

    def _by_size(self) -> FigureTable:
        totals = {
            s: sum(r.by_size(*ends)[:, 1].sum() for r in self.splits.values()) for s, ends in SIZES.items()
        }

        def recall(run: ScoredRun, weights: np.ndarray) -> Samples:
            return {
                f"{s} (n = {n})": ratio(*(weights @ run.by_size(*SIZES[s])).T) for s, n in totals.items() if n
            }

        note = "A lesion's size is its share of the frame; n counts the true lesions."
        return FigureTable.of("Lesion recall by size", note, self.mean(recall), "lesion recall")

    def _by_subgroup(self, sheet: PhotoSheet) -> list[FigureTable]:
        def rows(level: str, photos: set[str]) -> dict[FigureRow, Samples]:
            def chosen(run: ScoredRun) -> np.ndarray:
                return np.array([name in photos for name in self.splits[run.truth].names])

            def measure(run: ScoredRun, weights: np.ndarray) -> Samples:
                return figures.summary(run, weights * chosen(run))

            return self.mean(measure, level, self._groups_in(chosen))

        return sheet.tables([name for run in self.splits.values() for name in run.names], rows)
