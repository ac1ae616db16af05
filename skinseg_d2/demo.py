"""`skinseg demo`: both lite recipes, from drawn pictures to reports, through the ordinary commands' code."""

import os
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from itertools import chain, count
from pathlib import Path
from typing import Any

from .config_loader import load_config
from .engine.main import train
from .inference.predictor import Predictor
from .labels.synthetic import Kind, write_synthetic_dataset
from .report.predict import REPORT, predict_photos
from .structures.findings import Size

NOTICE = "The pictures are synthetic: this demo proves the plumbing, not accuracy on real skin."


@dataclass(frozen=True)
class Recipe:
    """`settings` shorten the config; `pictures` counts those of each split."""

    kind: Kind
    config: str
    size: Size
    pictures: Mapping[str, int]
    settings: Mapping[str, Any]


RECIPES = (
    Recipe(
        "psoriasis",
        "psoriasis/yolactpp_lite.yaml",
        (384, 512),
        {"train": 96, "val": 12, "test": 12},
        {
            # A small encoder with batch norm, which learns from scratch in this few steps.
            "MODEL.TIMM.NAME": "mobilenetv4_conv_small",
            "MODEL.TIMM.DCN_INTERVAL": 3,
            "INPUT.SIZE": 256,
            "SOLVER.MAX_ITER": 300,
            "SOLVER.BASE_LR": 0.004,
            "SOLVER.ENCODER_LR_FACTOR": 0.5,
        },
    ),
    Recipe(
        "acne",
        "acne/bcp_lite.yaml",
        (256, 256),
        {"train": 80, "val": 12, "test": 12},
        {"BCP.LABELLED_FRACTION": 0.25, "BCP.PRETRAIN_ITERS": 80, "SOLVER.MAX_ITER": 120},
    ),
)


def run_demo(out: Path, recipes: tuple[Recipe, ...] = RECIPES) -> None:
    """Works in a new folder under `out`, so it replaces nothing. Points $DETECTRON2_DATASETS there."""
    print(NOTICE, flush=True)
    folder = _new_folder(out)
    os.environ["DETECTRON2_DATASETS"] = str(folder / "datasets")
    lines = [_run_recipe(recipe, folder) for recipe in recipes]
    print("", NOTICE, "Open these in a browser:", *lines, sep="\n")


def _new_folder(out: Path) -> Path:
    out.mkdir(parents=True, exist_ok=True)
    numbers = count(1)
    while True:
        with suppress(FileExistsError):
            (folder := out / str(next(numbers))).mkdir()
            return folder


def _run_recipe(recipe: Recipe, folder: Path) -> str:
    """Returns the line that names its report."""
    name = f"synthetic_{recipe.kind}"
    dataset, run, results = folder / "datasets" / name, folder / f"{recipe.kind}_run", folder / recipe.kind
    print(f"\nDrawing {sum(recipe.pictures.values())} synthetic {recipe.kind} pictures…", flush=True)
    write_synthetic_dataset(dataset, recipe.kind, recipe.pictures, recipe.size)

    settings = {
        **{f"DATASETS.{split.upper()}": (f"{name}_{split}",) for split in recipe.pictures},
        "OUTPUT_DIR": str(run),
        "MODEL.TIMM.PRETRAINED": False,  # Drawings are easy enough to learn with no download.
        "SOLVER.WARMUP_ITERS": 10,
        "SOLVER.CHECKPOINT_PERIOD": 0,
        "TEST.EVAL_PERIOD": 0,
        **recipe.settings,
    }
    cfg = load_config(recipe.config, list(chain.from_iterable(settings.items())))
    figures = train(
        cfg, f"{Path(recipe.config).stem} demo on synthetic pictures: proves plumbing, not accuracy"
    )
    predict_photos(Predictor(run), sorted((dataset / "images").glob("test_*")), results)
    dice = figures[f"{name}_test"]["pixels"][f"dice/{recipe.kind}"]
    return f"  {results / REPORT}  (Dice {dice:.2f} on synthetic test pictures)"
