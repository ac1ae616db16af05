"""A second-stage step of the paper's BCP, tuned against plain, and the part of it spent loading data."""

from itertools import count
from pathlib import Path
from tempfile import TemporaryDirectory

import torch
from torch import nn

from ..data.loader import build_batches
from ..labels.dataset import CocoDataset
from ..layers.dropout import FastDropout
from ..runs.build import build_model, build_optimizer
from ..runs.hardware import Hardware
from ..semi.teacher import Teacher
from ..utils.timing import time_in_turn
from .measure import Measurement
from .workload import Work, config_for, descend, describe, draw_dataset, in_own_process, wait_for

CONFIG = "acne/bcp_paper.yaml"
PHOTOS, SIZE = 24, (256, 256)


def measure() -> list[Measurement]:
    hardware = Hardware.choose()
    repeats, warmups = (2, 1) if hardware.device.type == "cpu" else (15, 3)
    with TemporaryDirectory() as scratch:
        dataset = draw_dataset(Path(scratch), "acne", PHOTOS, SIZE)
        with in_own_process(_step, dataset, Hardware(hardware.device, torch.float32), False) as plain:
            seconds = time_in_turn(
                {"plain": plain, "tuned": _step(dataset, hardware, True)}, repeats, warmups
            )
        loading = time_in_turn({"load": _loader(dataset)})["load"]
    times = f"{seconds['tuned'] * 1e3:.0f} ms ({describe(hardware)}); plain {seconds['plain'] * 1e3:.0f} ms"
    return [
        Measurement("the paper's BCP step, over plain", seconds["plain"] / seconds["tuned"], "×", times),
        Measurement(
            "data loading, of a tuned step",
            100 * loading / seconds["tuned"],
            "%",
            f"{loading * 1e3:.0f} ms, with no loader processes",
        ),
    ]


def _loader(dataset: CocoDataset) -> Work:
    """Each call gives the next labelled batch and the next unlabelled one."""
    cfg, iterations = config_for(CONFIG, dataset), count()
    labelled, unlabelled = (build_batches(cfg, dataset.photos, stream) for stream in (0, 1))
    return ((labelled[iteration], unlabelled[iteration]) for iteration in iterations).__next__


def _step(dataset: CocoDataset, hardware: Hardware, tuned: bool) -> Work:
    cfg, load = config_for(CONFIG, dataset), _loader(dataset)
    torch.manual_seed(0)
    student = build_model(cfg, pretrained=False).train()
    if tuned:
        hardware.place(student)
    else:
        for name, module in list(student.to(hardware.device).named_modules()):
            if isinstance(module, FastDropout):
                student.set_submodule(name, nn.Dropout(module.p))
    teacher, optimizer = Teacher.from_config(cfg, student), build_optimizer(cfg, student)

    def step() -> None:
        with hardware.autocast():
            losses, _ = teacher.losses(*load())
        descend(optimizer, losses)
        teacher.follow_student()
        wait_for(hardware)

    return step
