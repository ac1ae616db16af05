import argparse
from pathlib import Path

from ..utils.requirements import require_detectron2
from .compare import add_subgroup_arguments


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("study", type=Path, metavar="STUDY.yaml", help="a path, or a bundled study's name")
    parser.add_argument("--out", type=Path, required=True, metavar="DIR", help="give it again to go on")
    parser.add_argument(
        "--jobs", type=int, metavar="N", help="runs at a time (default: one for each GPU, or else each core)"
    )
    add_subgroup_arguments(parser)


def run(args: argparse.Namespace) -> int:
    require_detectron2()
    from ..study.runner import run_study
    from ..study.subgroups import read_subgroups

    print(f"Open {run_study(args.study, args.out, args.jobs, read_subgroups(args.subgroups, args.by))}")
    return 0
