"""Modulated deformable convolution (DCNv2) needs no compiled code: it samples every tap, then convolves.

Shapes: N images, C channels, H×W input, h×w output, K taps of the kernel.
"""

from functools import reduce
from typing import Self, cast

import torch
import torchvision
from torch import Tensor, nn
from torch.nn import functional as F

Pair = tuple[int, int]


def deform_conv2d(
    x: Tensor,
    offset: Tensor,
    mask: Tensor,
    weight: Tensor,
    bias: Tensor | None = None,
    stride: int | Pair = 1,
    padding: int | Pair = 0,
    dilation: int | Pair = 1,
) -> Tensor:
    """This equals `torchvision.ops.deform_conv2d` with one offset group, and returns channels-last.

    `x` is (N, C, H, W); `offset` is (N, 2K, h, w), a (dy, dx) in pixels for each tap; `mask` is
    (N, K, h, w); `weight` is (out, C / groups, kernel height, kernel width).
    """
    # bf16 cannot tell pixel 256 from 257, let alone hold a fraction.
    exact = torch.promote_types(offset.dtype, torch.float32)
    offset, mask = offset.permute(0, 2, 3, 1).to(exact), mask.permute(0, 2, 3, 1).to(exact)
    kernel = int(weight.shape[2]), int(weight.shape[3])
    rows, columns = _tap_positions(offset, kernel, _pair(stride), _pair(padding), _pair(dilation))
    return _convolve_taps(_sample(x, rows, columns, mask), weight, bias)


def _pair(value: int | Pair) -> Pair:
    return (value, value) if isinstance(value, int) else value


