"""`skinseg data convert`: any supported labels to a new dataset folder."""

from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

from ...utils.errors import InputError
from ...utils.notes import Notes, some
from ..dataset import CocoDataset, used_classes
from ..drafts import Draft, Rules, build_dataset
from ..fingerprint import fingerprint_all
from ..formats.acne04 import read_acne04
from ..formats.labelme import read_labelme
from ..formats.masks import read_masks
from ..formats.yolo import read_yolo
from ..layout import split_role
from ..locate import PhotoFolder
from ..sources import read_splits
from ..write import check_destination, copy_photo, write_dataset

FORMATS = ("labelme", "masks", "yolo", "acne04", "coco")


def convert(
    kind: str,
    source: Path,
    out: Path,
    image_root: Path | None = None,
    classes: Sequence[str] = (),
    label_frame: str = "auto",
    missing_is_clear: bool = False,
) -> dict[str, CocoDataset]:
    """Write the dataset, or nothing if there is any problem."""
    check_destination(out, [source, image_root])
    if classes and kind not in ("masks", "yolo"):
        raise InputError(f"--classes is for masks and yolo; {kind} files name their own. Leave it out.")
    if missing_is_clear and kind == "coco":
        raise InputError("--missing-is-clear is not for coco, whose files list their photos. Leave it out.")
    notes = Notes()
    if kind == "coco":
        splits = read_splits(source, image_root, label_frame, notes)
    else:
        photos = PhotoFolder(image_root or (source if source.is_dir() else source.parent))
        drafts, names = _read_drafts(kind, source, photos, classes, notes)
        if not drafts and not notes.problems:
            notes.problems.append(f"{source}: no {kind} labels here. Check the path and the format.")
        labelled = {draft.path for draft in drafts}
        unlabelled = [path for path in photos.paths if path not in labelled]
        if missing_is_clear:
            drafts += [Draft(path, photos.name(path)) for path in unlabelled]
        elif unlabelled_names := [photos.name(path) for path in unlabelled]:
            notes.warnings.append(
                f"Left out {len(unlabelled)} photo(s) with no labels: {some(unlabelled_names)}. "
                "If they were looked at and show no lesion, give --missing-is-clear."
            )
        splits = _splits_by_folder(build_dataset(source, drafts, names, Rules(label_frame), notes))
    everything = [photo for dataset in splits.values() for photo in dataset.photos]
    fingerprint_all([photo.path for photo in everything], notes)  # Finds truncated photos.
    if not used_classes(everything) and not notes.problems:
        notes.problems.append(f"{source}: no label covers a pixel. Export outlines or masks, not boxes.")
    notes.report()
    return write_dataset(out, splits, copy_photo)


def _read_drafts(
    kind: str, source: Path, photos: PhotoFolder, classes: Sequence[str], notes: Notes
) -> tuple[list[Draft], list[str]]:
    if kind == "labelme":
        return read_labelme(source, photos, notes)
    if kind == "masks":
        return read_masks(source, photos, classes, notes)
    if kind == "yolo":
        return read_yolo(source, photos, classes, notes)
    return read_acne04(source, photos, notes)


def _splits_by_folder(dataset: CocoDataset) -> dict[str, CocoDataset]:
    """The source's own train, val and test folders if every photo is in one, or else `all`."""
    splits = defaultdict(list)
    for photo in dataset.photos:
        roles = [split_role(folder) for folder in photo.name.split("/")[:-1]]
        splits[next((role[1] for role in roles if role), None)].append(photo)
    if None in splits or len(splits) < 2:
        return {"all": dataset}
    return {str(name): dataset.subset(photos) for name, photos in splits.items()}
