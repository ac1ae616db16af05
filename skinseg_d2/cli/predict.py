import argparse
import sys
from functools import partial
from pathlib import Path

from ..inference.predictor import Predictor
from ..report.predict import REPORT, predict_photos
from ..utils.notes import some
from ..utils.order import natural_key


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("model", type=Path, metavar="MODEL", help="a run folder or an exported .onnx file")
    parser.add_argument("photos", type=Path, nargs="+", metavar="PHOTO_OR_FOLDER")
    parser.add_argument(
        "--out", type=Path, required=True, metavar="DIR", help="the photos are added to the results here"
    )
    parser.add_argument("--afresh", action="store_true", help="first delete the results that --out holds")
    parser.add_argument(
        "--export-labels", action="store_true", help="also write labels to correct in LabelMe or CVAT"
    )
    review = parser.add_argument_group("photos to review, which get no figures until you accept them")
    review.add_argument(
        "--accept",
        action="extend",
        nargs="+",
        default=[],
        metavar="NAME",
        help="accept these, named as in results.csv",
    )
    review.add_argument("--accept-all", action="store_true", help="accept all the photos given")
    areas = parser.add_argument_group("areas in cm²")
    areas.add_argument(
        "--marker-mm",
        type=float,
        metavar="MM",
        help="each photo shows a marker whose black square has this side",
    )
    areas.add_argument(
        "--scales",
        type=Path,
        metavar="SHEET",
        help="a CSV or Excel file with the columns file and pixels_per_mm",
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
    warn = partial(print, "skinseg:", file=sys.stderr)
    results = predict_photos(
        Predictor(args.model, marker_mm=args.marker_mm),
        args.photos,
        args.out,
        accept=args.accept,
        accept_all=args.accept_all,
        scales=args.scales,
        export_labels=args.export_labels,
        half_face=args.half_face,
        inflammatory=args.inflammatory,
        afresh=args.afresh,
        tell=warn,
    )
    for result in results:
        if result.error:
            warn(f"{result.name}: {result.error}")
    ok, review, failed = (
        sum(one.status == status for one in results) for status in ("ok", "review", "failed")
    )
    print(f"{ok} measured, {review} to review, {failed} failed. Open {args.out / REPORT}")
    if review:
        print("Where the outlines of a photo to review are right, run this again with --accept NAME.")
    if (args.marker_mm or args.scales) and (
        lacking := sorted((one.name for one in results if one.no_area), key=natural_key)
    ):
        print(f"No area for {some(lacking, 5)}. The report says why.")
    if args.export_labels and (ok or review):
        print(f"Open {args.out / 'labelme'} in LabelMe.")
    return 1 if failed else 0
