"""Seeded hold-outs and folds keep each group on one side."""

import random
from collections import defaultdict
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path

from ...utils.errors import InputError
from ...utils.notes import Notes, some
from ..dataset import CocoDataset, LabelledPhoto, used_classes
from ..duplicates import find_duplicates
from ..fingerprint import fingerprint_all
from ..groups import merge_groups, names_patient, patient_key
from ..layout import WAITING
from ..patients import name_patients

PARTS = ("train", "val", "test")
# Draws to try for one in which training sees every class.
MAX_DRAWS = 200

Group = list[LabelledPhoto]


def group_photos(
    dataset: CocoDataset, notes: Notes, csv_file: Path | None = None, pattern: str | None = None
) -> CocoDataset:
    """Each patient gets one group, joined with whatever looks like a copy of their photos."""
    photos = dataset.photos
    fingerprints = fingerprint_all([photo.path for photo in photos], notes)
    patients = name_patients(photos, notes, pattern, csv_file)
    notes.report()
    if pattern and len({patient_key(patient) for patient in patients}) == len(photos) > 1:
        raise InputError(
            f"--group-pattern {pattern} groups nothing: each photo gets a patient of its own "
            f"({some(patients, 3)}). Bracket only the patient's id, or leave the option out if each patient "
            "has one photo."
        )
    if loose := sum(not (name or names_patient(p)) for p, name in zip(photos, patients, strict=True)):
        Notes(
            warnings=[
                f"{loose} photo(s) name no patient. If a patient has several photos, give --groups or "
                "--group-pattern, or test scores will flatter the model."
            ]
        ).report()
    links = [indices for indices, _ in find_duplicates(photos, fingerprints)]
    return CocoDataset(dataset.class_names, merge_groups(photos, fingerprints, links, patients))


def hold_out(
    dataset: CocoDataset, ratios: Sequence[float] = (80, 10, 10), repeats: int = 1, seed: int = 0
) -> dict[str, CocoDataset]:
    """The splits are `train`, `val` and `test`, in about these `ratios`; `run1_train` and on if repeated."""
    targets = {
        part: sum(photo.is_truth for photo in dataset.photos) * ratio / sum(ratios)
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
    """The splits are `fold1_train`, `fold1_val`, `fold1_test` and on. Each photo is tested once."""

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


def with_waiting(splits: dict[str, CocoDataset], dataset: CocoDataset) -> dict[str, CocoDataset]:
    """The photos of `dataset` that no split may hold until a person labels them go into one more."""
    placed = {photo.path for split in splits.values() for photo in split.photos}
    waiting = [photo for photo in dataset.photos if photo.path not in placed]
    return splits | ({WAITING: dataset.subset(waiting)} if waiting else {})


def _take(groups: list[Group], target: float, spare: int) -> tuple[Group, list[Group]]:
    """About `target` photos are taken, in at least one whole group, and `spare` or more groups are left."""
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
    """Only what a person has labelled is dealt. The other photos train, unless their patient is held out."""
    by_group: dict[str, Group] = defaultdict(list)
    others: Group = []
    for photo in sorted(dataset.photos, key=lambda photo: photo.name):  # So that file order changes nothing.
        (by_group[photo.group] if photo.is_truth else others).append(photo)
    groups = list(by_group.values())
    if len(groups) < needed:
        raise InputError(
            f"The {sum(map(len, groups))} photos that a person has labelled form {len(groups)} group(s) of "
            f"one patient or look-alikes, and this split needs {needed}. Add other patients' photos, or "
            "check the groups."
        )
    for _ in range(MAX_DRAWS):
        rng.shuffle(groups)
        parts = deal(groups)
        for name in [name for name in parts if name.endswith("train")]:
            held = by_group.keys() - {photo.group for photo in parts[name]}
            parts[name] += [photo for photo in others if photo.group not in held]
        trains = [used_classes(photos) for name, photos in parts.items() if name.endswith("train")]
        if not (untaught := used_classes(dataset.photos) - set.intersection(*trains)):
            return {name: dataset.subset(photos) for name, photos in parts.items()}
    raise InputError(
        f"Too few patients have {some(sorted(untaught))} for every training set to get some. Label more, "
        "merge that class into another, or use a hold-out."
    )
