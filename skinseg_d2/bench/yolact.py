"""YOLACT++ is timed from a decoded photo to masks, against the same weights run plainly."""

import sys
from collections.abc import Sequence
from copy import deepcopy
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import torch
from detectron2.config import CfgNode
from torch import nn
from torch.utils.flop_counter import FlopCounterMode

from ..config import framing_of
from ..config_loader import load_config
from ..export.checks import lesion_agreement, scan_with_each, val_photos
from ..export.onnx_file import quantise, to_onnx
from ..inference.onnx_network import OnnxNetwork
from ..layers import DeformConv
from ..modeling.window_model import WindowModel, find_in_windows
from ..modeling.yolact.anchors import PER_CELL
from ..photo.pixels import resize
from ..photo.read import read_photo
from ..runs.build import build_model
from ..runs.folder import RunFolder
from ..runs.hardware import Hardware
from ..runs.network import TorchNetwork
from ..structures.card import ModelCard
from ..structures.findings import Thresholds
from ..structures.framing import Network
from ..structures.postprocessing import segment
from ..utils.errors import InputError
from ..utils.memory import reuse_freed_memory
from ..utils.timing import time_in_turn
from .measure import Measurement
from .workload import Work, describe, draw_dataset, in_own_process, wait_for

CONFIG = "psoriasis/yolactpp_r101_paper.yaml"
SIZE = (480, 640)
# Anchors over the threshold, and detections kept: a photo with many plaques.
CANDIDATES, DETECTIONS = 200, 20
PEAK_BATCH, PEAK_WIDTH, PEAK_SIDE = 8, 256, 64
PEAK_FLOPS = 2 * 9 * PEAK_BATCH * (PEAK_WIDTH * PEAK_SIDE) ** 2


def measure(model: Path | None = None, options: Sequence[Any] = ()) -> list[Measurement]:
    reuse_freed_memory()
    hardware = Hardware.choose()
    return [*_speed(hardware, options), *(_agreement(model, hardware) if model else [])]


def _speed(hardware: Hardware, options: Sequence[Any]) -> list[Measurement]:
    with TemporaryDirectory() as scratch:
        dataset = draw_dataset(Path(scratch), "psoriasis", 1, SIZE)
        pixels = read_photo(dataset.photos[0].path).pixels
        cfg = load_config(CONFIG, ["MODEL.CLASS_NAMES", dataset.class_names, *options])
        card = ModelCard("", cfg.MODEL.META_ARCHITECTURE, dataset.class_names, framing_of(cfg), Thresholds())
        # The default path skips what only AP needs, so the plain one is spared it too.
        cfg.MODEL.YOLACT.SCORE_THRESH_TEST, cfg.MODEL.YOLACT.RESCORE = card.thresholds.score, False
        cfg.TEST.DETECTIONS_PER_IMAGE = DETECTIONS
        model, weights = _stand_in(cfg, card, pixels), Path(scratch, "model.pth")
        torch.save(model.state_dict(), weights)
        network = TorchNetwork(model, hardware, card.framing.window, card.thresholds.score)
        tuned = partial(_to_masks, card, network, pixels)
        work: dict[str, Work] = {"tuned": tuned, "peak": _peak_work(hardware)}
        on_cpu = hardware.device.type == "cpu"
        if on_cpu:
            exact = TorchNetwork(
                model, Hardware.choose("cpu", "float32"), card.framing.window, card.thresholds.score
            )
            int8 = quantise(to_onnx(exact, card), card, [dataset.photos[0].path])
            work["int8"] = partial(_to_masks, card, OnnxNetwork(int8, "int8"), pixels)
        with in_own_process(_plain_work, cfg, weights, card, pixels, hardware.device) as plain:
            seconds = time_in_turn({"plain": plain, **work}, 5 if on_cpu else 31, 2)
            counts = tuned(), plain()
    detail = (
        f"{seconds['tuned'] * 1e3:.0f} ms ({describe(hardware)}); plain {seconds['plain'] * 1e3:.0f} ms; "
        f"untrained, {counts[0]} and {counts[1]} detections"
    )
    name = f"YOLACT++ R101 at {card.framing.window}², photo to masks, over plain"
    found = [Measurement(name, seconds["plain"] / seconds["tuned"], "×", detail)]
    with FlopCounterMode(display=False) as counter, torch.no_grad():
        model.run(torch.zeros(1, 3, card.framing.window, card.framing.window))
    flops, peak = counter.get_total_flops(), PEAK_FLOPS / seconds["peak"]
    detail = f"{flops / 1e9:.0f} GFLOP at {peak / 1e9:.0f} GFLOP/s"
    found.append(
        Measurement("its time, over its FLOPs at the peak", seconds["tuned"] * peak / flops, "×", detail)
    )
    if on_cpu:
        detail = f"{seconds['int8'] * 1e3:.0f} ms"
        found.append(
            Measurement("exported in int8, over plain", seconds["plain"] / seconds["int8"], "×", detail)
        )
    return found


