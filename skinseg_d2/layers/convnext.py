"""ConvNeXt's block on rows of pixels. As 1×1 convolutions, its GELU strides through memory at half speed."""

import torch
import torch.nn.functional as F
from timm.layers import Mlp
from timm.models.convnext import ConvNeXtBlock
from torch import Tensor, nn


class RowBlock(nn.Module):
    """Computes what `block` does, with its parameters under their own names."""

    def __init__(self, block: ConvNeXtBlock) -> None:
        super().__init__()
        self.gamma, self.conv_dw, self.norm, self.mlp = block.gamma, block.conv_dw, block.norm, block.mlp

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
        rows = self.mlp.act(F.linear(rows, _matrix(widen.weight), widen.bias))
        weight, bias = self._scaled_output()
        return features + F.linear(rows, weight, bias).permute(0, 3, 1, 2)

    @torch.no_grad()
    def fold_scale(self) -> None:
        """For a model that trains no more."""
        self.mlp.fc2.weight.data, self.mlp.fc2.bias.data = self._scaled_output()
        self.gamma = None

    def _scaled_output(self) -> tuple[Tensor, Tensor]:
        """The layer scale goes on the weights, which are fewer than the pixels."""
        weight, bias = _matrix(self.mlp.fc2.weight), self.mlp.fc2.bias
        return (weight, bias) if self.gamma is None else (weight * self.gamma[:, None], bias * self.gamma)


def _matrix(weight: Tensor) -> Tensor:
    """Not `flatten`, which the ONNX exporter would leave in the graph."""
    return weight.reshape(len(weight), -1)
