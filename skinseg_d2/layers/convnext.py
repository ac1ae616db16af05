"""ConvNeXt's block works on rows of pixels here. As 1×1 convolutions, its GELU runs at half speed."""

from typing import Any

import torch
import torch.nn.functional as F
from timm.layers import Mlp
from timm.layers.activations import GELU
from timm.models.convnext import ConvNeXtBlock
from torch import Tensor, nn

TYPICAL_ROWS = 400


class RowBlock(nn.Module):
    """Computes what `block` does, with its parameters under their own names."""

    def __init__(self, block: Any) -> None:
        super().__init__()
        self.gamma, self.conv_dw, self.norm, self.mlp = block.gamma, block.conv_dw, block.norm, block.mlp
        self.packed: list[Tensor] = []

    @staticmethod
    def fits(module: nn.Module) -> bool:
        return (
            isinstance(module, ConvNeXtBlock)
            and isinstance(module.mlp, Mlp)
            and isinstance(module.norm, nn.LayerNorm)
            and isinstance(module.shortcut, nn.Identity)
        )

    def forward(self, features: Tensor) -> Tensor:
        norm, widen = self.norm, self.mlp.fc1
        rows = self.conv_dw(features).permute(0, 2, 3, 1)
        rows = F.layer_norm(rows, norm.normalized_shape, norm.weight, norm.bias, norm.eps)
        weight, bias = self._scaled_output()
        if self.packed and not torch.jit.is_tracing():  # Private operators, worth 4–16 % of a prediction.
            fused = torch.ops.mkldnn._linear_pointwise
            rows = fused(rows, self.packed[0], widen.bias, "gelu", [], "none")
            return fused.binary(rows, features.permute(0, 2, 3, 1), self.packed[1], bias, "add").permute(
                0, 3, 1, 2
            )
        rows = self.mlp.act(F.linear(rows, _matrix(widen.weight), widen.bias))
        return features + F.linear(rows, weight, bias).permute(0, 3, 1, 2)

    @torch.no_grad()
    def freeze(self, pack: bool) -> None:
        """Readies a block that trains no more. `pack` lays the weights out for oneDNN, in float32
        on a CPU.
        """
        self.mlp.fc2.weight.data, self.mlp.fc2.bias.data = self._scaled_output()
        self.gamma = None
        if pack and isinstance(self.mlp.act, GELU | nn.GELU):
            weights = (_matrix(layer.weight).contiguous() for layer in (self.mlp.fc1, self.mlp.fc2))
            self.packed = [
                torch.ops.mkldnn._reorder_linear_weight(weight, TYPICAL_ROWS) for weight in weights
            ]

    def _scaled_output(self) -> tuple[Tensor, Tensor]:
        """The layer scale goes on the weights, which are fewer than the pixels."""
        weight, bias = _matrix(self.mlp.fc2.weight), self.mlp.fc2.bias
        return (weight, bias) if self.gamma is None else (weight * self.gamma[:, None], bias * self.gamma)


def _matrix(weight: Tensor) -> Tensor:
    """This avoids `flatten`, which the ONNX exporter would leave in the graph."""
    return weight.reshape(len(weight), -1)
