import argparse
from pathlib import Path


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("run_dir", type=Path, metavar="RUN_DIR", help="the OUTPUT_DIR of a training run")
    parser.add_argument(
        "--out",
        type=Path,
        metavar="FILE",
        help="an .html name gives a page for phones and laptops (default: RUN_DIR/model.onnx)",
    )
    parser.add_argument(
        "--photos",
        type=Path,
        nargs="+",
        default=[],
        metavar="PHOTO_OR_FOLDER",
        help="check the export on these, not on the run's val photos",
    )
    parser.add_argument("--int8", action="store_true", help="smaller and faster, if Dice on val holds")


def run(args: argparse.Namespace) -> int:
    from ..export.onnx_file import export_run

    print(export_run(args.run_dir, args.out, args.photos, args.int8))
    return 0
