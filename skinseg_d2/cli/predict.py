import argparse
import sys
from pathlib import Path

from ..inference.predictor import Predictor
from ..report.predict import EXPORTED_LABELS, predict_photos, summary_text
from ..report.results import Failure


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("model", type=Path, metavar="MODEL", help="a run folder or an exported .onnx file")
    parser.add_argument("photos", type=Path, nargs="+", metavar="PHOTO_OR_FOLDER")
    parser.add_argument(
        "--out", type=Path, required=True, metavar="DIR", help="earlier predictions here are replaced"
    )
    parser.add_argument(
        "--export-labels",
        action="store_true",
        help=f"also write {EXPORTED_LABELS}: COCO labels to correct in CVAT, least certain photos first",
    )
    acne = parser.add_argument_group("Hayashi's acne grade, which needs both")
    acne.add_argument("--half-face", action="store_true", help="every photo shows one half of a face")
    acne.add_argument(
        "--inflammatory",
        action="append",
        default=[],
        metavar="CLASS",
        help="a class that holds only papules or pustules; repeat it for each",
    )


def run(args: argparse.Namespace) -> int:
    outcomes = predict_photos(
        Predictor(args.model),
        args.photos,
        args.out,
        export_labels=args.export_labels,
        half_face=args.half_face,
        inflammatory=args.inflammatory,
    )
    failures = [outcome for outcome in outcomes if isinstance(outcome, Failure)]
    for failure in failures:
        print(f"skinseg: {failure.name}: {failure.error}", file=sys.stderr)
    print(summary_text(outcomes, args.out))
    return 1 if failures else 0
