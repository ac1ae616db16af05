"""Detectron2's Mask R-CNN R50-FPN starts from ImageNet weights, and runs in Detectron2's own predictor."""

import re
from pathlib import Path
from typing import Any

import numpy as np
import timm
import torch
from detectron2.engine import DefaultPredictor

from skinseg_d2 import config_of_run

from . import ours
from .task import Runner, Task

# From timm's names for a ResNet's layers to Detectron2's.
RENAMES = (
    (r"^(conv1|bn1)", r"stem.\1"),
    (r"^layer(\d)", lambda found: f"res{int(found[1]) + 1}"),
    (r"bn(\d)", r"conv\1.norm"),
    (r"downsample\.0", "shortcut"),
    (r"downsample\.1", "shortcut.norm"),
)
SETTINGS = {
    "MODEL.ENCODER_ONLY": True,
    "MODEL.WEIGHTS_FORMAT": "RGB",
    "MODEL.RESNETS.STRIDE_IN_1X1": False,
    "MODEL.PIXEL_STD": [58.395, 57.12, 57.375],
    "SOLVER.OPTIMIZER": "adamw",
    "SOLVER.IMS_PER_BATCH": 1,
    "SOLVER.WARMUP_ITERS": 10,
    "SOLVER.LR_SCHEDULER_NAME": "WarmupCosineLR",
    "MODEL.ROI_HEADS.BATCH_SIZE_PER_IMAGE": 64,
}
# The shorter side; Detectron2's default is 800.
SIDES = {"PyTorch, default size": 800, "PyTorch, the pixels of 550²": 476}


def train(task: Task, folder: Path) -> None:
    weights = {}
    for name, tensor in timm.create_model("resnet50.a1_in1k", True, num_classes=0).state_dict().items():
        for old, new in RENAMES:
            name = re.sub(old, new, name)  # type: ignore[call-overload]
        if "num_batches" not in name:
            weights[f"backbone.bottom_up.{name}"] = tensor
    torch.save(weights, folder / "imagenet.pth")
    settings = SETTINGS | {"MODEL.WEIGHTS": str(folder / "imagenet.pth")}
    ours.train(task, folder, "psoriasis/mask_rcnn_r50_paper.yaml", sum(settings.items(), ()))


def load(task: Task, folder: Path) -> dict[str, Runner]:
    runners = {}
    for form, side in SIDES.items():
        cfg = config_of_run(folder)
        cfg.MODEL.DEVICE = "cpu"
        # BGR tells it to leave the channels as they come, which is RGB.
        cfg.INPUT.FORMAT, cfg.INPUT.MIN_SIZE_TEST, cfg.TEST.DETECTIONS_PER_IMAGE = "BGR", side, 100
        cfg.DATASETS.TEST = ()
        runners[form] = Runner(DefaultPredictor(cfg), _read)
    return runners


def _read(output: dict[str, Any]) -> tuple[np.ndarray, int]:
    found = output["instances"]
    labels = np.zeros(found.image_size, np.uint8)
    for index in found.pred_classes.argsort(descending=True):
        labels[found.pred_masks[index].numpy()] = found.pred_classes[index] + 1
    return labels, len(found)
