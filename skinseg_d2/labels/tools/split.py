"""Seeded hold-outs and folds that keep each group on one side."""

import random
from collections import defaultdict
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path

from ...utils.errors import InputError
from ...utils.notes import Notes, some
from ..dataset import CocoDataset, LabelledPhoto, used_classes
from ..duplicates import SOURCE_PREFIX, find_duplicates
from ..fingerprint import fingerprint_all
from ..groups import groups_from_csv, groups_from_pattern, merge_groups, roboflow_links

PARTS = ("train", "val", "test")
# Draws to try for one in which training sees every class.
MAX_DRAWS = 200

Group = list[LabelledPhoto]


def group_photos(
    dataset: CocoDataset, notes: Notes, csv_file: Path | None = None, pattern: str | None = None
) -> CocoDataset:
    """The dataset with one group for each patient, joined with whatever looks like a copy of their photos."""
    photos = dataset.photos
    fingerprints = fingerprint_all([photo.path for photo in photos], notes)
    patients: list[str] = []
    with notes.collect():
        if csv_file:
            patients = groups_from_csv(photos, csv_file)
        elif pattern:
            patients = groups_from_pattern(photos, pattern)
        elif loose := sum(not photo.has_group or photo.group.startswith(SOURCE_PREFIX) for photo in photos):
            notes.warnings.append(
                f"{loose} photo(s) name no patient. If a patient has several photos, give --groups or "
                "--group-pattern, or test scores will flatter the model."
            )
    notes.report()
    links = [indices for indices, _ in find_duplicates(photos, fingerprints)] + roboflow_links(photos)
    return CocoDataset(dataset.class_names, merge_groups(photos, fingerprints, links, patients))


def hold_out(
    dataset: CocoDataset, ratios: Sequence[float] = (80, 10, 10), repeats: int = 1, seed: int = 0
) -> dict[str, CocoDataset]:
    """`train`, `val` and `test` in about these `ratios` of photos; `run1_train` and so on if repeated."""
    targets = {
        part: len(dataset.photos) * ratio / sum(ratios)
        for part, ratio in zip(PARTS, ratios, strict=True)
        if ratio
    }
    held = [part for part in targets if part != "train"]

    def deal(groups: list[Group], prefix: str) -> dict[str, Group]:
        parts = {}
        for done, part in enumerate(held):
            parts[prefix + part], groups = _take(groups, targets[part], spare=len(held) - done)
        return {f"{prefix}train": [photo for group in groups for photo in group]} | parts

    rng = random.Random(seed)
    splits: dict[str, CocoDataset] = {}
    for run in range(1, repeats + 1):
        prefix = f"run{run}_" if repeats > 1 else ""
        splits |= _draw(dataset, len(targets), rng, partial(deal, prefix=prefix))
    return splits


def k_folds(dataset: CocoDataset, folds: int, seed: int = 0) -> dict[str, CocoDataset]:
    """`fold1_train`, `fold1_val`, `fold1_test` and so on. Each photo is in one test and one val set."""

    def deal(groups: list[Group]) -> dict[str, Group]:
        bins: list[Group] = [[] for _ in range(folds)]
        for group in sorted(groups, key=len, reverse=True):
            min(bins, key=len).extend(group)
        parts: dict[str, Group] = {}
        for fold in range(folds):
            test, val, *rest = bins[fold:] + bins[:fold]
            train = [photo for photos in rest for photo in photos]
            parts |= {f"fold{fold + 1}_{part}": p for part, p in zip(PARTS, (train, val, test), strict=True)}
        return parts

    return _draw(dataset, folds, random.Random(seed), deal)


def _take(groups: list[Group], target: float, spare: int) -> tuple[Group, list[Group]]:
    """About `target` photos, in at least one whole group, and the other groups, of which `spare` or more."""
    taken: Group = []
    rest: list[Group] = []
    for place, group in enumerate(groups):
        if len(taken) + len(group) / 2 <= target and len(rest) + len(groups) - place > spare:
            taken += group
        else:
            rest.append(group)
    if not taken:
        taken = rest.pop(min(range(len(rest)), key=lambda index: len(rest[index])))
    return taken, rest


def _draw(
    dataset: CocoDataset, needed: int, rng: random.Random, deal: Callable[[list[Group]], dict[str, Group]]
) -> dict[str, CocoDataset]:
    by_group = defaultdict(list)
    for photo in sorted(dataset.photos, key=lambda photo: photo.name):  # So that file order changes nothing.
        by_group[photo.group].append(photo)
    groups = list(by_group.values())
    if len(groups) < needed:
        raise InputError(
            f"The {len(dataset.photos)} photos form {len(groups)} group(s) of one patient or look-alikes, "
            f"and this split needs {needed}. Add other patients' photos, or check the groups."
        )
    for _ in range(MAX_DRAWS):
        rng.shuffle(groups)
        parts = deal(groups)
        trains = [used_classes(photos) for name, photos in parts.items() if name.endswith("train")]
        if not (untaught := used_classes(dataset.photos) - set.intersection(*trains)):
            return {name: dataset.subset(photos) for name, photos in parts.items()}
    raise InputError(
        f"Too few patients have {some(sorted(untaught))} for every training set to get some. Label more, "
        "merge that class into another, or use a hold-out."
    )