def _tap_positions(
    offset: Tensor, kernel: Pair, stride: Pair, padding: Pair, dilation: Pair
) -> tuple[Tensor, Tensor]:
    """Returns the row and the column in the input that each tap reads, both (N, h, w, K)."""
    taps = torch.arange(kernel[0] * kernel[1], device=offset.device)

    def regular(axis: int, place_in_kernel: Tensor) -> Tensor:
        cells = torch.arange(offset.shape[1 + axis], device=offset.device) * stride[axis] - padding[axis]
        return (cells[:, None] + place_in_kernel * dilation[axis]).to(offset.dtype)

    dy, dx = offset.reshape(*offset.shape[:3], -1, 2).unbind(-1)
    return dy + regular(0, taps // kernel[1])[:, None], dx + regular(1, taps % kernel[1])


def _sample(x: Tensor, rows: Tensor, columns: Tensor, mask: Tensor) -> Tensor:
    """Returns (N, h, w, K, C). Channels-last pixels are a table's rows, and a sample is a weighted sum of
    four.
    """
    count, channels, height, width = x.shape
    # A frame of zeros, into which all that lies outside is clamped, saves testing each corner.
    table = F.pad(x.permute(0, 2, 3, 1), (0, 0, 1, 2, 1, 2)).reshape(-1, channels)
    rows, columns = rows.clamp(-1, height), columns.clamp(-1, width)
    # A diverged model should end in a NaN loss, not in an index error.
    top, left = rows.detach().floor().nan_to_num(), columns.detach().floor().nan_to_num()

    pitch = width + 3
    origins = torch.arange(count, device=x.device).view(-1, 1, 1, 1) * ((height + 3) * pitch) + (pitch + 1)
    first = top.long() * pitch + left.long() + origins
    corners = [first, first + 1, first + pitch, first + (pitch + 1)]

    lower, across = mask * (rows - top), columns - left
    upper = mask - lower
    upper_right, lower_right = upper * across, lower * across
    shares = [upper - upper_right, upper_right, lower - lower_right, lower_right]
    return _sum_rows(table, corners, shares).to(x.dtype)


def _sum_rows(table: Tensor, indices: list[Tensor], shares: list[Tensor]) -> Tensor:
    if torch.onnx.is_in_onnx_export():
        # A bag would become a Loop, and ONNX Runtime gathers rows faster than it runs GridSample.
        terms = (
            F.embedding(index, table) * share[..., None] for index, share in zip(indices, shares, strict=True)
        )
        return reduce(torch.add, terms)
    if table.device.type != "cpu":  # CUDA has no bf16 gradient for a bag's weights.
        table = table.to(shares[0].dtype)
    bags, weights = (torch.stack(parts, dim=-1).flatten(end_dim=-2) for parts in (indices, shares))
    if weights.requires_grad:  # PyTorch 2.5 fails if only the weights need a gradient.
        table.requires_grad_()
    sums = F.embedding_bag(bags, table, mode="sum", per_sample_weights=weights.to(table.dtype))
    return sums.view(*indices[0].shape, table.shape[1])


def _convolve_taps(samples: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
    taps, channels = map(int, samples.shape[3:])
    groups = channels // int(weight.shape[1])
    if groups == 1:
        matrix = weight.permute(0, 2, 3, 1).reshape(len(weight), -1)
        return F.linear(samples.flatten(3), matrix, bias).permute(0, 3, 1, 2)
    # With each cell's taps side by side in a row, what is left is an ordinary 1×K convolution.
    side_by_side = samples.flatten(2, 3).permute(0, 3, 1, 2)
    convolved = F.conv2d(side_by_side, weight.flatten(2)[:, :, None], bias, (1, taps), groups=groups)
    return convolved.contiguous(memory_format=torch.channels_last)


class DeformConv(nn.Module):
    """This convolution predicts where its taps read, and has the parameter names of official YOLACT++.

    It is no `nn.Conv2d`, so that code which folds or replaces convolutions does not take it for one.
    """

    use_torchvision = False

    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        kernel_size: int | Pair = 3,
        stride: int | Pair = 1,
        padding: int | Pair = 0,
        dilation: int | Pair = 1,
        groups: int = 1,
        bias: bool = True,
    ) -> None:
        super().__init__()
        self.in_channels, self.out_channels, self.groups = in_channels, out_channels, groups
        self.kernel_size, self.stride = _pair(kernel_size), _pair(stride)
        self.padding, self.dilation = _pair(padding), _pair(dilation)
        self.taps = self.kernel_size[0] * self.kernel_size[1]

        self.weight = nn.Parameter(torch.empty(out_channels, in_channels // groups, *self.kernel_size))
        nn.init.kaiming_uniform_(self.weight, nonlinearity="relu")
        self.bias = nn.Parameter(torch.zeros(out_channels)) if bias else None
        self.conv_offset_mask = nn.Conv2d(in_channels, 3 * self.taps, kernel_size, stride, padding, dilation)
        for parameter in self.conv_offset_mask.parameters():
            nn.init.zeros_(parameter)

    @classmethod
    def replacing(cls, conv: nn.Conv2d, bias: bool) -> Self:
        """Returns a layer that starts out computing what `conv` does. It has a bias if asked, or if `conv`
        has.
        """
        if isinstance(conv.padding, str) or conv.padding_mode != "zeros":
            raise ValueError(
                f"Only a convolution with a stated padding of zeros can be deformed, not {conv}."
            )
        geometry = cast(
            tuple[Pair, Pair, Pair, Pair], (conv.kernel_size, conv.stride, conv.padding, conv.dilation)
        )
        layer = cls(
            conv.in_channels, conv.out_channels, *geometry, conv.groups, bias or conv.bias is not None
        )
        layer.to(conv.weight).requires_grad_(conv.weight.requires_grad)
        with torch.no_grad():
            layer.weight.copy_(2 * conv.weight)  # Every tap starts modulated by sigmoid(0) = ½.
            if layer.bias is not None and conv.bias is not None:
                layer.bias.copy_(conv.bias)
        return layer

    def forward(self, x: Tensor) -> Tensor:
        offset, logits = self.conv_offset_mask(x).split([2 * self.taps, self.taps], dim=1)
        rest = self.weight, self.bias, self.stride, self.padding, self.dilation
        if self.use_torchvision:
            return torchvision.ops.deform_conv2d(x, offset, *rest, mask=logits.sigmoid())
        return deform_conv2d(x, offset, logits.sigmoid(), *rest)

    def extra_repr(self) -> str:
        return f"{self.in_channels}, {self.out_channels}, groups={self.groups}"
