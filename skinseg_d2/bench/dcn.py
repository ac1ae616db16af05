"""Our deformable convolution is timed against torchvision's, on a layer of YOLACT++'s C4."""

from collections.abc import Callable
from functools import partial

import torch
import torchvision
from torch import Tensor

from ..layers import deform_conv2d
from ..utils.timing import time_in_turn
from .measure import Measurement


def measure(channels: int = 256, side: int = 35) -> list[Measurement]:
    return [*_compare("DCN", channels, side, 1), *_compare("depthwise DCN", channels, side, channels)]


def _compare(name: str, channels: int, side: int, groups: int) -> list[Measurement]:
    random = partial(torch.randn, generator=torch.Generator().manual_seed(0))
    x, offset, logits = (random(1, width, side, side) for width in (channels, 18, 9))
    tensors = x, offset, logits.sigmoid(), random(channels, channels // groups, 3, 3)
    # Each gets the layout that it has inside its network.
    plain = [tensor.clone().requires_grad_() for tensor in tensors]
    ours = [tensor.clone(memory_format=torch.channels_last).requires_grad_() for tensor in tensors]

    def run_plain() -> Tensor:
        x, offset, mask, weight = plain
        return torchvision.ops.deform_conv2d(x, offset, weight, padding=(1, 1), mask=mask)

    def run_ours() -> Tensor:
        x, offset, mask, weight = ours
        return deform_conv2d(x, offset, mask, weight, padding=1)

    def with_backward(forward: Callable[[], Tensor], inputs: list[Tensor]) -> Callable[[], object]:
        return lambda: torch.autograd.grad(forward().square().sum(), inputs)

    with torch.no_grad():
        forward = time_in_turn({"plain": run_plain, "ours": run_ours}, repeats=21, warmups=3)
    both = time_in_turn(
        {"plain": with_backward(run_plain, plain), "ours": with_backward(run_ours, ours)}, warmups=2
    )
    return [
        Measurement(
            f"{name} {channels}×{side}×{side}, {work}",
            seconds["plain"] / seconds["ours"],
            "×",
            f"{seconds['ours'] * 1e3:.1f} ms; torchvision {seconds['plain'] * 1e3:.1f} ms",
        )
        for work, seconds in (("forward", forward), ("with backward", both))
    ]
