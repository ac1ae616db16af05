"""The agreement between people and models is a section of the comparison."""

from itertools import combinations

import numpy as np

from ..clinical.agreement import bland_altman, icc, weighted_mean
from ..structures.metrics import ratio, scores
from .figures import share_agreement
from .plots import bland_altman_plot, interval_plot
from .ratings import Majority, Ratings, Side
from .statistics import Resampling, Samples, if_enough, mean_of
from .subgroups import PhotoSheet
from .tables import FigureRow, FigureTable, Section

PEOPLE = "mean of the people"
MAJORITY = (
    "The majority marks each pixel that at least half of the people marked who drew that photo. A person is "
    "left out of the majority that they are set against, and a model has no vote."
)


class RaterComparison:
    def __init__(self, ratings: Ratings, sheet: PhotoSheet | None) -> None:
        self.ratings, self.sheet = ratings, sheet
        self.names = [photo.name for photo in ratings.photos]
        groups = [photo.group for photo in ratings.photos]
        self.groups = np.array(sheet.groups(self.names, groups) if sheet else groups)
        self.weights = Resampling(self.groups.tolist()).weights(self.groups.tolist())
        self.people = [person for person in ratings.people if ratings.drew(Majority(person)).any()]
        self.majorities = {p: Majority(p) for p in self.people} | dict.fromkeys(ratings.models, Majority())

    def section(self) -> Section:
        ratings = self.ratings
        amount = "share of the skin" if ratings.have_skin else "area of the photo"
        by_majority = FigureTable.of(
            "Each against the others' majority", MAJORITY, self._against_majorities()
        )
        raters = [*ratings.people, *ratings.models]
        named = [*combinations(ratings.people, 2)]
        named += [(model, other) for model in ratings.models for other in raters[: raters.index(model)]]
        pairs = {FigureRow(f"{a} and {b}"): self._figures(a, b, self.weights) for a, b in named}
        tables = [
            by_majority,
            FigureTable.of(
                "Models minus people",
                "On each person's photos, the model and that person are set against the same majority of the "
                "others. The difference is the mean over the people. If its interval holds 0, these photos "
                "cannot tell the model from a person.",
                {FigureRow(model): self._minus_people(model) for model in ratings.models if self.people},
            ),
            *(self.sheet.tables(self.names, self._subgroup) if self.sheet else ()),
            FigureTable.of("Each pair", "A pair is compared on the photos that both drew.", pairs),
        ]
        notes = [
            f"The raters are compared on {len(self.names)} photos in {len(set(self.groups))} groups. Bias "
            f"and limits are of the lesions' {amount}, in percentage points."
        ]
        for model in ratings.models:
            withheld = sum(model in names for names in ratings.withheld)
            notes.append(f"{model} would withhold {withheld} of the photos; its outlines count on them all.")
        plots = [interval_plot("Lesion Dice against the others' majority", by_majority, "lesion Dice")]
        for rater, majority in self.majorities.items():
            percents = ratings.percents(majority), ratings.percents(rater)
            plots.append(bland_altman_plot(rater, "majority", f"{amount}, %", *percents))
        return Section("Agreement between raters", tables, notes, plots)

    def _against_majorities(
        self, level: str = "", chosen: np.ndarray | None = None
    ) -> dict[FigureRow, Samples]:
        weights = self.weights if chosen is None else self.weights * chosen
        rows = {r: self._figures(r, majority, weights) for r, majority in self.majorities.items()}
        people = {FigureRow(person, level): rows[person] for person in self.people}
        if people:
            # One person with few photos takes no interval from the mean, which rests on everyone's.
            each = [self._all_samples(person, Majority(person), weights) for person in self.people]
            drawn = np.any(
                [self._shared(person, Majority(person), weights) for person in self.people], axis=0
            )
            people[FigureRow(PEOPLE, level)] = self._counted(drawn, mean_of(each))
        return people | {FigureRow(model, level): rows[model] for model in self.ratings.models}

    def _subgroup(self, level: str, photos: set[str]) -> dict[FigureRow, Samples]:
        rows = self._against_majorities(level, np.array([name in photos for name in self.names]))
        kept = ("photos", "lesion Dice", "Dice by photo", "bias, points")
        return {
            row: {name: figures[name] for name in kept if name in figures}
            for row, figures in rows.items()
            if row.arm not in self.people
        }

    def _minus_people(self, model: str) -> Samples:
        differences = []
        for person in self.people:
            ours, theirs = (self._overlap(r, Majority(person), self.weights) for r in (model, person))
            differences.append({name: ours[name] - theirs[name] for name in ours})
        drawn = np.any([self.ratings.drew(Majority(person)) for person in self.people], axis=0)
        return self._counted(drawn, mean_of(differences))

    def _figures(self, rater: str, other: Side, weights: np.ndarray) -> Samples:
        return self._counted(self._shared(rater, other, weights), self._all_samples(rater, other, weights))

    def _shared(self, rater: str, other: Side, weights: np.ndarray) -> np.ndarray:
        return self.ratings.drew(rater) & self.ratings.drew(other) & (weights[0] > 0)

    def _counted(self, photos: np.ndarray, figures: Samples) -> Samples:
        if not photos.any():
            return {}
        return {"photos": photos.sum(keepdims=True)} | if_enough(len(set(self.groups[photos])), figures)

    def _overlap(self, rater: str, other: Side, weights: np.ndarray) -> Samples:
        """Neither side is the truth, so Dice is undefined only where neither marks a lesion."""
        counts = self.ratings.outcomes(rater, other)
        both, first, second, neither = pooled = counts @ weights.T
        by_chance = (both + first) * (first + neither) + (both + second) * (second + neither)
        return {
            "lesion Dice": scores(pooled)["dice"],
            "Dice by photo": weighted_mean(scores(counts)["dice"], weights),
            "pixel kappa": ratio(2 * (both * neither - first * second), by_chance),
        }

    def _all_samples(self, rater: str, other: Side, weights: np.ndarray) -> Samples:
        ratings = self.ratings
        percents = ratings.percents(other), ratings.percents(rater)
        figures = self._overlap(rater, other, weights)
        figures |= (
            share_agreement(*percents, weights)
            if ratings.have_skin
            else {"area ICC": icc(*percents, weights)}
        )
        limits = "bias, points", "lower limit, points", "upper limit, points"
        figures |= dict(zip(limits, bland_altman(*percents, weights), strict=True))
        return figures | {"count ICC": icc(ratings.counts(other), ratings.counts(rater), weights)}
