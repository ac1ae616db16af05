"""`skinseg data` checks, converts, splits, merges and cuts datasets."""

import argparse
import json
import re
import sys
import tempfile
from collections import Counter
from collections.abc import Callable, Mapping
from contextlib import ExitStack
from dataclasses import fields
from functools import partial
from pathlib import Path

from ..labels.archive import unpacked
from ..labels.check import inspect_truth
from ..labels.dataset import CocoDataset
from ..labels.drafts import Rules
from ..labels.groups import names_patient
from ..labels.importing import FORMATS
from ..labels.orientation import LABEL_FRAMES
from ..labels.sources import pool, read_splits
from ..labels.tools.convert import convert
from ..labels.tools.cut import Planner, crop_boxes, cut_dataset, tile_boxes
from ..labels.tools.merge import merge
from ..labels.tools.reviewed import MergeOptions, read_new
from ..labels.tools.split import group_photos, hold_out, k_folds, with_waiting
from ..labels.tools.survey import count_photos, count_text, survey, survey_text
from ..labels.write import check_destination, copy_photo, own_folder, write_dataset, write_labels
from ..photo.classes import count_lesion_classes, normalise_name
from ..utils.errors import InputError
from ..utils.notes import Notes, some

DATASET = "a COCO file, a dataset folder or a zip of one"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    actions = parser.add_subparsers(required=True, metavar="ACTION")

    def add_action(
        name: str, action: Callable[[argparse.Namespace], int], summary: str
    ) -> argparse.ArgumentParser:
        command = actions.add_parser(name, help=summary, description=summary)
        command.set_defaults(action=action)
        if name == "convert":
            command.add_argument("format", choices=FORMATS)
        source = "the export: a folder, a zip or one file" if name == "convert" else DATASET
        command.add_argument("path", type=Path, metavar="PATH", help=source)
        if name != "check":
            command.add_argument(
                "--out", type=Path, metavar="DIR", required=name != "split", help="a new folder"
            )
        command.add_argument("--images", type=Path, metavar="DIR", help="the photos, if not with the labels")
        command.add_argument(
            "--label-frame",
            choices=LABEL_FRAMES,
            default="auto",
            help="how the tool showed EXIF-rotated photos",
        )
        return command

    add = add_action(
        "check", _check, "read every photo, list all problems and draw a contact sheet"
    ).add_argument
    add("--json", action="store_true", help="print the report as JSON")
    add("--sheet", type=Path, metavar="FILE", help="default: output/check/<name>.jpg")

    command = add_action("convert", _convert, "turn other label formats into a dataset folder")
    command.add_argument(
        "--classes", nargs="+", default=[], metavar="NAME", help="masks: 1, 2… or 255=NAME; yolo: 0, 1…"
    )
    _add_rules(command)

    command = add_action("split", _split, "make train, val and test sets that keep each patient on one side")
    add = command.add_argument
    add("--ratios", type=_ratios, metavar="TRAIN:VAL:TEST", help="default: 80:10:10")
    add("--repeats", type=_whole(1, 100), metavar="N", help="this many hold-outs")
    add("--folds", type=_whole(3, 100), metavar="K", help="k-fold cross-validation instead of a hold-out")
    add("--seed", type=int, default=0)
    _add_patients(command)

    command = add_action("merge", _merge, "add reviewed photos to a dataset, each patient in their own split")
    add = command.add_argument
    add(
        "new",
        type=Path,
        metavar="NEW",
        help="LabelMe files, or a COCO, CVAT or Label Studio export, or a zip",
    )
    add("--new-patients", action="store_true", help="photos that name no patient are of new ones")
    add("--replace", action="store_true", help="let new labels replace a person's earlier ones")
    add = command.add_mutually_exclusive_group().add_argument
    add("--model-labels", type=Path, metavar="FILE", help="the model's COCO file: what differs is reviewed")
    add("--reviewed", action="store_true", help="a person has labelled or checked every photo")
    _add_patients(command)
    _add_rules(command)

    add = add_action("tile", _tile, "cut photos into a grid of tiles").add_argument
    add("--size", type=_size, default="640x480", metavar="WxH", help="default: %(default)s")
    add("--skip-empty", action="store_true", help="leave out tiles with no label at all")

    add = add_action("crop", _crop, "cut a square around each lesion").add_argument
    add("--size", type=_whole(16, 20_000), default=256, metavar="PIXELS", help="default: %(default)s")
    add(
        "--jitter", type=_whole(0, 50), default=25, metavar="PERCENT", help="off centre; default: %(default)s"
    )
    add("--seed", type=int, default=0)


