import argparse
from pathlib import Path

from ..report.marker_sheet import PAPERS_MM, write_marker_sheet


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--out", type=Path, required=True, metavar="FILE.pdf")
    parser.add_argument(
        "--marker-mm", type=float, default=30, metavar="MM", help="the side of the black square (default: 30)"
    )
    parser.add_argument("--paper", type=str.lower, choices=PAPERS_MM, default="a4")


def run(args: argparse.Namespace) -> int:
    write_marker_sheet(args.out, args.marker_mm, args.paper)
    print(f"Print {args.out} at actual size, and check its line with a ruler.")
    return 0
