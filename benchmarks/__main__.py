"""Trains skinseg and its peers for the same time, then times them in turn on the same photos."""

import argparse
import os
from importlib.metadata import version
from pathlib import Path

from tabulate import tabulate

from skinseg_d2.bench.suites import describe_machine
from skinseg_d2.utils.files import write_json

from .race import CONTENDERS, FOLDER_PHOTOS, adopt, race_on_folder, race_on_photos, train
from .task import Task

PEERS = ("ultralytics", "openvino", "onnxruntime", "segmentation_models_pytorch")


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument("--dataset", default="psoriasis", help="needs NAME_train, NAME_val and NAME_test")
    parser.add_argument("--config", default="psoriasis/yolactpp_lite.yaml", help="skinseg's")
    parser.add_argument("--minutes", type=float, default=2.5, help="of training, for each model")
    parser.add_argument("--labelled", type=float, default=1, help="the share of the labels to use")
    parser.add_argument("--only", nargs="+", choices=CONTENDERS, default=list(CONTENDERS))
    parser.add_argument(
        "--runs", nargs="+", type=Path, default=[], help="finished run folders that also race"
    )
    parser.add_argument("--out", type=Path, default=Path("output/bench"), help="trained models are reused")
    args = parser.parse_args()

    task = Task(args.dataset, args.config, 60 * args.minutes, args.labelled)
    out, machine = (args.out / args.dataset).resolve(), describe_machine()
    (out / "settings").mkdir(parents=True, exist_ok=True)
    os.environ.update(
        OMP_NUM_THREADS=str(machine["threads"]),
        YOLO_CONFIG_DIR=str(out / "settings"),
        YOLO_OFFLINE="true",
        YOLO_AUTOINSTALL="false",
    )
    folders = {name: out / "models" / name for name in args.only}
    minutes = {name: train(name, task, folder) for name, folder in folders.items()}
    for number, run in enumerate(args.runs, 1):
        folders[f"run {number}: {run.resolve().name}"] = folder = out / "runs" / str(number)
        adopt(run, task, folder)
    photos = [
        row | {"minutes of training": minutes.get(row["model"])} for row in race_on_photos(task, folders)
    ]
    print(tabulate(photos, "keys", "github", floatfmt=".4g"), flush=True)  # in case the second race fails
    tables = {
        "A decoded 640×480 photo to masks": photos,
        f"{FOLDER_PHOTOS} photos of 12 megapixels, the whole process": race_on_folder(task, folders),
    }
    versions = {name: version(name) for name in PEERS}
    write_json(out / "peers.json", {"machine": machine | versions, "task": vars(task), **tables}, indent=2)
    text = "\n\n".join(
        f"## {title}\n\n{tabulate(rows, 'keys', 'github', floatfmt='.4g')}"
        for title, rows in tables.items()
        if rows
    )
    (out / "peers.md").write_text(f"{text}\n", "utf-8")
    print(text)


if __name__ == "__main__":
    main()
