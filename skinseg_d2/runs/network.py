"""A frozen, tuned copy of a model turns windows into findings."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from copy import deepcopy
from itertools import pairwise
from typing import Any

import numpy as np
import torch
from detectron2.modeling import GeneralizedRCNN
from timm.layers import BatchNormAct2d
from torch import Tensor, nn
from torch.nn.utils.fusion import fuse_conv_bn_weights

from ..layers.convnext import RowBlock
from ..layers.deform_conv import DeformConv
from ..layers.winograd import WinogradConv
from ..modeling import YolactPlusPlus
from ..modeling.blocks import to_uint8
from ..modeling.contract import instance_arrays
from ..modeling.parts import encoder_of
from ..modeling.tracing import trace_calls
from ..modeling.window_model import find_in_windows
from ..photo.classes import count_lesion_classes
from ..structures.findings import Findings
from .hardware import Hardware
from .strangeness import STAGES, Statistics, strangeness, weighted_patches


class TorchNetwork:
    def __init__(
        self,
        model: nn.Module,
        hardware: Hardware,
        window: int,
        min_score: float | None = None,
        statistics: Statistics | None = None,
    ) -> None:
        """With `min_score`, weaker detections are dropped early and none is rescored: only AP needs those.

        With the `statistics` of the training photos, each window also gets its strangeness.
        """
        self.hardware = hardware
        self.statistics = {name: value.to(hardware.device) for name, value in (statistics or {}).items()}
        self.model: Any = deepcopy(model).eval().requires_grad_(False)
        self._seen = seen = threading.local()  # Several threads may be looking at once.
        encoder_of(self.model).register_forward_hook(
            lambda _, __, stages: setattr(seen, "stages", list(stages.values())[-STAGES:])
        )
        if min_score is not None:
            _keep_only_above(self.model, min_score)
        hardware.place(self.model)
        _fold_batch_norms(self, torch.zeros(1, 3, window, window, dtype=torch.uint8))
        on_x86 = hardware.device.type == "cpu" and torch.backends.cpu.get_cpu_capability().startswith("AVX")
        for module in self.model.modules():
            if isinstance(module, RowBlock):
                module.freeze(pack=on_x86 and hardware.dtype == torch.float32)
            elif hardware.dtype != torch.float32 and isinstance(module, nn.Conv2d | nn.Linear | DeformConv):
                module.to(hardware.dtype)  # once, where autocast would do it on every call
            elif hardware.device.type == "cpu" and isinstance(module, WinogradConv):
                module.freeze()

    def infer(self, windows: Tensor) -> list[dict[str, Tensor]]:
        outputs = self._infer(windows)
        for index, output in enumerate(outputs if self.statistics else ()):
            output["strangeness"] = strangeness(self.statistics, *self._patches(index, output))
        return outputs

    @torch.inference_mode()
    def patches(self, window: np.ndarray) -> tuple[Tensor, Tensor]:
        """Returns the `weighted_patches` of one RGB window (S, S, 3)."""
        with self.hardware.autocast():
            (output,) = self._infer(torch.tensor(window).permute(2, 0, 1)[None])
        patches, weights = self._patches(0, output)
        return patches.cpu(), weights.cpu()

    def _patches(self, index: int, output: dict[str, Tensor]) -> tuple[Tensor, Tensor]:
        lesion_classes = count_lesion_classes(getattr(self.model, "class_names", ()))
        stages = [stage[index] for stage in self._seen.stages]
        return weighted_patches(stages, output.get("probabilities"), lesion_classes)

    def _infer(self, windows: Tensor) -> list[dict[str, Tensor]]:
        if not isinstance(self.model, GeneralizedRCNN):
            return self.model.infer(windows)
        results = self.model.inference([{"image": window} for window in windows], do_postprocess=False)
        return [
            instance_arrays(found) | {"box_masks": to_uint8(found.pred_masks[:, 0].float())}
            for found in results
        ]

    def __call__(self, windows: np.ndarray) -> list[Findings]:
        with torch.inference_mode(), self.hardware.autocast():
            return find_in_windows(self.infer, windows)

    @contextmanager
    def sharing_cores(self, threads: int) -> Iterator[None]:
        """Divides the cores among `threads` callers, who would otherwise spin waiting for one another."""
        cores = torch.get_num_threads()
        torch.set_num_threads(max(cores // max(threads, 1), 1))
        try:
            yield
        finally:
            torch.set_num_threads(cores)


def _keep_only_above(model: nn.Module, min_score: float) -> None:
    if isinstance(model, YolactPlusPlus):
        model.detector.min_score, model.rescorer = min_score, None
    elif isinstance(model, GeneralizedRCNN):
        model.roi_heads.box_predictor.test_score_thresh = min_score


def _fold_batch_norms(network: TorchNetwork, example: Tensor) -> None:
    """Folds each batch norm into the convolution, its sibling, that ran just before and fed it."""
    calls = trace_calls(
        network.model, lambda: network._infer(example), nn.Conv2d | DeformConv | nn.BatchNorm2d
    )
    for (conv_name, conv, _, convolved), (name, norm, normalised, _) in pairwise(calls):
        if (
            not isinstance(conv, nn.BatchNorm2d)
            and isinstance(norm, nn.BatchNorm2d)
            and normalised is convolved
            and conv_name.rpartition(".")[0] == name.rpartition(".")[0]
        ):
            statistics: Any = norm.running_mean, norm.running_var, norm.eps, norm.weight, norm.bias
            conv.weight, conv.bias = fuse_conv_bn_weights(conv.weight, conv.bias, *statistics)
            network.model.set_submodule(name, norm.act if isinstance(norm, BatchNormAct2d) else nn.Identity())
