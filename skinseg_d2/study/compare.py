"""A comparison is put together here, from runs on their test sets and from raters."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from ..inference.predictor import Predictor
from ..labels.dataset import CocoDataset
from ..utils.errors import InputError
from ..utils.requirements import require_detectron2
from . import methods
from .comparison import Arms, Comparison
from .outputs import write_outputs
from .photos import robustness_tables, speed_table, worst_photos
from .plots import bland_altman_plot, interval_plot, learning_curves
from .rater_tables import RaterComparison
from .raters import distinct_names, match_photos
from .ratings import rate
from .subgroups import PhotoSheet
from .tables import Chart, FigureTable, Section

UNCHECKED = "Give its run folder to check that it did not learn from the raters' photos."


@dataclass
class Report:
    """Sections are added one by one, each with its sentences of the methods, and then written."""

    sheet: PhotoSheet | None = None
    sections: list[Section] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    model_sentences: dict[str, str] = field(default_factory=dict)
    data_sentences: list[str] = field(default_factory=list)
    photo_names: list[str] = field(default_factory=list)

    def add_test_sets(
        self, test_sets: Sequence[Arms], robustness: bool, references: Mapping[str, str]
    ) -> None:
        """Differences are from the first arm, or from the one that `references` names."""
        comparisons = [Comparison(arms, self.sheet) for arms in test_sets]
        absent = [c.title for c in comparisons if not all(run.photos for run in c.runs)]
        if absent and (robustness or self.sheet):
            raise InputError(
                f"Robustness and subgroups need the photos of {absent[0]}, which cannot be read. Set "
                "DETECTRON2_DATASETS to the folder that holds it, or choose other test sets with --dataset."
            )
        arms = {arm: runs for test_set in test_sets for arm, runs in test_set.items()}
        at_hand = [comparison for comparison in comparisons if comparison.title not in absent]
        predictors = {arm: Predictor(runs[0].folder) for arm, runs in arms.items() if at_hand}
        if len(comparisons) > 1:
            rows = {row: figures for c in comparisons for row, figures in c.headline().items()}
            note = "A dash is a figure that the test set's labels, or the run's records, leave undefined."
            self.sections.append(Section("All test sets", [FigureTable.of("Side by side", note, rows)]))
        for comparison in comparisons:
            tables, worst = comparison.tables(references), []
            notes = _notes(comparison)
            if comparison in at_hand:
                own = {arm: predictors[arm] for arm in comparison.arms}
                tables += robustness_tables(comparison) if robustness else []
                tables += [speed_table(comparison, own, robustness)] if comparison is at_hand[0] else []
                worst = worst_photos(comparison, own)
            self.sections.append(
                Section(comparison.title, tables, notes, _plots(comparison, tables[0]), worst)
            )
            self.data_sentences.append(methods.describe_test_set(comparison))
            self.photo_names += [name for run in comparison.runs for name in run.names]
        curves = {arm: [run.curve() for run in runs] for arm, runs in arms.items()}
        if any(curve for several in curves.values() for curve in several):
            note = (
                "The val score picks each run's best checkpoint. Each model family makes it up differently."
            )
            self.sections.append(Section("Training", [], [note], [learning_curves(curves)]))
        for arm, runs in arms.items():
            self.notes += [f"{arm} {caveat}" for run in runs for caveat in run.caveats]
            self.model_sentences[arm] = methods.describe_model(arm, runs[0].card, [r.settings for r in runs])

    def add_raters(self, label_sets: Mapping[str, CocoDataset], models: Mapping[str, Path]) -> None:
        if both := label_sets.keys() & models.keys():
            raise InputError(f"A rater and a model are both named {min(both)}. Rename one's folder or file.")
        photos = match_photos(label_sets, bool(models))
        distinct = [*{(p.path, p.group): p for drawn in photos for p in drawn.values()}.values()]
        predictors = {name: Predictor(path) for name, path in models.items()}
        for name, path in models.items():
            settings = []
            if path.is_dir():
                from .run_reader import RunReader

                run = RunReader(path)
                run.record.refuse_seen(f"The raters' data (for {name})", distinct)
                settings.append(run.settings)
                self.notes += [f"{name} {caveat}" for caveat in run.caveats]
            else:
                self.notes.append(
                    f"{name} is an exported model, which has no record of what it saw. {UNCHECKED}"
                )
            self.model_sentences[name] = methods.describe_model(name, predictors[name].card, settings)
        ratings = rate(label_sets, photos, predictors)
        self.sections.append(RaterComparison(ratings, self.sheet).section())
        drawn = {person: int(ratings.drew(person).sum()) for person in ratings.people}
        self.data_sentences.append(methods.describe_raters(drawn, len(photos)))
        self.photo_names += [photo.name for photo in ratings.photos]

    def write(self, out: Path) -> Path:
        """The page is returned."""
        notes = [*dict.fromkeys(self.notes), *(self.sheet.notes(self.photo_names) if self.sheet else ())]
        sentences = [*self.model_sentences.values(), *self.data_sentences, methods.STATISTICS]
        return write_outputs(out, self.sections, notes, " ".join(sentences))


def compare(
    models: Sequence[Path],
    out: Path,
    datasets: Sequence[str] = (),
    label_sets: Mapping[str, CocoDataset] | None = None,
    sheet: PhotoSheet | None = None,
    robustness: bool = False,
) -> Path:
    """Each model is an arm, named by its folder. Beside people, only the `datasets` named are shown too."""
    named, report = dict(zip(distinct_names(models), models, strict=True)), Report(sheet)
    if any(path.is_dir() for path in models):
        require_detectron2()
    if datasets or robustness or not label_sets:
        if not models or not all(path.is_dir() for path in models):
            given = next(
                (f"{path} is not a run folder" for path in models if not path.is_dir()), "No run is given"
            )
            raise InputError(
                f"{given}. Give the OUTPUT_DIR of each run, or people's label sets with --raters."
            )
        from .run_reader import RunReader, by_test_set

        scored = [(arm, RunReader(folder).test_sets(datasets)) for arm, folder in named.items()]
        report.add_test_sets(by_test_set(scored), robustness, {})
    if label_sets:
        report.add_raters(label_sets, named)
    return report.write(out)


def _notes(comparison: Comparison) -> list[str]:
    notes = []
    if not all(run.photos for run in comparison.runs):
        notes.append(
            f"{comparison.title} cannot be read on this computer, so the figures are of the test set as it "
            "was when scored. Speed and the worst photos are left out."
        )
    if tuned := [arm for arm, runs in comparison.arms.items() if runs[0].dataset in runs[0].card.trained_on]:
        notes.append(f"This is no test of {', '.join(tuned)}: these photos took part in training or tuning.")
    if older := [arm for arm, runs in comparison.arms.items() if not runs[0].knows_reasons]:
        notes.append(
            f"The records of {', '.join(older)} do not say which photos would be withheld, or how certain "
            "the model was. Score them again with --eval-only to see that."
        )
    return notes


def _plots(comparison: Comparison, figures: FigureTable) -> list[Chart]:
    plots = []
    if any(np.isfinite(cells["lesion Dice"][0]) for cells in figures.cells.values()):
        plots.append(interval_plot(f"Lesion Dice on {comparison.title}", figures, "lesion Dice"))
    for arm, runs in comparison.arms.items():
        by_share = runs[0].has_skin_labels
        true, found = np.concatenate([run.shares if by_share else run.counts for run in runs], axis=1)
        if true[np.isfinite(true)].any() and (by_share or not runs[0].marks_skin):
            plots.append(bland_altman_plot(arm, "labels", "share, %" if by_share else "count", true, found))
    return plots
