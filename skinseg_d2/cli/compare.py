import argparse
from pathlib import Path


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("runs", nargs="+", type=Path, metavar="RUN_DIR", help="the first is the reference")
    parser.add_argument("--out", type=Path, default=Path("output/comparison"), metavar="DIR")
    parser.add_argument("--dataset", metavar="NAME", help="for runs that were scored on several")
    parser.add_argument(
        "--robustness", action="store_true", help="also score blurred, noisy and badly lit copies"
    )


def run(args: argparse.Namespace) -> int:
    from ..study.outputs import compare_folders

    print(f"Open {compare_folders(args.runs, args.dataset, args.out, args.robustness)}")
    return 0