def _add_patients(command: argparse.ArgumentParser) -> None:
    add = command.add_mutually_exclusive_group().add_argument
    add("--groups", type=Path, metavar="CSV", help="a table with the columns file and patient")
    add("--group-pattern", metavar="REGEX", help="finds the patient in a file name, such as '^([^_]+)_'")


def _add_rules(command: argparse.ArgumentParser) -> None:
    add = partial(command.add_argument, nargs="+", default=[], action="extend")
    add("--rename", type=_renaming, metavar="OLD=NEW", help="NEW may be normal_skin, ignore or background")
    add("--drop", metavar="NAME", help="leave out these classes' labels")
    command.add_argument("--point-diameter", type=_whole(1, 2000), metavar="PIXELS", help="of a point's disc")
    command.add_argument("--patient-prefix", default="", metavar="CLINIC", help="goes before patients' names")
    blank = partial(command.add_mutually_exclusive_group().add_argument, dest="blank", action="store_const")
    blank("--missing-is-clear", const="clear", help="photos without labels show no lesion")
    blank("--missing-is-unlabelled", const="unlabelled", help="nobody has labelled them yet")


def run(args: argparse.Namespace) -> int:
    sources = {key: path for key in ("path", "new", "images") if (path := getattr(args, key, None))}
    for path in (*sources.values(), getattr(args, "groups", None), getattr(args, "model_labels", None)):
        if path is not None and not path.exists():
            raise InputError(f"{path}: no such file or folder. Check the path.")
    if getattr(args, "out", None):
        check_destination(args.out, sources.values())
    elif args.action is _split and args.path.suffix.lower() == ".zip":
        raise InputError(f"{args.path} is a zip, which stays as it is. Give --out a new folder.")
    with ExitStack() as stack:
        for key, path in sources.items():
            setattr(args, key, stack.enter_context(unpacked(path)))
        return args.action(args)


def _check(args: argparse.Namespace) -> int:
    path = args.path.resolve()
    name = path.name if path.is_dir() else f"{path.parent.name}_{path.stem}"
    report = survey(
        args.path, args.images, args.label_frame, args.sheet or Path("output/check", f"{name}.jpg")
    )
    _print(json.dumps(report, indent=2) if args.json else survey_text(report))
    return 0 if report["ok"] else 1


def _convert(args: argparse.Namespace) -> int:
    options = args.images, args.classes, _rules(args), args.patient_prefix
    splits = convert(args.format, args.path, args.out, *options)
    names = next(iter(splits.values())).class_names
    _print(f"Lesion classes: {', '.join(names[: count_lesion_classes(names)]) or 'none'}")
    return _show(args.out, splits)


def _merge(args: argparse.Namespace) -> int:
    notes = Notes()
    options = MergeOptions(**{option.name: getattr(args, option.name) for option in fields(MergeOptions)})
    splits = read_splits(args.path, None, args.label_frame, notes)
    with tempfile.TemporaryDirectory() as scratch:
        new = read_new(args.new, args.images, _rules(args), options, Path(scratch), notes)
        splits, fates = merge(splits, new, options, notes)
        write_dataset(args.out, splits, copy_photo)
    for fate, count in fates.items():
        _print(f"{count:,} photo(s): {fate}")
    return _show(args.out, splits)


