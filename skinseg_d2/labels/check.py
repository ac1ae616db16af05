"""These checks say whether a set of splits can be trained on and honestly scored."""

import re
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from itertools import combinations
from pathlib import Path

from ..photo.classes import NORMAL_SKIN, count_lesion_classes
from ..utils.errors import did_you_mean
from ..utils.notes import Notes, some
from .dataset import CocoDataset, used_classes
from .duplicates import find_duplicates, source_group
from .fingerprint import Fingerprint, fingerprint_all
from .groups import evident_group, patient_keys, roboflow_source
from .layout import split_role

# With fewer, the best val score is mostly luck.
MIN_VAL_GROUPS = 3

_SOUNDS_HEALTHY = re.compile(r"(?<![a-z])(normal|healthy|unaffected|non_?lesion)")


def check_splits(
    splits: Mapping[str, CocoDataset],
    train: Sequence[str],
    notes: Notes | None = None,
    val: Sequence[str] = (),
) -> None:
    """Raise one InputError with every problem in `splits`, of which those named in `train` are trained on.

    Without `val`, the ends of their names tell val from test.
    """
    notes = notes or Notes()
    paths = [photo.path for dataset in splits.values() for photo in dataset.photos]
    if train and not any(count_lesion_classes(splits[name].class_names) for name in train):
        notes.problems.append(f"{some(train)}: no lesion class. Label at least one kind of lesion.")
    inspect_splits(splits, train, fingerprint_all(paths, notes), notes, val)
    notes.report()


def inspect_splits(
    splits: Mapping[str, CocoDataset],
    train: Sequence[str],
    fingerprints: Mapping[Path, Fingerprint],
    notes: Notes,
    val: Sequence[str] = (),
) -> None:
    """Add what is wrong with the classes, and whatever crosses between splits, to `notes`."""
    _inspect_classes(splits, train, notes)
    inspect_truth({name: data for name, data in splits.items() if name not in train}, notes, val)
    must_differ = partial(_must_differ, train, val)
    _inspect_photos(splits, must_differ, fingerprints, notes)
    _inspect_groups(splits, must_differ, fingerprints, notes)


def inspect_truth(splits: Mapping[str, CocoDataset], notes: Notes, val: Sequence[str] = ()) -> None:
    """Add to `notes` what keeps these splits, which are not trained on, from scoring a model."""
    for split, dataset in splits.items():
        if by_model := [photo.name for photo in dataset.photos if photo.status == "model-labelled"]:
            notes.problems.append(
                f"{split}: a model labelled {some(by_model)}, so they cannot score one. Review them and add "
                "them with `skinseg data merge`, or split again, which keeps them for training."
            )
        elif dataset.photos and not any(photo.is_truth for photo in dataset.photos):
            notes.problems.append(f"{split}: every photo is unlabelled. Label some, or leave this split out.")
        groups = len({photo.group for photo in dataset.photos if photo.status == "labelled"})
        if (split in val or (split_role(split) or " ")[-1] == "val") and groups < MIN_VAL_GROUPS:
            notes.warnings.append(
                f"{split}: only {groups} patient(s) or group(s) with a lesion, too few to choose a model by. "
                "Give val more with --ratios, label more patients, or cross-validate with --folds."
            )


def _inspect_classes(splits: Mapping[str, CocoDataset], train: Sequence[str], notes: Notes) -> None:
    declared = list(dict.fromkeys(name for split in train for name in splits[split].class_names))
    taught = {name for split in train for name in used_classes(splits[split].photos)}
    notes.problems += [
        f"{some(train)}: class {name} has no usable mask. Outline some (boxes are not enough), or drop "
        f"it with `skinseg data convert` --drop {name}."
        for name in declared
        if name not in taught
    ]
    notes.warnings += [
        f"{some(train)}: class {name} counts as a lesion. If it is unaffected skin, give "
        f"`skinseg data convert` --rename {name}={NORMAL_SKIN}."
        for name in declared
        if name != NORMAL_SKIN and _SOUNDS_HEALTHY.search(name)
    ]
    for split, dataset in splits.items():
        used = used_classes(dataset.photos)
        if not dataset.photos:
            notes.problems.append(f"{split}: no usable photos. Add some, or leave this split out.")
        notes.problems += [
            f"{split}: class {name} is not in {some(train)}.{did_you_mean(name, declared)} Rename it, or "
            "label it in the training photos too."
            for name in sorted(used - set(declared))
            if train
        ]
        skinless = [p.name for p in dataset.photos if p.is_truth and NORMAL_SKIN not in used_classes([p])]
        if NORMAL_SKIN in used and skinless and not any(photo.is_tile for photo in dataset.photos):
            notes.warnings.append(
                f"{split}: no {NORMAL_SKIN} label on {some(skinless)}, so skin there counts as background."
            )


