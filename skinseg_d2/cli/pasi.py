import argparse
import json
import sys
from pathlib import Path

from ..clinical.cells import DATE_ORDERS
from ..clinical.visit_sheet import COLUMNS, read_sheet
from ..clinical.visits import score_visits
from ..report.pasi import visit_json, visits_text, write_pasi_report
from ..report.readings import read_photos


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("sheet", type=Path, metavar="VISITS.csv", help=f"columns: {', '.join(COLUMNS)}")
    parser.add_argument("--model", type=Path, metavar="RUN_DIR", help="measures the photos; or an .onnx file")
    parser.add_argument("--out", type=Path, metavar="DIR", help="also write a page with plots, and CSV files")
    parser.add_argument("--json", action="store_true", help="print patient, date, bsa and pasi as JSON")
    parser.add_argument("--date-order", choices=DATE_ORDERS, help="how to read a date such as 03/04/2026")
    parser.add_argument("--encoding", help="the sheet's code page, if not Unicode or Western: cp1251, cp932…")


def run(args: argparse.Namespace) -> int:
    entries = read_sheet(args.sheet, args.date_order, args.encoding)
    readings, card = read_photos(args.sheet, entries, args.model)
    visits = score_visits(entries, readings)
    if args.out:
        print(f"Open {write_pasi_report(visits, args.sheet, card, args.out)}", file=sys.stderr)
    print(json.dumps([visit_json(visit) for visit in visits], indent=2) if args.json else visits_text(visits))
    return 0
