"""What the suites that run a model share: pictures, configs, a training step and a process to work in."""

from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from contextlib import contextmanager
from itertools import count
from multiprocessing import get_context
from pathlib import Path
from typing import Any

import torch
from detectron2.config import CfgNode
from torch import Tensor

from ..config_loader import load_config
from ..data.loader import build_batches
from ..labels.coco import read_coco
from ..labels.dataset import CocoDataset, LabelledPhoto
from ..labels.synthetic import Kind, write_synthetic_dataset
from ..runs.build import build_model, build_optimizer
from ..runs.hardware import Hardware
from ..structures.findings import Size
from ..utils.notes import Notes

Work = Callable[[], Any]
_work: Work


def draw_dataset(folder: Path, kind: Kind, count: int, size: Size) -> CocoDataset:
    write_synthetic_dataset(folder, kind, {"train": count}, size)
    return read_coco(folder / "train.json", None, "auto", Notes())


def config_for(name: str, dataset: CocoDataset) -> CfgNode:
    return load_config(name, ["MODEL.CLASS_NAMES", dataset.class_names])


def descend(optimizer: torch.optim.Optimizer, losses: dict[str, Tensor]) -> None:
    optimizer.zero_grad()
    torch.stack([loss.float() for loss in losses.values()]).sum().backward()
    optimizer.step()


def training_step(cfg: CfgNode, photos: list[LabelledPhoto]) -> Work:
    """Each call trains an untrained model on the next batch."""
    hardware, iterations = Hardware.choose(), count()
    torch.manual_seed(0)
    model = build_model(cfg, pretrained=False).train()
    hardware.place(model)
    batches, optimizer = build_batches(cfg, photos), build_optimizer(cfg, model)

    def step() -> None:
        with hardware.autocast():
            losses = model(batches[next(iterations)])
        descend(optimizer, losses)
        wait_for(hardware)

    return step


def wait_for(hardware: Hardware) -> None:
    if hardware.device.type == "cuda":
        torch.cuda.synchronize(hardware.device)


def describe(hardware: Hardware) -> str:
    device = torch.cuda.get_device_name(hardware.device) if hardware.device.type == "cuda" else "CPU"
    return f"{device}, {str(hardware.dtype).removeprefix('torch.')}"


@contextmanager
def in_own_process(prepare: Callable[..., Work], *arguments: Any) -> Iterator[Work]:
    """Yields a call of `prepare(*arguments)`, made and run in a new process.

    `Hardware.place` tunes the allocator of its process for good, and a plain path must not profit from that.
    """
    with ProcessPoolExecutor(1, get_context("spawn")) as pool:
        pool.submit(_prepare, prepare, arguments).result()
        yield lambda: pool.submit(_run).result()


def _prepare(prepare: Callable[..., Work], arguments: tuple) -> None:
    global _work
    _work = prepare(*arguments)


def _run() -> Any:
    return _work()