def _must_differ(train: Sequence[str], val: Sequence[str], first: str, second: str) -> bool:
    """Training sets may overlap, and so may two test sets; val picks the model, so it may not meet test."""
    for seen in (train, val):
        if first in seen or second in seen:
            return (first in seen) != (second in seen)
    return {role[1] for role in map(split_role, (first, second)) if role} == {"val", "test"}


def _inspect_photos(
    splits: Mapping[str, CocoDataset],
    must_differ: Callable[[str, str], bool],
    fingerprints: Mapping[Path, Fingerprint],
    notes: Notes,
) -> None:
    owners = [split for split, dataset in splits.items() for _ in dataset.photos]
    photos = [photo for dataset in splits.values() for photo in dataset.photos]
    leaks: dict[tuple[str, str], list[str]] = defaultdict(list)
    alike: dict[tuple[str, str], list[str]] = defaultdict(list)
    repeats = defaultdict(list)
    for indices, is_same in find_duplicates(photos, fingerprints):
        names = defaultdict(list)
        for index in sorted(indices):
            names[owners[index]].append(photos[index].name)
        for split, members in names.items():
            if len(members) > 1 and not any(photos[index].is_tile for index in indices):
                repeats[split].append(f"({some(members, 3)})")
        for first, second in combinations(names, 2):
            if must_differ(first, second):
                (leaks if is_same else alike)[first, second].append(f"{names[first][0]} = {names[second][0]}")
    notes.problems += [
        f"{first} and {second} hold the same photo: {some(list(dict.fromkeys(pairs)), 50)}. Scores would "
        "flatter the model. Remove one of each pair, or split again with `skinseg data split`."
        for (first, second), pairs in leaks.items()
    ]
    notes.warnings += [
        f"{first} and {second} hold photos that look alike: {some(pairs)}. If they show one patient, give "
        'them one "group" and split again.'
        for (first, second), pairs in alike.items()
    ]
    notes.warnings += [
        f"{split}: duplicates or near-duplicates: {some(sets)}." for split, sets in repeats.items()
    ]


def _inspect_groups(
    splits: Mapping[str, CocoDataset],
    must_differ: Callable[[str, str], bool],
    fingerprints: Mapping[Path, Fingerprint],
    notes: Notes,
) -> None:
    groups: dict[str, dict[str, tuple[str, str]]] = {split: {} for split in splits}
    given = {photo.group for dataset in splits.values() for photo in dataset.photos}
    for split, dataset in splits.items():
        for photo in dataset.photos:
            names = list(filter(None, (photo.group if photo.has_group else "", evident_group(photo))))
            if photo.path in fingerprints and (group := source_group(fingerprints[photo.path])) in given:
                names.append(group)  # A whole photo whose tiles are here too.
            groups[split] |= {key: (name, photo.name) for name in names for key in patient_keys(name)}
            if source := roboflow_source(photo):
                groups[split][f"/{source}"] = f"of copies of {source}", photo.name
    for first, second in combinations(splits, 2):
        shared = sorted(groups[first].keys() & groups[second].keys())
        if shared and must_differ(first, second):
            pairs = ["{} ({} and {})".format(*groups[first][key], groups[second][key][1]) for key in shared]
            notes.problems.append(
                f"{first} and {second} hold the same patient or source photo: group {some(pairs, 50)}. Split "
                "again with `skinseg data split`, or, if two clinics number their patients alike, give one "
                "of them `skinseg data convert` --patient-prefix."
            )
