import argparse
from pathlib import Path


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--out",
        type=Path,
        default=Path("output/demo"),
        metavar="DIR",
        help="each demo makes a new numbered folder here (default: %(default)s)",
    )


def run(args: argparse.Namespace) -> int:
    from ..demo import run_demo

    run_demo(args.out)
    return 0
