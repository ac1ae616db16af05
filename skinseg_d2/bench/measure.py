"""A process's time and peak memory are measured here, without torch."""

import subprocess
import sys
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

# A child's peak memory starts at its parent's, which may hold a model, so a bare Python goes between them.
_LAUNCHER = """
import resource, subprocess, sys, time
start = time.perf_counter()
code = subprocess.call(sys.argv[1:], stdout=sys.stderr)
print(time.perf_counter() - start, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)
sys.exit(code)
"""


@dataclass(frozen=True)
class Measurement:
    name: str
    value: float
    unit: str
    detail: str = ""


@dataclass(frozen=True)
class ProcessCost:
    """A cost is wall time, and the peak resident memory of the largest process in units of 10⁶ bytes."""

    seconds: float
    peak_mb: float


def run_process(command: Sequence[str | Path]) -> ProcessCost:
    """Run `command` silently to its end. If it fails, the error carries the end of its output."""
    words = [str(word) for word in command]
    done = subprocess.run(
        [sys.executable, "-S", "-c", _LAUNCHER, *words], capture_output=True, text=True, errors="replace"
    )
    if done.returncode:
        raise ChildProcessError(f"`{' '.join(words)}` failed:\n{done.stderr[-2000:]}")
    seconds, peak = map(float, done.stdout.split())
    bytes_per_unit = 1 if sys.platform == "darwin" else 1024
    return ProcessCost(seconds, peak * bytes_per_unit / 1e6)
