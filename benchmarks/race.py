"""The contenders are trained, then timed in turn. Each works in a process of its own."""

import json
import shutil
import time
from collections import defaultdict
from collections.abc import Callable, Mapping
from contextlib import ExitStack
from dataclasses import asdict, dataclass, field, replace
from functools import partial
from importlib import import_module
from itertools import cycle
from pathlib import Path
from statistics import fmean, median
from tempfile import TemporaryDirectory
from typing import Any

import cv2

from skinseg_d2.bench.measure import run_process
from skinseg_d2.bench.predict import save_as_phone_photo
from skinseg_d2.bench.workload import Work, in_own_process
from skinseg_d2.labels.dataset import spread
from skinseg_d2.photo.read import read_photo

from .task import Task

Row = dict[str, Any]

SMALL, TIMED_PHOTOS, ROUNDS, FOLDER_PHOTOS = (480, 640), 24, 3, 20
TURN_SECONDS = 3


@dataclass(frozen=True)
class Contender:
    """`module` has `train` and `load`, and `export` and `folder_commands` if it is `exported`."""

    module: str
    options: Mapping[str, Any] = field(default_factory=dict)
    time_share: float = 1.0
    exported: bool = False

    def function(self, name: str) -> Callable[..., Any]:
        return getattr(import_module(f"{__package__}.{self.module}"), name)


CONTENDERS = {
    "skinseg": Contender("ours", exported=True),
    "skinseg_half_time": Contender("ours", time_share=0.5),
    "skinseg_fast": Contender("ours", {"config": "psoriasis/yolactpp_fast.yaml"}, exported=True),
    "yolo11n_seg": Contender("yolo", {"name": "yolo11n-seg"}, exported=True),
    "yolo26n_seg": Contender("yolo", {"name": "yolo26n-seg"}, exported=True),
    "mask_rcnn_r50": Contender("mask_rcnn"),
    "unet": Contender("unet"),
}


def contender_of(name: str) -> Contender:
    """A name that is not listed is that of an adopted run."""
    return CONTENDERS.get(name, CONTENDERS["skinseg"])


def adopt(run: Path, task: Task, folder: Path) -> None:
    """A finished run races as a copy, so that its exports stay out of the user's folder."""
    shutil.rmtree(folder, ignore_errors=True)
    shutil.copytree(run, folder, ignore=shutil.ignore_patterns("*.onnx"))
    with in_own_process(partial, CONTENDERS["skinseg"].function("export"), task, folder) as work:
        work()


def train(name: str, task: Task, folder: Path) -> float:
    """Returns the minutes that it took. What was trained on this task before is kept."""
    contender, record = CONTENDERS[name], folder / "trained.json"
    if not record.exists() or json.loads(record.read_text())["task"] != asdict(task):
        shutil.rmtree(folder, ignore_errors=True)
        folder.mkdir(parents=True)
        with in_own_process(partial, _train, contender, task, folder) as work:
            record.write_text(json.dumps({"task": asdict(task), "minutes": work()}))
    return json.loads(record.read_text())["minutes"]


def _train(contender: Contender, task: Task, folder: Path) -> float:
    work, start = contender.function("train"), time.perf_counter()
    work(replace(task, seconds=task.seconds * contender.time_share), folder, **contender.options)
    minutes = (time.perf_counter() - start) / 60
    if contender.exported:
        contender.function("export")(task, folder)
    return minutes


def race_on_photos(task: Task, folders: Mapping[str, Path]) -> list[Row]:
    """Times decoded photos to masks, with Dice on the test set. A second look shows most in the mean."""
    rows: dict[tuple[str, str], Row] = defaultdict(dict)
    seconds: dict[tuple[str, str], list[float]] = defaultdict(list)
    with ExitStack() as stack:
        turns = {n: stack.enter_context(in_own_process(_turn, n, task, f)) for n, f in folders.items()}
        for _ in range(ROUNDS):
            for name, turn in turns.items():
                for form, (times, figures) in turn().items():
                    seconds[name, form] += times
                    rows[name, form] |= figures
    return [
        {"model": name, "form": form}
        | {"median ms": 1000 * median(seconds[name, form]), "mean ms": 1000 * fmean(seconds[name, form])}
        | figures
        for (name, form), figures in rows.items()
    ]


def _turn(name: str, task: Task, folder: Path) -> Work:
    runners = contender_of(name).function("load")(task, folder)
    chosen = spread(task.photos("test"), TIMED_PHOTOS)
    photos = [cv2.resize(read_photo(photo.path).pixels, SMALL[::-1]) for photo in chosen]
    dice = {form: task.dice("test", runner) for form, runner in runners.items() if "no masks" not in form}

    def turn() -> dict[str, tuple[list[float], Row]]:
        results = {}
        for form, runner in runners.items():
            times, counts = [], []
            for pixels in (photos[-1], *photos):  # The first wakes the threads and the caches.
                start = time.perf_counter()
                found = runner.run(pixels)
                times.append(time.perf_counter() - start)
                counts.append(runner.read(found)[1])
                if sum(times[1:]) > TURN_SECONDS:
                    break
            results[form] = times[1:], {"masks": fmean(counts[1:]), "Dice": dice.get(form)}
        return results

    return turn


def race_on_folder(task: Task, folders: Mapping[str, Path]) -> list[Row]:
    """Times whole processes, from 12-megapixel JPEGs to full-size label maps and a table."""
    rows = []
    with TemporaryDirectory() as scratch:
        photos = Path(scratch, "photos")
        photos.mkdir()
        for number, photo in zip(range(FOLDER_PHOTOS), cycle(task.photos("test"))):
            save_as_phone_photo(read_photo(photo.path).pixels, photos / f"{number}.jpg")
        for name, folder in folders.items():
            if contender_of(name).exported:
                commands = contender_of(name).function("folder_commands")(
                    folder, photos, Path(scratch, folder.name)
                )
                for form, command in commands.items():
                    cost = run_process(command)
                    rows.append({"model": name, "form": form, "seconds": cost.seconds, "MB": cost.peak_mb})
    return rows