def _rules(args: argparse.Namespace) -> Rules:
    renames = dict(args.rename) | {normalise_name(name): "" for name in args.drop}
    return Rules(args.label_frame, renames, args.point_diameter, args.blank)


def _split(args: argparse.Namespace) -> int:
    if args.folds and (args.ratios or args.repeats):
        raise InputError("--folds sets the sizes itself. Leave out --ratios and --repeats.")
    notes = Notes()
    dataset = pool(_read(args, notes), notes)
    folder = args.out or own_folder(args.path, dataset)
    dataset = group_photos(dataset, notes, args.groups, args.group_pattern)
    if args.folds:
        splits = k_folds(dataset, args.folds, args.seed)
    else:
        splits = hold_out(dataset, args.ratios or (80, 10, 10), args.repeats or 1, args.seed)
    splits = with_waiting(splits, dataset)
    if args.out:
        write_dataset(folder, splits, copy_photo)
    else:
        write_labels(folder, splits)
    sizes = Counter(photo.group for photo in dataset.photos if names_patient(photo))
    if sizes:
        _print(
            f"Patients, with their photos: {some([f'{name} ({n})' for name, n in sorted(sizes.items())], 60)}"
        )
    inspect_truth({name: data for name, data in splits.items() if name.endswith("val")}, notes := Notes())
    notes.report()
    return _show(folder, splits)


def _tile(args: argparse.Namespace) -> int:
    return _cut(args, partial(tile_boxes, size=args.size), args.skip_empty)


def _crop(args: argparse.Namespace) -> int:
    return _cut(args, partial(crop_boxes, side=args.size, jitter=args.jitter / 100, seed=args.seed), False)


def _cut(args: argparse.Namespace, plan: Planner, skip_empty: bool) -> int:
    notes = Notes()
    return _show(args.out, cut_dataset(_read(args, notes), args.out, plan, notes, skip_empty))


def _read(args: argparse.Namespace, notes: Notes) -> dict[str, CocoDataset]:
    return read_splits(args.path, args.images, args.label_frame, notes)


def _show(folder: Path, splits: Mapping[str, CocoDataset]) -> int:
    for name, dataset in splits.items():
        labels = sum(len(photo.annotations) for photo in dataset.photos)
        _print(
            f"{folder / name}.json: {count_text(count_photos(dataset.photos))}, {labels:,} labels; "
            f"dataset name {folder.resolve().name}_{name}"
        )
    return 0


def _print(text: str) -> None:
    """A photo's name may hold letters that the console's code page lacks."""
    encoding = sys.stdout.encoding or "utf-8"
    print(text.encode(encoding, "backslashreplace").decode(encoding))


def _whole(low: int, high: int) -> Callable[[str], int]:
    def parse(text: str) -> int:
        if not text.isdecimal() or not low <= int(text) <= high:
            raise argparse.ArgumentTypeError(f"give a whole number from {low} to {high}")
        return int(text)

    return parse


def _renaming(text: str) -> tuple[str, str]:
    old, _, new = text.partition("=")
    if not old.strip() or not new.strip():
        raise argparse.ArgumentTypeError("give a pair such as plaque=psoriasis")
    return normalise_name(old), new


def _size(text: str) -> tuple[int, int]:
    sides = [_whole(16, 20_000)(side) for side in re.split("[xX×]", text, maxsplit=1)]
    return sides[-1], sides[0]


def _ratios(text: str) -> tuple[float, ...]:
    match = re.fullmatch(":".join([r"(\d*\.?\d+)"] * 3), text)
    ratios = tuple(map(float, match.groups())) if match else (0,)
    if not ratios[0] or not any(ratios[1:]):
        raise argparse.ArgumentTypeError("give three shares such as 80:10:10; val or test may be 0")
    return ratios
