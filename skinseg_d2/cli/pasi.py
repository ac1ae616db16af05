import argparse
import json
import sys
from pathlib import Path

from ..clinical.cells import DATE_ORDERS
from ..clinical.columns import COLUMNS, OTHER, parse_meanings
from ..clinical.responders import MISSING_RULES
from ..clinical.schedule import Baseline
from ..clinical.trial import Trial
from ..clinical.visit_sheet import grouped, read_sheet
from ..photo.markers import check_positive
from ..report.archive import is_archive, refuse_outside_files, unpacked_sheet
from ..report.pasi import write_pasi_report
from ..report.pasi_tables import trial_json
from ..report.pasi_text import trial_text
from ..report.readings import Measuring, read_photos


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "sheet",
        type=Path,
        metavar="VISITS",
        help=f"a .csv, .xlsx or .zip file; columns: {', '.join(COLUMNS)}",
    )
    parser.add_argument(
        "--out", type=Path, metavar="DIR", help="also write a page with photos, and CSV files"
    )
    parser.add_argument("--json", action="store_true", help="print the visits as JSON")

    add = parser.add_argument_group("photos").add_argument
    add("--model", type=Path, metavar="RUN_DIR", help="measures the photos; or an .onnx file")
    add("--marker-mm", type=float, metavar="MM", help="the side of the printed marker by a target lesion")
    add("--accept", nargs="+", action="extend", default=[], metavar="PHOTO", help="count it though flagged")
    add("--accept-all", action="store_true", help="count every photo that was flagged for review")
    add("--classes", nargs="+", default=[], metavar="NAME", help="what 1, 2… mean in the label maps")

    add = parser.add_argument_group("trials").add_argument
    add("--baseline", metavar="VISIT", help="the name of the visit that change is measured from")
    add("--missing", choices=MISSING_RULES, default="non-responder", help="how a missing visit counts")
    add("--rater", metavar="NAME", help="use this rater's scores alone, and not the raters' mean")

    add = parser.add_argument_group("reading the sheet").add_argument
    add("--date-order", choices=DATE_ORDERS, help="how to read a date such as 03/04/2026")
    add("--encoding", help="the sheet's code page, if not Unicode or Western: cp1251, cp932…")
    add("--column", action="append", default=[], metavar="HEADING=COLUMN", help=f"say what it is, or {OTHER}")
    add("--percentages", action="store_true", help="small areas are percentages, not fractions or scores")


def run(args: argparse.Namespace) -> int:
    check_positive(args.marker_mm, "--marker-mm")
    # A list that begins with the background has named the value 0 too.
    classes = (
        args.classes[1:] if [name.lower() for name in args.classes[:1]] == ["background"] else args.classes
    )
    measuring = Measuring(args.model, args.marker_mm, classes, args.accept, args.accept_all)
    with unpacked_sheet(args.sheet) as path:
        meanings = parse_meanings(args.column)
        sheet = read_sheet(path, args.date_order, args.encoding, meanings, args.percentages, args.rater)
        if is_archive(args.sheet):
            refuse_outside_files(path, sheet)
        baseline = Baseline.of((visit.name for visit in sheet), args.baseline)
        for own in grouped(sheet, lambda visit: visit.patient).values():
            baseline.among(own)  # A doubt about it should not wait until the photos are measured.
        measured = read_photos(path, sheet, measuring)
        trial = Trial.of(sheet, measured.readings, baseline, args.missing)
        if args.out:
            print(f"Open {write_pasi_report(trial, measured, args.sheet.name, args.out)}", file=sys.stderr)
    print(json.dumps(trial_json(trial), indent=2) if args.json else trial_text(trial))
    return 0
