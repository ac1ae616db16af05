"""The suites are found and run here, and their machine is described."""

import inspect
import os
import platform
import re
import sys
from collections.abc import Mapping, Sequence
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path

from .measure import Measurement

SUITES = ("dcn", "yolact", "bcp", "training", "predict", "markers", "page", "commands", "data")


def run_suite(name: str, model: Path | None) -> list[Measurement]:
    """A suite that needs a model and has none gives a note instead of its measurements."""
    measure = import_module(f"{__package__}.{name}").measure
    parameter = inspect.signature(measure).parameters.get("model")
    if parameter is not None and model is not None:
        return measure(model=model)
    if parameter is not None and parameter.default is parameter.empty:
        print(f"Passing over {name}: it needs --model RUN_DIR.", file=sys.stderr)
        return []
    return measure()


def describe_machine() -> dict[str, str | int | None]:
    cpuinfo = Path("/proc/cpuinfo")
    named = re.search(r"model name\s*: (.+)", cpuinfo.read_text()) if cpuinfo.exists() else None
    torch = import_module("torch") if find_spec("torch") else None
    return {
        "cpu": named[1] if named else platform.processor() or platform.machine(),
        "threads": torch.get_num_threads() if torch else os.cpu_count(),
        "torch": torch.__version__ if torch else None,
    }


def format_table(results: Mapping[str, Sequence[Measurement]]) -> str:
    """The Markdown table is padded so that it reads in a terminal too."""
    rows = [("suite", "measurement", "value", "detail")]
    for suite, measurements in results.items():
        for found in measurements:
            value = f"{found.value:.0f}" if abs(found.value) >= 1000 else f"{found.value:.4g}"
            rows.append((suite, found.name, f"{value} {found.unit}", found.detail))
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    lines = [f"| {' | '.join(map(str.ljust, row, widths))} |" for row in rows]
    lines.insert(1, f"|{'|'.join('-' * (width + 2) for width in widths)}|")
    return "\n".join(lines)
