"""Each rater's label set is read here, and the photos that they share are found."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from pathlib import Path

from ..labels.dataset import CocoDataset, LabelledPhoto
from ..labels.importing import read_labels
from ..labels.layout import find_splits
from ..labels.sources import pool, read_splits
from ..utils.errors import InputError
from ..utils.files import file_digest
from ..utils.notes import Notes
from ..utils.order import natural_key


def read_label_sets(
    paths: Sequence[Path], images: Path | None, classes: Sequence[str]
) -> dict[str, CocoDataset]:
    """Each path is one person's label set. A lone folder holds one for each person."""
    for path in paths:
        if not path.exists():
            raise InputError(f"{path} does not exist. Give each rater's folder of masks or COCO file.")
    if len(paths) == 1 and paths[0].is_dir() and not _is_label_set(paths[0]):
        inside = [p for p in paths[0].glob("[!._]*") if p.suffix.lower() == ".json" or p.is_dir()]
        inside = [p for p in inside if p.name != "images" and not (images and p.samefile(images))]
        paths = sorted(inside, key=lambda path: natural_key(path.name)) or paths
    notes, label_sets = Notes(), {}
    for name, path in zip(distinct_names(paths), paths, strict=True):
        with notes.collect():
            label_sets[name] = _read_label_set(path, images, classes, notes)
    notes.report()
    return label_sets


def distinct_names(paths: Sequence[Path]) -> list[str]:
    """Each path is named by as much of its end as tells them all apart."""
    whole = [path.resolve() for path in paths]
    if repeated := [path for path in paths if whole.count(path.resolve()) > 1]:
        raise InputError(f"{repeated[0]} is given twice. Give it once.")
    for parts in ([(p.with_suffix("") if p.is_file() else p).parts for p in whole], [p.parts for p in whole]):
        for depth in range(1, max(map(len, parts), default=0) + 1):
            if len(set(names := ["/".join(part[-depth:]) for part in parts])) == len(names):
                return names
    return []


def _is_label_set(folder: Path) -> bool:
    return bool(find_splits(folder)) or any(folder.glob("[!.]*.png"))


def _read_label_set(path: Path, images: Path | None, classes: Sequence[str], notes: Notes) -> CocoDataset:
    if path.is_file() or find_splits(path) or any(path.glob("[!.]*.json")):
        dataset = pool(read_splits(path, images, "auto", notes), notes)
    else:
        beside = (folder / "images" for folder in path.resolve().parents[:2])
        if not (images := images or next(filter(Path.is_dir, beside), None)):
            raise InputError(
                f"{path} holds masks without their photos. Name the photos' folder with --images."
            )
        dataset = pool(read_labels("masks", path, images, classes, notes=notes, strays=False), notes)
    dataset = dataset.subset(photo for photo in dataset.photos if photo.is_truth)
    if not dataset.photos and not notes.problems:
        raise InputError(
            f"{path} holds no masks or COCO labels that a person drew or reviewed. For other formats, run "
            "`skinseg data convert` first."
        )
    return dataset


def match_photos(label_sets: Mapping[str, CocoDataset], has_models: bool) -> list[dict[str, LabelledPhoto]]:
    """Each photo comes with the labels of all who drew it. It is known by its bytes, whatever its name."""
    digests = {path: file_digest(path) for path in {p.path for s in label_sets.values() for p in s.photos}}
    drawn: dict[str, dict[str, LabelledPhoto]] = defaultdict(dict)
    for person, dataset in label_sets.items():
        for photo in dataset.photos:
            if (first := drawn[digests[photo.path]].setdefault(person, photo)) is not photo:
                raise InputError(
                    f"{person} labelled one photo twice, as {first.name} and {photo.name}. Keep one."
                )
    if len(label_sets) == 1 and not has_models:
        raise InputError("One rater has nobody to agree with. Give a second label set, or a model.")
    for person in label_sets if len(label_sets) > 1 else ():
        if not any(person in people and len(people) > 1 for people in drawn.values()):
            raise InputError(
                f"{person} drew no photo that another rater drew. If the tools saved their own copies of the "
                "photos, name the originals' folder with --images."
            )
    shared = (people for people in drawn.values() if len(people) + has_models > 1)
    return sorted(shared, key=lambda people: natural_key(next(iter(people.values())).name))
