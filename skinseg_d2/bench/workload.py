"""The suites that run a model share their pictures, configs, a training step and a process to work in."""

from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from contextlib import contextmanager
from multiprocessing import get_context
from pathlib import Path
from typing import Any
from uuid import uuid4

import torch
from detectron2.config import CfgNode
from detectron2.engine import HookBase
from detectron2.utils.events import EventStorage

from ..config_loader import load_config
from ..data.catalog import register_coco
from ..engine.trainer import Trainer
from ..labels.coco import coco_json, read_coco
from ..labels.dataset import CocoDataset
from ..labels.synthetic import Kind, write_synthetic_dataset
from ..runs.hardware import Hardware
from ..semi.hook import BCPHook
from ..structures.findings import Size
from ..utils.files import write_json
from ..utils.notes import Notes

Work = Callable[[], Any]
_work: Work


def draw_dataset(folder: Path, kind: Kind, count: int, size: Size) -> CocoDataset:
    write_synthetic_dataset(folder, kind, {"train": count}, size)
    return read_coco(folder / "train.json", None, "auto", Notes())


def config_to_train(name: str, dataset: CocoDataset, folder: Path, *options: Any) -> CfgNode:
    """The config trains from scratch on `dataset`, whose photos lie in `folder`/images."""
    registered = f"bench_{uuid4().hex}"
    write_json(folder / f"{registered}.json", coco_json(dataset))
    register_coco(registered, folder / f"{registered}.json")
    given: list[Any] = ["DATASETS.TRAIN", registered, "DATASETS.VAL", (), "DATASETS.TEST", ()]
    given += ["MODEL.TIMM.PRETRAINED", False, "OUTPUT_DIR", str(folder / registered)]
    return load_config(name, [*given, *options])


class Stepper(Trainer):
    """The real trainer takes one step at each call, and neither validates nor saves."""

    def __init__(self, cfg: CfgNode) -> None:
        super().__init__(cfg)
        self.loader, self.storage = iter(self.build_train_loader(self.cfg)), EventStorage()
        self.before_train()

    def build_hooks(self) -> list[HookBase | None]:
        return [BCPHook(self.cfg, self.model, self.samples) if self.samples.unlabelled else None]

    def __call__(self) -> None:
        with self.storage:
            self.before_step()
            self.run_step()
            self.after_step()
        self.iter += 1
        wait_for(self.hardware)


def wait_for(hardware: Hardware) -> None:
    if hardware.device.type == "cuda":
        torch.cuda.synchronize(hardware.device)


def describe(hardware: Hardware) -> str:
    device = torch.cuda.get_device_name(hardware.device) if hardware.device.type == "cuda" else "CPU"
    return f"{device}, {str(hardware.dtype).removeprefix('torch.')}"


@contextmanager
def in_own_process(prepare: Callable[..., Work], *arguments: Any) -> Iterator[Work]:
    """Yields a call of `prepare(*arguments)`, made and run in a new process.

    A tuned allocator stays so for the life of its process, and a plain path must not profit from that.
    """
    with ProcessPoolExecutor(1, get_context("spawn")) as pool:
        pool.submit(_prepare, prepare, arguments).result()
        yield lambda: pool.submit(_run).result()


def _prepare(prepare: Callable[..., Work], arguments: tuple) -> None:
    global _work
    _work = prepare(*arguments)


def _run() -> Any:
    return _work()
