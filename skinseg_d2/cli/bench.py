import argparse
import sys
from dataclasses import asdict
from pathlib import Path

from ..bench.suites import SUITES, describe_machine, format_table, run_suite
from ..utils.errors import InputError
from ..utils.files import write_json


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("suites", nargs="*", metavar="SUITE", help=f"{', '.join(SUITES)} (default: all)")
    parser.add_argument("--model", type=Path, metavar="RUN_DIR", help="for suites that need a trained model")
    parser.add_argument("--json", type=Path, metavar="FILE", help="also write the results here")


def run(args: argparse.Namespace) -> int:
    # Checked first, since the suites take minutes.
    if unknown := [name for name in args.suites if name not in SUITES]:
        raise InputError(f"There is no suite {unknown[0]}. Choose from {', '.join(SUITES)}.")
    if args.model and not args.model.exists():
        raise InputError(f"{args.model} does not exist. Give --model the folder of a finished run.")

    results = {}
    for name in args.suites or SUITES:
        print(f"Measuring {name}…", file=sys.stderr)
        results[name] = run_suite(name, args.model)
    machine = describe_machine()
    print(f"{machine['cpu']}, {machine['threads']} threads, torch {machine['torch'] or 'not installed'}\n")
    print(format_table(results))
    if args.json:
        suites = {name: [asdict(found) for found in measurements] for name, measurements in results.items()}
        write_json(args.json, {"machine": machine, "suites": suites}, indent=2)
    return 0
