"""`skinseg demo` takes drawn pictures through both lite recipes, a small trial and the exported page."""

import json
import os
from collections import Counter
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from datetime import date, timedelta
from itertools import chain, count, product
from pathlib import Path
from typing import Any

from .clinical.pasi import REGION_WEIGHTS, SIGNS
from .clinical.schedule import Baseline
from .clinical.trial import Trial
from .clinical.visit_sheet import read_sheet
from .config_loader import load_config
from .engine.main import train
from .export.onnx_file import export_run
from .inference.predictor import Predictor
from .labels.synthetic import Kind, write_synthetic_dataset
from .report.pasi import write_pasi_report
from .report.predict import REPORT, predict_photos
from .report.readings import Measuring, read_photos
from .structures.findings import Size
from .utils.errors import InputError
from .utils.tables import write_csv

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
        {
            "BCP.LABELLED_FRACTION": 0.25,
            "BCP.PRETRAIN_ITERS": 80,
            "SOLVER.MAX_ITER": 120,
            "BCP.SAVE_SAMPLES": True,
        },
    ),
)


# Each arm's visits as (arm, week, grade of every sign), from the most affected skin to the least.
TRIAL_VISITS = (
    *(("Active", 0, 3), ("Placebo", 0, 3), ("Placebo", 4, 3)),
    *(("Placebo", 12, 2), ("Active", 4, 1), ("Active", 12, 1)),
)


def run_demo(out: Path, recipes: tuple[Recipe, ...] = RECIPES, patients_per_arm: int = 4) -> None:
    """The demo works in a new folder under `out`, and points $DETECTRON2_DATASETS there."""
    print(NOTICE, flush=True)
    folder = _new_folder(out)
    os.environ["DETECTRON2_DATASETS"] = str(folder / "datasets")
    lines = [_run_recipe(recipe, folder) for recipe in recipes]
    lines.append(_run_trial(folder / "psoriasis_run", folder / "trial", patients_per_arm))
    lines.append(_export_page(folder / "psoriasis_run", folder / "model.html"))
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


def _run_trial(model: Path, folder: Path, patients_per_arm: int) -> str:
    """Returns the line that names its page."""
    path = _write_trial_sheet(folder, patients_per_arm)
    sheet = read_sheet(path)
    measured = read_photos(path, sheet, Measuring(model))
    trial = Trial.of(sheet, measured.readings, Baseline.of(visit.name for visit in sheet))
    return f"  {write_pasi_report(trial, measured, path.name, folder)}  (a made-up trial, from {path.name})"


def _export_page(model: Path, page: Path) -> str:
    """Returns the line that names the page. Without npm or its network, the rest of the demo still stands."""
    print("\nExporting the psoriasis model as a page…", flush=True)
    try:
        export_run(model, page)
    except InputError as error:
        return f"  There is no {page.name}. {error}"
    return f"  {page}  (the model in a browser; give it pictures from {page.parent / 'trial/images'})"


def _write_trial_sheet(folder: Path, patients_per_arm: int) -> Path:
    """The pictures with the most lesion go to the baseline, and those with the least to the active arm."""
    places = list(product(TRIAL_VISITS, REGION_WEIGHTS, range(1, patients_per_arm + 1)))
    print(f"\nDrawing {len(places)} synthetic pictures for a made-up trial…", flush=True)
    write_synthetic_dataset(folder, "psoriasis", {"trial": len(places)}, RECIPES[0].size)
    coco = json.loads((folder / "trial.json").read_bytes())
    lesion_pixels: Counter[int] = Counter()
    for label in coco["annotations"]:
        lesion_pixels[label["image_id"]] += label["area"] * (label["category_id"] == 1)
    pictures = sorted(coco["images"], key=lambda picture: -lesion_pixels[picture["id"]])
    rows = []
    for ((arm, week, grade), region, number), picture in zip(places, pictures, strict=True):
        row = {
            "patient": f"Synthetic {2 * number - (arm == 'Active')}",
            "date": date(2025, 1, 6) + timedelta(weeks=week),
            "visit": f"Week {week}" if week else "Baseline",
            "arm": arm,
            "photo": f"images/{picture['file_name']}",
        }
        signs = dict.fromkeys(SIGNS, grade if lesion_pixels[picture["id"]] else 0)
        rows.append(row | {"region": region, "covers_percent": 100} | signs)
        if number == 1 and region == "legs":
            rows.append(row | {"site": "Shin", "pixels_per_mm": 4})
    path = folder / "synthetic_visits.csv"
    write_csv(path, [*rows[0], "site", "pixels_per_mm"], rows)
    return path
