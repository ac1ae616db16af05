"""A bundled config races with its schedule cut to the time given."""

import sys
import time
from contextlib import suppress
from pathlib import Path

from skinseg_d2 import Predictor, load_config
from skinseg_d2.bench.workload import Stepper
from skinseg_d2.engine import main
from skinseg_d2.export.onnx_file import export_run
from skinseg_d2.utils.errors import InputError
from skinseg_d2.utils.timing import time_in_turn

from .task import Runner, Task

# Of the time; the rest is for choosing thresholds.
STEPS_SHARE = 0.9
FILES = {"PyTorch": "", "ONNX": "model.onnx", "ONNX int8": "int8.onnx"}


def train(task: Task, folder: Path, config: str = "", settings: tuple = ()) -> None:
    steps_end = time.perf_counter() + STEPS_SHARE * task.seconds
    options = [*settings, "OUTPUT_DIR", str(folder), "DATASETS.TEST", (), "TEST.EVAL_PERIOD", 0]
    options += ["DATASETS.TRAIN", f"{task.dataset}_train", "DATASETS.VAL", f"{task.dataset}_val"]
    # A few minutes are too few for a second stage.
    options += ["BCP.LABELLED_FRACTION", task.labelled, "BCP.METHOD", "labelled_only"]
    cfg = load_config(config or task.config, options)
    cfg.defrost()
    seconds = time_in_turn({"step": Stepper(cfg)}, repeats=5, warmups=2)["step"]
    cfg.SOLVER.MAX_ITER = max(int((steps_end - time.perf_counter()) / seconds), 1)
    cfg.SOLVER.WARMUP_ITERS = min(cfg.SOLVER.WARMUP_ITERS, cfg.SOLVER.MAX_ITER // 5)
    main.train(cfg, Path(config or task.config).stem)


def export(task: Task, folder: Path) -> None:
    for name in ("model.onnx", "int8.onnx"):
        with suppress(InputError):  # An export that fails its check has no row.
            print(export_run(folder, folder / name, int8=name == "int8.onnx"))


def load(task: Task, folder: Path) -> dict[str, Runner]:
    return {
        form: Runner(Predictor(folder / name, "cpu"), lambda found: (found.labels, len(found.lesions)))
        for form, name in FILES.items()
        if (folder / name).exists()
    }


def folder_commands(folder: Path, photos: Path, out: Path) -> dict[str, list[str | Path]]:
    return {
        form: [sys.executable, "-m", "skinseg_d2", "predict", folder / name, photos, "--out", out / form]
        for form, name in FILES.items()
        if (folder / name).exists()
    }
