"""Labels in any format are read into splits here."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path, PurePosixPath

from ..photo.containers import UNREADABLE_SUFFIXES
from ..photo.read import find_files, read_header
from ..utils.errors import InputError
from ..utils.notes import Notes, some
from ..utils.tables import read_text
from .building import build_dataset
from .dataset import CocoDataset, LabelledPhoto
from .drafts import Draft, Rules
from .duplicates import SOURCE_PREFIX
from .formats.acne04 import read_acne04
from .formats.cvat import read_cvat
from .formats.label_studio import read_label_studio
from .formats.labelme import read_labelme
from .formats.masks import read_masks
from .formats.yolo import read_yolo
from .groups import JOIN, evident_group
from .layout import WAITING, split_role
from .locate import PhotoFolder
from .sources import read_splits

FORMATS = ("coco", "labelme", "masks", "yolo", "cvat", "label-studio", "acne04")
# These formats have no entry for a photo that nobody has labelled.
FILE_A_PHOTO = ("labelme", "masks", "yolo")


def read_labels(
    kind: str,
    source: Path,
    image_root: Path | None = None,
    classes: Sequence[str] = (),
    rules: Rules | None = None,
    notes: Notes | None = None,
    scratch: Path | None = None,
    strays: bool = True,
) -> dict[str, CocoDataset]:
    """The source's own splits are read, or else `all`. Without `notes`, any problem raises InputError.

    Photos that are embedded in label files go into the folder `scratch`. `strays` have no label file.
    """
    rules, found = rules or Rules(), notes or Notes()
    if classes and kind not in ("masks", "yolo"):
        raise InputError(f"--classes is for masks and yolo; {kind} files name their own. See --rename.")
    if kind == "coco":
        splits = read_splits(source, image_root, rules, found)
    else:
        folder = source if source.is_dir() else source.parent
        photos = PhotoFolder(image_root or folder)
        drafts, names = {
            "labelme": lambda: read_labelme(source, photos, scratch, found),
            "masks": lambda: read_masks(source, photos, classes, found),
            "yolo": lambda: read_yolo(source, photos, classes, found),
            "cvat": lambda: read_cvat(source, photos, found),
            "label-studio": lambda: read_label_studio(source, photos, found),
            "acne04": lambda: read_acne04(source, photos, found),
        }[kind]()
        if not drafts and not found.problems:
            what = kind if kind == "masks" else f"{kind} labels"
            found.problems.append(f"{source} holds no {what}. Check the path and the format.")
        if strays and kind in FILE_A_PHOTO and not found.problems:
            drafts += _strays(photos, drafts, found)
        splits = _own_splits(build_dataset(source, drafts, names, rules, found), drafts, folder)
    if (unknown := sorted(rules.renames.keys() - rules.met)) and not found.problems:
        found.problems.append(
            f"{source} has no class {some(unknown)} to rename or drop. It has {some(sorted(rules.met), 30)}."
        )
    if notes is None:
        found.report()
    return splits


def _strays(photos: PhotoFolder, drafts: Sequence[Draft], notes: Notes) -> list[Draft]:
    """A stray that cannot be read has no labels to lose, so it does not stop the work."""
    labelled = {draft.path.resolve() for draft in drafts}
    strays, unreadable = [], []
    for path in [*photos.paths, *find_files(photos.root, UNREADABLE_SUFFIXES)]:
        try:
            if path.resolve() not in labelled and read_header(path):
                strays.append(Draft(path, photos.name(path), blank=None))
        except InputError as error:
            unreadable.append(str(error))
    if unreadable:
        notes.warnings.append(f"Left out {len(unreadable)} file(s) with no labels. {some(unreadable, 3)}")
    return strays


def _own_splits(dataset: CocoDataset, drafts: Sequence[Draft], folder: Path) -> dict[str, CocoDataset]:
    """An export gives its train, val and test by folders, by lists of names, or in its label file."""
    lists = [*folder.glob("*.txt"), *folder.glob("ImageSets/*/*.txt")]
    listed = defaultdict(set)
    for file in (file for file in lists if split_role(file.stem)):
        for line in read_text(file).replace("\\", "/").splitlines():
            listed[PurePosixPath(line.strip()).name].add(file.stem)
    stated = {draft.path: draft.subset for draft in drafts}
    splits = defaultdict(list)
    for photo in dataset.photos:
        in_lists = listed[photo.path.name] or listed[photo.path.stem]
        names = [stated[photo.path], *photo.name.split("/")[:-1], *(in_lists if len(in_lists) == 1 else ())]
        roles = (split_role(name.removesuffix("_data")) for name in names)
        other = WAITING if photo.status == "unlabelled" else None
        splits[next((role[1] for role in roles if role), other)].append(photo)
    if None in splits or len(splits.keys() - {WAITING}) < 2:
        return {"all": dataset}
    return {str(name): dataset.subset(photos) for name, photos in splits.items()}


def with_patient_prefix(dataset: CocoDataset, prefix: str) -> CocoDataset:
    """The prefix tells one clinic's patients from another's who have the same numbers."""

    def renamed(photo: LabelledPhoto) -> LabelledPhoto:
        if not (group := evident_group(photo)) or group.startswith(SOURCE_PREFIX):
            return photo
        return replace(photo, group=JOIN.join(f"{prefix}-{name}" for name in group.split(JOIN)))

    return dataset.subset(map(renamed, dataset.photos))
