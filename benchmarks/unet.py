"""This peer is a supervised segmentation_models_pytorch U-Net on a pretrained ResNet-18, with flips only."""

import time
from functools import partial
from pathlib import Path

import cv2
import numpy as np
import segmentation_models_pytorch as smp
import torch
import torch.nn.functional as F
from torch import Tensor, nn

from skinseg_d2.runs.hardware import Hardware

from .task import Runner, Task

MAX_SIDE, BATCH, RATE, WARMUP, CHECKS = 384, 8, 1e-3, 30, 4
HARDWARE = Hardware.choose("cpu")


def train(task: Task, folder: Path) -> None:
    torch.manual_seed(0)
    model, side = _build(task, "imagenet"), _side(task)
    images, truths = [], []
    for pixels, labels in task.pairs("train"):
        images.append(_window(pixels, side))
        truths.append(
            torch.from_numpy(cv2.resize(labels, (side, side), interpolation=cv2.INTER_NEAREST_EXACT))
        )
    optimizer, dice_loss = (
        torch.optim.AdamW(model.parameters(), fused=True),
        smp.losses.DiceLoss("multiclass"),
    )
    start, steps, best = time.perf_counter(), 0, -1.0
    for check in range(1, CHECKS + 1):
        model.train()
        while (spent := (time.perf_counter() - start) / task.seconds) < check / CHECKS:
            steps += 1
            optimizer.param_groups[0]["lr"] = RATE * min(steps / WARMUP, 1) * (1.01 - spent)
            chosen = torch.randint(len(images), (BATCH,)).tolist()
            axes = [axis for axis in (-2, -1) if torch.randint(2, ())]
            batch, truth = (torch.stack([part[i] for i in chosen]).flip(axes) for part in (images, truths))
            logits = _logits(model, batch)
            optimizer.zero_grad()
            (F.cross_entropy(logits, truth.long()) + dice_loss(logits, truth.long())).backward()
            optimizer.step()
        if (dice := np.nan_to_num(task.dice("val", _runner(model, side)))) > best:
            best = dice
            torch.save(model.state_dict(), folder / "unet.pth")


def load(task: Task, folder: Path) -> dict[str, Runner]:
    model = _build(task, None)
    model.load_state_dict(torch.load(folder / "unet.pth", weights_only=True))
    return {"PyTorch": _runner(model, _side(task))}


def _build(task: Task, weights: str | None) -> nn.Module:
    classes = len(task.class_names) + 1
    model = smp.Unet("tu-resnet18", 5, weights, decoder_channels=(128, 64, 32, 16, 16), classes=classes)
    HARDWARE.place(model)
    return model


def _side(task: Task) -> int:
    return min(max(task.photos("train")[0].size) // 32 * 32, MAX_SIDE)


def _window(pixels: np.ndarray, side: int) -> Tensor:
    return torch.from_numpy(cv2.resize(pixels, (side, side), interpolation=cv2.INTER_AREA)).permute(2, 0, 1)


def _logits(model: nn.Module, batch: Tensor) -> Tensor:
    with HARDWARE.autocast():
        logits = model(((batch - 115.0) / 58).contiguous(memory_format=torch.channels_last))
    return logits.float().contiguous()


def _runner(model: nn.Module, side: int) -> Runner:
    return Runner(partial(_label, model.eval(), side), lambda labels: (labels, 0))


@torch.inference_mode()
def _label(model: nn.Module, side: int, pixels: np.ndarray) -> np.ndarray:
    logits = F.interpolate(_logits(model, _window(pixels, side)[None]), pixels.shape[:2], mode="bilinear")
    return logits[0].max(0).indices.to(torch.uint8).numpy()
