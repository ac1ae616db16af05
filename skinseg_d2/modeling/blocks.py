"""The model families share these small pieces."""

from collections.abc import Mapping, Sequence
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from ..structures.findings import CERTAIN


def conv_relu(
    inputs: int, outputs: int, batch_norm: bool = False, stride: int = 1, padding: int = 1
) -> nn.Sequential:
    conv = nn.Conv2d(inputs, outputs, 3, stride, padding, bias=not batch_norm)
    return nn.Sequential(
        conv, nn.BatchNorm2d(outputs) if batch_norm else nn.Identity(), nn.ReLU(inplace=True)
    )


def bilinear(maps: Tensor, size: Sequence[int], align_corners: bool = False) -> Tensor:
    # CUDA's autocast would do this, and so every sum after it, in float32.
    with torch.autocast(maps.device.type, enabled=False):
        return F.interpolate(maps, tuple(size), mode="bilinear", align_corners=align_corners)


def send(tensor: Tensor, device: torch.device) -> Tensor:
    """Copies without waiting for a GPU to finish what it has been given."""
    if tensor.is_cpu and device.type == "cuda":
        return tensor.pin_memory().to(device, non_blocking=True)
    return tensor.to(device)


def to_uint8(probabilities: Tensor) -> Tensor:
    return (probabilities * CERTAIN + 0.5).to(torch.uint8)


def stack(batch: Sequence[Mapping[str, Any]], key: str) -> Tensor:
    return torch.stack([item[key] for item in batch])
