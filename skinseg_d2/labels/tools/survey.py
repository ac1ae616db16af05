"""`skinseg data check` runs the trainer's checks over a whole folder, with counts and a contact sheet."""

from collections import Counter
from collections.abc import Sequence
from pathlib import Path

from ...photo.classes import NORMAL_SKIN, count_lesion_classes, order_classes
from ...structures.segmentation import Segmentation, paint_labels
from ...utils.errors import InputError
from ...utils.notes import Notes
from ..check import inspect_splits
from ..dataset import CocoDataset, LabelledPhoto
from ..fingerprint import fingerprint_all
from ..layout import split_families, split_role
from ..sources import read_splits
from .contact_sheet import write_sheet


def survey(path: Path, image_root: Path | None, label_frame: str, sheet: Path | None) -> dict:
    """The report is what `--json` prints. A photo in several splits counts once in the totals."""
    notes = Notes()
    splits: dict[str, CocoDataset] = {}
    with notes.collect():
        splits = read_splits(path, image_root, label_frame, notes)
    photos = {photo.path: photo for dataset in splits.values() for photo in dataset.photos}
    fingerprints = fingerprint_all(list(photos), notes, fresh=True)
    for family in split_families(splits):
        train = [name for name in family if len(family) == 1 or (split_role(name) or " ")[-1] == "train"]
        inspect_splits({name: splits[name] for name in family}, train, fingerprints, notes)
    notes.drop_repeats()

    names = order_classes(name for dataset in splits.values() for name in dataset.class_names)
    if photos and not count_lesion_classes(names):
        is_clear = all(photo.status == "clear" for photo in photos.values())
        (notes.warnings if is_clear else notes.problems).append(
            f"{path}: no lesion is labelled. Train on it beside a dataset with lesions, or label some."
        )
    readable = [photo for photo in photos.values() if photo.path in fingerprints]
    written = None
    if sheet and readable:
        if sheet.exists() and any(sheet.samefile(photo.path) for photo in readable):
            raise InputError(f"{sheet} is one of the photos. Give --sheet another file.")
        try:
            write_sheet(sheet, readable, names)
            written = str(sheet)
        except OSError as error:
            notes.warnings.append(f"{sheet}: cannot be written ({error.strerror}). Give --sheet a path.")
    return {
        "ok": not notes.problems,
        **count_photos(list(photos.values())),
        "classes": _class_counts(list(photos.values()), names),
        "splits": {name: count_photos(dataset.photos) for name, dataset in splits.items()},
        "problems": notes.problems,
        "warnings": notes.warnings,
        "sheet": written,
    }


def survey_text(report: dict) -> str:
    lines = [f"{name}: {count_text(count)}" for name, count in report["splits"].items()]
    for name, count in report["classes"].items():
        kind = "skin" if name == NORMAL_SKIN else "lesion"
        lines.append(f"{name} ({kind} class): {count['instances']:,} instances, {count['pixels']:,} pixels")
    lines += [f"warning: {warning}" for warning in report["warnings"]]
    lines += [f"problem: {problem}" for problem in report["problems"]]
    if report["sheet"]:
        lines.append(f"Look at {report['sheet']}")
    lines.append("Ready to train." if report["ok"] else f"Not ready: {len(report['problems'])} problem(s).")
    return "\n".join(lines)


def count_text(count: dict[str, int]) -> str:
    kinds = {"clear": "lesion-free", "unlabelled": "unlabelled", "model_labelled": "model-labelled"}
    parts = [
        f"{count[f'{kind}_images']:,} {words}" for kind, words in kinds.items() if count[f"{kind}_images"]
    ]
    return ", ".join([f"{count['images']:,} photos in {count['groups']:,} groups", *parts])


def count_photos(photos: Sequence[LabelledPhoto]) -> dict[str, int]:
    statuses = Counter(photo.status for photo in photos)
    return {
        "images": len(photos),
        "groups": len({photo.group for photo in photos}),
        "clear_images": statuses["clear"],
        "unlabelled_images": statuses["unlabelled"],
        "model_labelled_images": statuses["model-labelled"],
    }


def _class_counts(photos: Sequence[LabelledPhoto], names: tuple[str, ...]) -> dict[str, dict[str, int]]:
    instances = Counter(name for photo in photos for name, _ in photo.annotations)
    pixels: Counter[str] = Counter()
    for photo in photos:
        labels = paint_labels(photo.regions(names), photo.size)
        pixels.update(dict(zip(names, Segmentation(labels, [], names).class_pixels, strict=True)))
    return {name: {"instances": instances[name], "pixels": pixels[name]} for name in names}
