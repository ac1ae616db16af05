"""The `skinseg` command starts here. Each module has `add_arguments(parser)` and `run(args) -> exit code`."""

import argparse
import atexit
import gc
import sys
from collections.abc import Sequence
from importlib import import_module

from ..utils.errors import InputError
from ..utils.memory import reuse_freed_memory

COMMANDS = {
    "data": "check, convert, split, tile or crop labelled photos",
    "train": "train or evaluate a model; the same as tools/train_net.py",
    "predict": "measure photos with a trained model",
    "marker": "write a sheet of markers to print, for areas in cm²",
    "pasi": "turn a sheet of visits into area scores and PASI",
    "study": "train arms × splits × seeds and compare them",
    "compare": "compare finished runs, with intervals",
    "export": "write a trained model as one ONNX file",
    "bench": "measure speed and memory against the plain paths",
    "demo": "train and predict on synthetic pictures",
}


def main(argv: Sequence[str] | None = None) -> int:
    argv = sys.argv[1:] if argv is None else argv
    _spare_the_imports()
    parser = argparse.ArgumentParser(prog="skinseg", description="Measure skin lesions in photos.")
    commands = parser.add_subparsers(required=True, metavar="COMMAND")
    try:
        for name, summary in COMMANDS.items():
            command = commands.add_parser(name, help=summary, description=summary.capitalize() + ".")
            # Only the chosen command is imported, so that none pays for another's libraries.
            if argv and argv[0] == name:
                module = import_module(f"{__name__}.{name}")
                module.add_arguments(command)
                command.set_defaults(run=module.run)
        args = parser.parse_args(argv)
        reuse_freed_memory()
        return args.run(args)
    except (InputError, OSError, ModuleNotFoundError) as error:
        print(f"skinseg: {error}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        return 130


def _spare_the_imports() -> None:
    """PyTorch's modules are a million objects, which the collector would search over and over."""
    gc.set_threshold(50_000)
    atexit.register(gc.freeze)
