"""A second-stage step of the paper's BCP is timed against the plain one, and so is loading its data."""

from collections.abc import Sequence
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import torch
from detectron2.layers import Conv2d
from torch import nn

from ..labels.dataset import CocoDataset
from ..layers.dropout import FastDropout
from ..layers.winograd import WinogradConv
from ..utils.memory import reuse_freed_memory
from ..utils.timing import time_in_turn
from .measure import Measurement
from .workload import Stepper, config_to_train, describe, draw_dataset, in_own_process

CONFIG = "acne/bcp_paper.yaml"
SECOND_STAGE = ("BCP.LABELLED_FRACTION", 0.5, "BCP.PRETRAIN_ITERS", 0)


def measure(photos: int = 24, side: int = 256, options: Sequence[Any] = ()) -> list[Measurement]:
    reuse_freed_memory()
    with TemporaryDirectory() as scratch:
        dataset = draw_dataset(Path(scratch), "acne", photos, (side, side))
        settings = (*SECOND_STAGE, "INPUT.SIZE", side, *options)
        tuned = Stepper(config_to_train(CONFIG, dataset, Path(scratch), *settings))
        repeats, warmups = (2, 1) if tuned.hardware.device.type == "cpu" else (15, 3)
        with in_own_process(_plain, dataset, Path(scratch), settings) as plain:
            seconds = time_in_turn({"plain": plain, "tuned": tuned}, repeats, warmups)
        batches = tuned._hooks[0].batches
        loading = 2 * time_in_turn({"load": lambda: batches[0]})["load"]  # labelled and unlabelled
    times = (
        f"{seconds['tuned'] * 1e3:.0f} ms ({describe(tuned.hardware)}); plain {seconds['plain'] * 1e3:.0f} ms"
    )
    detail = f"{loading * 1e3:.0f} ms, with no loader processes"
    return [
        Measurement("the paper's BCP step, over plain", seconds["plain"] / seconds["tuned"], "×", times),
        Measurement("data loading, of a tuned step", 100 * loading / seconds["tuned"], "%", detail),
    ]


def _plain(dataset: CocoDataset, folder: Path, settings: Sequence[Any]) -> Stepper:
    """The same trainer runs in float32, in the default layout and with PyTorch's own layers."""
    plain = Stepper(config_to_train(CONFIG, dataset, folder, *settings, "MODEL.PRECISION", "float32"))
    models: list[Any] = [plain.model, plain._hooks[0].teacher.model]
    for model in models:
        model.to(memory_format=torch.contiguous_format).memory_format = torch.contiguous_format
        for name, module in list(model.named_modules()):
            if isinstance(module, FastDropout):
                model.set_submodule(name, nn.Dropout(module.p))
            elif isinstance(module, WinogradConv):
                module.__class__ = Conv2d
    return plain
