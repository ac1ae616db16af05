"""Ultralytics' small segmentation models train from scratch, with their threshold chosen on val."""

import json
import shutil
import sys
from functools import partial
from pathlib import Path
from typing import Any

import cv2
import matplotlib
import numpy as np
import ultralytics
from ultralytics.data.converter import merge_multi_segment

from skinseg_d2.photo.read import read_photo

from . import yolo_folder
from .task import Runner, Task

# Its default, and the size that it trains at: at 640 a few minutes are too few steps to find anything.
SIDES = (640, 384)
CONFIDENCES = (0.5, 0.25, 0.1, 0.05, 0.02, 0.01)
CONFIDENCE_FILE = "confidence.txt"
EXPORTS: dict[str, tuple[str, dict[str, Any]]] = {
    "ONNX": ("best.onnx", {"format": "onnx"}),
    "OpenVINO": ("best_openvino_model", {"format": "openvino"}),
    "OpenVINO int8": ("best_int8_openvino_model", {"format": "openvino", "quantize": 8}),
}

ultralytics.settings.update(sync=False, tensorboard=False)
# It would download one.
shutil.copy(
    Path(matplotlib.get_data_path(), "fonts/ttf/DejaVuSans.ttf"),
    ultralytics.utils.USER_CONFIG_DIR / "Arial.ttf",
)


def train(task: Task, folder: Path, name: str) -> None:
    # A step for every batch: by default it adds up 64 photos, and would take only a few steps in all.
    ultralytics.YOLO(f"{name}.yaml").train(
        data=_write_dataset(task, folder / "data"),
        time=task.seconds / 3600,
        imgsz=min(SIDES),
        batch=4,
        nbs=4,
        cache="ram",
        val=False,
        plots=False,
        device="cpu",
        project=folder.parent,
        name=folder.name,
        exist_ok=True,
    )


def export(task: Task, folder: Path) -> None:
    for side in SIDES:
        weights = _files(folder, side)["PyTorch"]
        weights.parent.mkdir()
        shutil.copy(folder / "weights/best.pt", weights)
        model = ultralytics.YOLO(weights)
        dice = [task.dice("val", _runner(model, side, confidence)) for confidence in CONFIDENCES]
        weights.with_name(CONFIDENCE_FILE).write_text(str(CONFIDENCES[np.nan_to_num(dice).argmax()]))
        for _, options in EXPORTS.values():
            data = {"data": folder / "data/data.yaml"} if "quantize" in options else {}
            ultralytics.YOLO(weights).export(imgsz=_shape(side), **options, **data)


def load(task: Task, folder: Path) -> dict[str, Runner]:
    runners = {}
    for side in SIDES:
        for form, path in _files(folder, side).items():
            size = side if form == "PyTorch" else _shape(side)
            # With no masks it takes the least that it could, however well it were trained.
            for note, confidence in (("", _confidence(folder, side)), (", no masks", 1.0)):
                model = ultralytics.YOLO(path, task="segment")
                runners[f"{form} at {side}{note}"] = _runner(model, size, confidence)
    return runners


def folder_commands(folder: Path, photos: Path, out: Path) -> dict[str, list[str | Path]]:
    return {
        f"{form} at {side}": [
            *(sys.executable, "-m", yolo_folder.__name__, _files(folder, side)[form]),
            *(str(side), str(_confidence(folder, side)), photos, out),
        ]
        for side in SIDES
        for form in ("PyTorch", "OpenVINO int8")
    }


def _files(folder: Path, side: int) -> dict[str, Path]:
    names = {"PyTorch": "best.pt"} | {form: name for form, (name, _) in EXPORTS.items()}
    return {form: folder / str(side) / name for form, name in names.items()}


def _confidence(folder: Path, side: int) -> float:
    return float((folder / str(side) / CONFIDENCE_FILE).read_text())


def _shape(side: int) -> tuple[int, int]:
    """An export has a fixed size, and a square one would waste a quarter on these photos."""
    return side * 3 // 4, side


def _runner(model: Any, size: int | tuple[int, int], confidence: float) -> Runner:
    predict = partial(model.predict, imgsz=size, conf=confidence, retina_masks=True, verbose=False)
    return Runner(lambda pixels: predict(cv2.cvtColor(pixels, cv2.COLOR_RGB2BGR))[0], yolo_folder.read)


def _write_dataset(task: Task, folder: Path) -> Path:
    """Writes one polygon an instance. Its parts and holes are joined by cuts of no width."""
    names = task.class_names
    for split in ("train", "val"):
        for kind in ("images", "labels"):
            (folder / kind / split).mkdir(parents=True, exist_ok=True)
        for photo in task.photos(split):
            lines = []
            for region in photo.regions(names):
                mask = region.mask.full(photo.size).view(np.uint8)
                outlines = cv2.findContours(mask, cv2.RETR_LIST, cv2.CHAIN_APPROX_SIMPLE)[0]
                if parts := [outline[:, 0] for outline in outlines if len(outline) > 2]:
                    points = np.concatenate(merge_multi_segment(parts) if len(parts) > 1 else parts)
                    shares = ((points + 0.5) / photo.size[::-1]).round(5).ravel()
                    lines.append(" ".join(map(str, [region.class_index, *shares])))
            (folder / "labels" / split / f"{photo.id}.txt").write_text("\n".join(lines))
            pixels = cv2.cvtColor(read_photo(photo.path).pixels, cv2.COLOR_RGB2BGR)
            cv2.imwrite(str(folder / "images" / split / f"{photo.id}.png"), pixels)
    description = {"path": str(folder), "train": "images/train", "val": "images/val", "names": names}
    (folder / "data.yaml").write_text(json.dumps(description))
    return folder / "data.yaml"
