"""Winograd's F(4×4, 3×3) needs a quarter of the direct multiplications, forward and backward, on a CPU.

N: images, C: input channels, K: output channels, T: tiles in all images, P: the SPAN² points of a tile.
"""

from typing import Any

import torch
from detectron2.layers import Conv2d
from torch import Tensor, nn
from torch.nn import functional as F

TILE = 4  # The side of a tile of output,
SPAN = TILE + 2  # and of the input that it reads.
# Below these, the transforms cost more than is saved.
MIN_CHANNELS = MIN_TILES = 64


def _evaluation(terms: int) -> Tensor:
    """This matrix (SPAN, terms) evaluates a polynomial at five points and at infinity."""
    points = torch.tensor([0, 1, -1, 2, -2], dtype=torch.float64)
    return torch.cat([torch.vander(points, terms, increasing=True), torch.eye(terms)[-1:]])


FROM_TAPS = torch.kron(_evaluation(3), _evaluation(3)).float()
FROM_INPUTS = _evaluation(SPAN).inverse().T.float()
FROM_OUTPUTS = _evaluation(TILE).float()


def _on_both_axes(matrix: Tensor, tiles: Tensor) -> Tensor:
    """Applies `matrix` (k, side) to the two leading axes of `tiles`, giving (k, k, the rest flattened)."""
    rows, side = matrix.shape
    return matrix @ (matrix @ tiles.reshape(side, -1)).view(rows, side, -1)


def _points(maps: Tensor, matrix: Tensor) -> Tensor:
    """Maps (N, C, h, w) become (P, T, C), from tiles as wide as `matrix`."""
    _, channels, height, width = maps.shape
    side = matrix.shape[1]
    rim = (side - TILE) // 2
    padded = F.pad(maps.permute(0, 2, 3, 1), (0, 0, rim, rim + -width % TILE, rim, rim + -height % TILE))
    tiles = padded.unfold(1, side, TILE).unfold(2, side, TILE).permute(4, 5, 0, 1, 2, 3)
    return _on_both_axes(matrix, tiles).view(SPAN * SPAN, -1, channels)


def _maps(points: Tensor, like: Tensor) -> Tensor:
    """Points (P, T, K) become channels-last maps with the count and size of `like`."""
    count, _, height, width = like.shape
    down, across = -(-height // TILE), -(-width // TILE)
    tiles = _on_both_axes(FROM_OUTPUTS.T, points).view(TILE, TILE, count, down, across, -1)
    pixels = tiles.permute(2, 3, 0, 4, 1, 5).reshape(count, down * TILE, across * TILE, -1)
    # Not a view, so that an activation may change it in place.
    return pixels[:, :height, :width].contiguous().permute(0, 3, 1, 2).detach()


def _kernels(weight: Tensor) -> Tensor:
    """Weights (K, C, 3, 3) become (P, K, C)."""
    return (FROM_TAPS @ weight.permute(2, 3, 0, 1).reshape(9, -1)).view(-1, *weight.shape[:2])


class _Convolution(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, x: Tensor, weight: Tensor, bias: Tensor | None, kernels: Tensor) -> Tensor:
        inputs = _points(x, FROM_INPUTS)
        context.save_for_backward(inputs, weight)
        products = inputs @ kernels.mT
        if bias is not None:
            products[SPAN + 1] += bias  # The point (1, 1) reaches every pixel with weight 1.
        return _maps(products, x)

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor | None, ...]:  # type: ignore[override]
        inputs, weight = context.saved_tensors
        by_x = by_weight = by_bias = None
        if context.needs_input_grad[0]:
            by_x = _maps(_points(gradient, FROM_INPUTS) @ _kernels(weight.flip(2, 3)), gradient)
        if context.needs_input_grad[1]:
            by_kernels = _points(gradient, FROM_OUTPUTS).mT @ inputs
            by_weight = (
                (FROM_TAPS.T @ by_kernels.flatten(1)).view(3, 3, *weight.shape[:2]).permute(2, 3, 0, 1)
            )
        if context.needs_input_grad[2]:
            by_bias = gradient.sum((0, 2, 3))
        return by_x, by_weight, by_bias, None


class WinogradConv(Conv2d):
    """Small inputs, other devices and precisions, and tracing are left to the direct convolution."""

    kernels: Tensor | None = None

    def freeze(self) -> None:
        """Transforms the weights once, after their last change."""
        self.kernels = _kernels(self.weight.detach())

    def forward(self, x: Tensor) -> Tensor:
        if not self._suits(x):
            return super().forward(x)
        kernels = _kernels(self.weight.detach()) if self.kernels is None else self.kernels
        x = _Convolution.apply(x, self.weight, self.bias, kernels)
        x = x if self.norm is None else self.norm(x)
        return x if self.activation is None else self.activation(x)

    def _suits(self, x: Tensor) -> bool:
        return (
            not (torch.is_autocast_enabled("cpu") or torch.jit.is_tracing())
            and (x.device.type, x.dtype) == ("cpu", torch.float32)
            and x.numel() >= TILE**2 * self.in_channels * max(MIN_TILES, self.in_channels // 4)
        )


def use_winograd(model: nn.Module) -> None:
    """Each plain, wide 3×3 in `model` that keeps its input's size becomes a `WinogradConv`."""
    for conv in model.modules():
        if (
            type(conv) in (nn.Conv2d, Conv2d)
            and (conv.kernel_size, conv.stride, conv.padding) == ((3, 3), (1, 1), (1, 1))
            and (conv.dilation, conv.groups, conv.padding_mode) == ((1, 1), 1, "zeros")
            and min(conv.weight.shape[:2]) >= MIN_CHANNELS  # type: ignore[index]
        ):
            if not isinstance(conv, Conv2d):
                conv.norm = conv.activation = None  # type: ignore[assignment]
            # In place, since Detectron2's heads also keep their layers in plain lists.
            conv.__class__ = WinogradConv
