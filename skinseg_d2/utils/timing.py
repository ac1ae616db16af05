"""Work is timed in turns, so that the ratios hold on a busy machine."""

import time
from collections.abc import Callable, Mapping
from statistics import median


def time_in_turn(
    work: Mapping[str, Callable[[], object]], repeats: int = 7, warmups: int = 1
) -> dict[str, float]:
    """Returns the median seconds of each callable. They take turns, so that a machine's drift hits
    all alike.
    """
    seconds: dict[str, list[float]] = {name: [] for name in work}
    for _ in range(warmups + repeats):
        for name, call in work.items():
            start = time.perf_counter()
            call()
            seconds[name].append(time.perf_counter() - start)
    return {name: median(times[warmups:]) for name, times in seconds.items()}