def _peak_work(hardware: Hardware) -> Work:
    """A direct convolution large enough to run at the hardware's limit."""
    conv = nn.Conv2d(PEAK_WIDTH, PEAK_WIDTH, 3, padding=1).requires_grad_(False).to(hardware.dtype)
    conv.to(hardware.device, memory_format=torch.channels_last)  # type: ignore[call-overload]
    features = torch.randn(PEAK_BATCH, PEAK_SIDE, PEAK_SIDE, PEAK_WIDTH).to(conv.weight).permute(0, 3, 1, 2)

    def convolve() -> None:
        conv(features)
        wait_for(hardware)

    return convolve


def _agreement(folder: Path, hardware: Hardware) -> list[Measurement]:
    run = RunFolder(folder)
    card, model = run.load_model()
    try:
        if not isinstance(model, WindowModel):
            raise InputError("Mask R-CNN has no plain path of ours.")
        photos = val_photos(run)
    except InputError as error:
        print(f"Passing over the Dice between the two paths: {error}", file=sys.stderr)
        return []
    tuned = TorchNetwork(model, hardware, card.framing.window, card.thresholds.score)
    networks = _plain_network(model, hardware.device), tuned
    found = lesion_agreement(card, *scan_with_each(card, networks, photos))
    detail = f"{card.name} on {len(photos)} val photos ({describe(hardware)})"
    return [
        Measurement(f"lesions in {name}, default path against plain", dice, "Dice", detail)
        for name, dice in found.items()
    ]


def _to_masks(card: ModelCard, network: Network, pixels: np.ndarray) -> int:
    """Returns the number of detections. Their copy to the host waits for a GPU."""
    findings = card.framing.scan(pixels, SIZE, network)
    segment(findings, SIZE, card.class_names, card.thresholds)
    return len(findings.detections or [])


def _plain_work(
    cfg: CfgNode, weights: Path, card: ModelCard, pixels: np.ndarray, device: torch.device
) -> Work:
    model = build_model(cfg, pretrained=False)
    model.load_state_dict(torch.load(weights, weights_only=True))
    return partial(_to_masks, card, _plain_network(model, device), pixels)


def _plain_network(model: Any, device: torch.device) -> Network:
    """The plain network has float32, the default layout and torchvision's DCN."""
    model = deepcopy(model).to(device).eval()
    for module in model.modules():
        if isinstance(module, DeformConv):
            module.use_torchvision = True
    return partial(find_in_windows, model.infer)


@torch.no_grad()
def _stand_in(cfg: CfgNode, card: ModelCard, pixels: np.ndarray) -> Any:
    """Returns random weights that cost what trained ones do: live branches, moving taps and CANDIDATES."""
    torch.manual_seed(0)
    model: Any = build_model(cfg, pretrained=False)
    for module in model.modules():
        if isinstance(module, nn.BatchNorm2d):
            module.momentum = 1
            module.weight.clamp_(min=0.1)
        elif isinstance(module, DeformConv):
            module.conv_offset_mask.weight.normal_(std=module.conv_offset_mask.weight[0].numel() ** -0.5)
        elif isinstance(module, nn.Conv2d) and module.bias is not None:
            module.bias.normal_(std=0.01)  # The export merges equal biases, and int8 then skips their layers.
    window = torch.tensor(resize(pixels, (card.framing.window,) * 2)).permute(2, 0, 1)[None]
    logits = model.train().run(window).class_logits[0]
    odds = (logits[:, 1:].amax(1) - logits[:, 0]).topk(CANDIDATES).values[-1]
    model.head.class_layer.bias.view(PER_CELL, -1)[:, 0] += odds
    return model.eval()
