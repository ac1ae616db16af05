"""Winograd's F(6×6, 3×3) needs a fifth of the direct multiplications, in float32 inference on a CPU."""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

TILE = 6  # The side of a tile of output,
SPAN = TILE + 2  # and of the input that it reads.
# Below these, the transforms and reading the larger weights cost more than is saved.
MIN_CHANNELS = 128
MIN_INPUT_VALUES = 128 * 32 * 32


def pays_off(conv: nn.Module) -> bool:
    """Returns whether `conv` is a plain, wide 3×3 that keeps its input's size."""
    return (
        type(conv) is nn.Conv2d
        and (conv.kernel_size, conv.stride, conv.padding, conv.dilation) == ((3, 3), (1, 1), (1, 1), (1, 1))
        and (conv.groups, conv.padding_mode) == (1, "zeros")
        and min(conv.in_channels, conv.out_channels) >= MIN_CHANNELS
    )


def _evaluation(terms: int) -> Tensor:
    """The matrix (SPAN, terms) takes a polynomial's coefficients to its values at seven points and
    infinity.
    """
    points = torch.tensor([0, 1, -1, 2, -2, 0.5, -0.5], dtype=torch.float64)
    return torch.cat([torch.vander(points, terms, increasing=True), torch.eye(terms)[-1:]])


def _on_both_axes(matrix: Tensor, tiles: Tensor) -> Tensor:
    """Applies `matrix` (k, SPAN) to the two leading axes of `tiles`, giving (k, k, the rest flattened)."""
    return matrix @ (matrix @ tiles.reshape(SPAN, -1)).view(len(matrix), SPAN, -1)


class WinogradConv(nn.Module):
    """This layer stands in for a `conv` that `pays_off`, with its present weights: load and fold them first.

    Small inputs, gradients, autocast, tracing and other devices are left to `conv` itself.
    """

    kernels: Tensor
    to_products: Tensor
    to_pixels: Tensor

    def __init__(self, conv: nn.Conv2d) -> None:
        super().__init__()
        self.conv = conv
        spread = torch.kron(_evaluation(3), _evaluation(3)).to(conv.weight)
        buffers = {
            "kernels": torch.tensordot(spread, conv.weight.detach().flatten(2).permute(2, 1, 0), dims=1),
            "to_products": _evaluation(SPAN).inverse().T,
            "to_pixels": _evaluation(TILE).T,
        }
        for name, buffer in buffers.items():
            self.register_buffer(name, buffer.to(conv.weight).contiguous(), persistent=False)

    def forward(self, x: Tensor) -> Tensor:
        if not self._suits(x):
            return self.conv(x)
        count, channels, height, width = x.shape
        down, across = -(-height // TILE), -(-width // TILE)
        padded = F.pad(
            x.permute(0, 2, 3, 1), (0, 0, 1, across * TILE + 1 - width, 1, down * TILE + 1 - height)
        )
        tiles = padded.unfold(1, SPAN, TILE).unfold(2, SPAN, TILE).permute(4, 5, 0, 1, 2, 3)
        products = _on_both_axes(self.to_products, tiles).view(SPAN * SPAN, -1, channels) @ self.kernels
        if self.conv.bias is not None:
            products[SPAN + 1] += self.conv.bias  # The point (1, 1) reaches every pixel with weight 1.
        tiles = _on_both_axes(self.to_pixels, products).view(TILE, TILE, count, down, across, -1)
        pixels = tiles.permute(2, 3, 0, 4, 1, 5).reshape(count, down * TILE, across * TILE, -1)
        return pixels[:, :height, :width].contiguous().permute(0, 3, 1, 2)

    def _suits(self, x: Tensor) -> bool:
        return (
            not (torch.is_grad_enabled() or torch.is_autocast_enabled("cpu") or torch.jit.is_tracing())
            and (x.device.type, x.dtype) == ("cpu", torch.float32)
            and x.numel() >= MIN_INPUT_VALUES
        )
