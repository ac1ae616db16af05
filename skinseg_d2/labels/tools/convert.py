"""`skinseg data convert` turns labels in any format into a new dataset folder."""

import tempfile
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from ...utils.notes import Notes, some
from ..dataset import CocoDataset, used_classes
from ..drafts import Rules
from ..fingerprint import fingerprint_all
from ..groups import evident_group
from ..importing import read_labels, with_patient_prefix
from ..write import copy_photo, write_dataset


def convert(
    kind: str,
    source: Path,
    out: Path,
    image_root: Path | None,
    classes: Sequence[str],
    rules: Rules,
    patient_prefix: str = "",
) -> dict[str, CocoDataset]:
    """The dataset is written, or nothing if there is any problem."""
    notes = Notes()
    with tempfile.TemporaryDirectory() as scratch:
        rules = replace(rules, is_import=True)
        splits = read_labels(kind, source, image_root, classes, rules, notes, Path(scratch))
        photos = [photo for dataset in splits.values() for photo in dataset.photos]
        fingerprint_all([photo.path for photo in photos], notes)  # Finds truncated photos.
        if not notes.problems:
            drawn = {name for dataset in splits.values() for name in dataset.class_names}
            if empty := sorted(drawn - used_classes(photos)):
                notes.problems.append(
                    f"{source}: no label of {some(empty)} outlines anything. Export outlines, not boxes, "
                    f"and Label Studio's brush strokes as JSON, or give --drop {' '.join(empty)}."
                )
            elif not drawn and rules.blank != "clear":
                notes.problems.append(
                    f"{source}: no label outlines a lesion or skin. Check the export; Label Studio's brush "
                    "strokes are only in its JSON. If all photos are clear, give --missing-is-clear."
                )
            if patient_prefix and not any(map(evident_group, photos)):
                notes.problems.append(f"{source} names no patients for --patient-prefix. Split it first.")
        notes.report()
        if patient_prefix:
            splits = {name: with_patient_prefix(data, patient_prefix) for name, data in splits.items()}
        return write_dataset(out, splits, copy_photo)
