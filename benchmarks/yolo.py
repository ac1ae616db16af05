"""Ultralytics' small segmentation models, from scratch, with their confidence threshold chosen on val."""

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

CONFIDENCES = (0.25, 0.1, 0.05, 0.02, 0.01)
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


def train(task: Task, folder: Path, name: str, side: int) -> None:
    # A step for every batch: by default it adds up 64 photos, and would take only a few steps in all.
    ultralytics.YOLO(f"{name}.yaml").train(
        data=_write_dataset(task, folder / "data"),
        time=task.seconds / 3600,
        imgsz=side,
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
    model = ultralytics.YOLO(folder / "weights/best.pt")
    confidence = max(CONFIDENCES, key=lambda c: np.nan_to_num(task.dice("val", _runner(model, side, c))))
    (folder / "chosen.json").write_text(json.dumps([side, confidence]))


def export(task: Task, folder: Path) -> None:
    side, _ = _chosen(folder)
    for _, options in EXPORTS.values():
        data = {"data": folder / "data/data.yaml"} if "quantize" in options else {}
        ultralytics.YOLO(folder / "weights/best.pt").export(imgsz=_shape(side), **options, **data)


def load(task: Task, folder: Path) -> dict[str, Runner]:
    side, confidence = _chosen(folder)
    runners = {}
    for form, path in _files(folder).items():
        size = side if form == "PyTorch" else _shape(side)
        runners[form] = _runner(ultralytics.YOLO(path, task="segment"), size, confidence)
        # The least that it could take, however well it were trained.
        runners[f"{form}, no masks"] = _runner(ultralytics.YOLO(path, task="segment"), size, 1.0)
    return runners


def folder_commands(folder: Path, photos: Path, out: Path) -> dict[str, list[str | Path]]:
    settings, files = list(map(str, _chosen(folder))), _files(folder)
    return {
        form: [sys.executable, "-m", yolo_folder.__name__, files[form], *settings, photos, out]
        for form in ("PyTorch", "OpenVINO int8")
    }


def _files(folder: Path) -> dict[str, Path]:
    names = {"PyTorch": "best.pt"} | {form: name for form, (name, _) in EXPORTS.items()}
    return {form: folder / "weights" / name for form, name in names.items()}


def _chosen(folder: Path) -> tuple[int, float]:
    side, confidence = json.loads((folder / "chosen.json").read_text())
    return side, confidence


def _shape(side: int) -> tuple[int, int]:
    """An export has a fixed size, and a square one would waste a quarter on these photos."""
    return side * 3 // 4, side


def _runner(model: Any, size: int | tuple[int, int], confidence: float) -> Runner:
    predict = partial(model.predict, imgsz=size, conf=confidence, retina_masks=True, verbose=False)
    return Runner(lambda pixels: predict(cv2.cvtColor(pixels, cv2.COLOR_RGB2BGR))[0], yolo_folder.read)


def _write_dataset(task: Task, folder: Path) -> Path:
    """One polygon an instance. Its parts and holes are joined by cuts of no width."""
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
