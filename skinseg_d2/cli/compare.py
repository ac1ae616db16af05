import argparse
from pathlib import Path

from ..utils.errors import InputError


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "runs",
        nargs="*",
        type=Path,
        metavar="RUN_DIR",
        help="the first is the reference; beside --raters, an .onnx file will do, or no model at all",
    )
    parser.add_argument("--out", type=Path, default=Path("output/comparison"), metavar="DIR")
    parser.add_argument(
        "--dataset",
        action="append",
        default=[],
        metavar="NAME",
        help="show this test set only; can be repeated",
    )
    parser.add_argument(
        "--robustness", action="store_true", help="also measure distant, small, turned and spoilt copies"
    )
    people = parser.add_argument_group("people's label sets")
    people.add_argument(
        "--raters",
        nargs="+",
        type=Path,
        metavar="PATH",
        help="each person's folder of masks or COCO file, or one folder that holds them all",
    )
    people.add_argument("--images", type=Path, metavar="DIR", help="their photos (default: images/ nearby)")
    people.add_argument(
        "--classes", nargs="+", default=[], metavar="NAME", help="for masks, as in `skinseg data convert`"
    )
    add_subgroup_arguments(parser)


def add_subgroup_arguments(parser: argparse.ArgumentParser) -> None:
    subgroups = parser.add_argument_group("subgroups")
    subgroups.add_argument(
        "--subgroups", type=Path, metavar="SHEET", help="a row for each photo: `file`, and any other columns"
    )
    subgroups.add_argument(
        "--by", action="append", default=[], metavar="COLUMN", help="use this column only; can be repeated"
    )


def run(args: argparse.Namespace) -> int:
    from ..study.compare import compare
    from ..study.raters import read_label_sets
    from ..study.subgroups import read_subgroups

    if (args.images or args.classes) and not args.raters:
        raise InputError("--images and --classes describe people's label sets. Give those with --raters.")
    sheet = read_subgroups(args.subgroups, args.by)
    label_sets = read_label_sets(args.raters, args.images, args.classes) if args.raters else None
    print(f"Open {compare(args.runs, args.out, args.dataset, label_sets, sheet, args.robustness)}")
    return 0
