"""Arms side by side: tables of figures with intervals, all from the same resampled groups."""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from ..clinical.agreement import weighted_mean
from ..inference.predictor import Predictor
from ..photo.tone import TONES
from ..structures.metrics import ratio
from ..utils.errors import InputError
from .photos import corrupted, skin_tones
from .scored_run import SIZES, ScoredRun
from .statistics import draw_groups, interval

Samples = dict[str, np.ndarray]


@dataclass(frozen=True)
class FigureTable:
    """`cells` maps a row to each column's figure, with the ends of its interval where it has one."""

    title: str
    note: str
    cells: dict[str, dict[str, tuple[float, ...]]] = field(default_factory=dict)

    @classmethod
    def of(cls, title: str, note: str, by_column: Mapping[str, Samples]) -> "FigureTable":
        table = cls(title, note)
        for column, samples in by_column.items():
            for row, values in samples.items():
                table.cells.setdefault(row, {})[column] = interval(values)
        return table

    @property
    def columns(self) -> list[str]:
        return list(dict.fromkeys(column for row in self.cells.values() for column in row))


class Comparison:
    """An arm's figure is the mean over its runs, one for each split and seed."""

    def __init__(self, arms: Mapping[str, Sequence[ScoredRun]]) -> None:
        self.arms = arms
        (self.reference, self.runs), *others = arms.items()
        for name, runs in others:
            if Counter(run.photos for run in runs) != Counter(run.photos for run in self.runs):
                raise InputError(
                    f"{name} and {self.reference} were scored on different photos or labels, so their "
                    "figures cannot be compared. Score both on one test set with --eval-only."
                )
        # The reference's groups serve all arms, so that differences are paired.
        self.test_sets = {run.photos: run for run in self.runs}
        groups = {
            photos: [record["group"] for record in run.records] for photos, run in self.test_sets.items()
        }
        self.draws = draw_groups([group for names in groups.values() for group in names])
        self.weights = {
            photos: np.array([self.draws[g] for g in names]).T for photos, names in groups.items()
        }

    def _mean(self, measure: Callable[[ScoredRun, np.ndarray], Samples]) -> dict[str, Samples]:
        means = {}
        for arm, runs in self.arms.items():
            by_run = [measure(run, self.weights[run.photos]) for run in runs]
            rows = dict.fromkeys(row for samples in by_run for row in samples)
            stacks = {row: np.array([samples[row] for samples in by_run if row in samples]) for row in rows}
            means[arm] = {row: weighted_mean(s) for row, s in stacks.items()}
        return means

    @cached_property
    def samples(self) -> dict[str, Samples]:
        return self._mean(ScoredRun.figures)

    def figures(self) -> FigureTable:
        note = (
            f"95 % intervals from resampling the {len(self.draws)} groups of test photos. They leave out the "
            "luck of training. Pixel figures add up the counts of all classes."
        )
        return FigureTable.of("Figures", note, self.samples)

    def differences(self, references: Mapping[str, str]) -> list[FigureTable]:
        """A table for each arm that others are set against: the first, unless `references` names another."""
        paired: dict[str, dict[str, Samples]] = {}
        for arm, samples in self.samples.items():
            if (other := references.get(arm, self.reference)) != arm:
                base = self.samples[other]
                paired.setdefault(other, {})[arm] = {
                    row: values - base[row] for row, values in samples.items() if row in base
                }
        note = "Paired on the same resampled groups. An interval that holds 0 settles nothing."
        return [FigureTable.of(f"Differences from {other}", note, arms) for other, arms in paired.items()]

    def single_runs(self) -> FigureTable:
        table = FigureTable("Lesion Dice of each run", "The spread over splits and seeds.")
        for arm, runs in self.arms.items():
            for number, run in enumerate(runs if len(runs) > 1 else [], 1):
                dice = run.lesion_dice(self.weights[run.photos][:1])
                table.cells.setdefault(f"{number}: {run.dataset}", {})[arm] = (float(dice[0]),)
        return table

    def by_size(self) -> FigureTable:
        distinct = self.test_sets.values()
        totals = {
            size: sum(run.by_size(*ends)[:, 1].sum() for run in distinct) for size, ends in SIZES.items()
        }

        def recall(run: ScoredRun, weights: np.ndarray) -> Samples:
            return {
                f"{s} (n = {n})": ratio(*(weights @ run.by_size(*SIZES[s])).T) for s, n in totals.items() if n
            }

        note = "By a lesion's share of the frame; n counts the true lesions."
        return FigureTable.of("Lesion recall by size", note, self._mean(recall))

    def by_tone(self) -> FigureTable:
        tones = {photos: np.array(skin_tones(run)) for photos, run in self.test_sets.items()}
        totals = Counter(tone for found in tones.values() for tone in found)

        def dice(run: ScoredRun, weights: np.ndarray) -> Samples:
            return {
                f"{tone} (n = {totals[tone]})": run.lesion_dice(weights * (tones[run.photos] == tone))
                for tone in TONES
                if totals[tone]
            }

        note = (
            "By the typology angle of the true normal skin, which depends on lighting. n counts photos; with "
            "only a few, the interval is far too narrow."
        )
        return FigureTable.of("Lesion Dice by apparent skin tone", note, self._mean(dice))

    def robustness(self) -> FigureTable:
        def change(run: ScoredRun, weights: np.ndarray) -> Samples:
            # Only an arm's first model is needed again; a study must not hold those of all its runs.
            is_first = any(run is runs[0] for runs in self.arms.values())
            spoilt = corrupted(run, run.predictor if is_first else Predictor(run.folder))
            clean = run.lesion_dice(weights)
            return {name: worse.lesion_dice(weights) - clean for name, worse in spoilt.items()}

        return FigureTable.of(
            "Change in lesion Dice on worse photos", "Against the same photos unchanged.", self._mean(change)
        )
