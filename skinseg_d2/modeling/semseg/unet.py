"""The paper's U-Net-BN has this encoder, and a decoder that fits any encoder."""

from collections.abc import Sequence
from itertools import pairwise
from typing import Any

import torch
import torch.nn.functional as F
from detectron2.config import CfgNode, configurable
from detectron2.layers import ShapeSpec
from detectron2.modeling import BACKBONE_REGISTRY, Backbone
from detectron2.utils.registry import Registry
from torch import Tensor, nn

from ...layers.dropout import FastDropout
from ..backbone import stage_name
from ..blocks import bilinear

DROPOUT = (0.05, 0.1, 0.2, 0.3, 0.5)
# A head is built as `Head(cfg, input_shape, classes)`, maps the backbone's features to logits
# (N, classes + 1, h, w), and keeps its last layer as `class_layer`.
SEMANTIC_HEAD_REGISTRY = Registry("SEMANTIC_HEAD")


def conv_block(inputs: int, outputs: int, convs: int = 2, dropout: float = 0.0) -> nn.Sequential:
    block = nn.Sequential()
    for index in range(convs):
        if index and dropout:
            block.append(FastDropout(dropout))
        conv = nn.Conv2d(outputs if index else inputs, outputs, 3, padding=1)
        block.extend([conv, nn.BatchNorm2d(outputs), nn.LeakyReLU(inplace=True)])
    return block


class UNetEncoder(Backbone):
    """Returns `c0` to `c4`, of strides 1 to 16."""

    def __init__(self, width: int) -> None:
        super().__init__()
        widths = [width << level for level in range(len(DROPOUT))]
        self.blocks = nn.ModuleList(
            conv_block(*shape, dropout=share)
            for shape, share in zip(pairwise([3, *widths]), DROPOUT, strict=True)
        )
        self._out_feature_strides = {stage_name(1 << level): 1 << level for level in range(len(widths))}
        self._out_features = list(self._out_feature_strides)
        self._out_feature_channels = dict(zip(self._out_features, widths, strict=True))

    def forward(self, images: Tensor) -> dict[str, Tensor]:
        stages: list[Tensor] = []
        for block in self.blocks:
            stages.append(block(F.max_pool2d(stages[-1], 2) if stages else images))
        return dict(zip(self._out_features, stages, strict=True))


@BACKBONE_REGISTRY.register()
def build_unet_encoder(cfg: CfgNode, input_shape: ShapeSpec) -> Backbone:
    return UNetEncoder(cfg.MODEL.SEMANTIC.UNET_WIDTH)


@SEMANTIC_HEAD_REGISTRY.register()
class UNetDecoder(nn.Module):
    """The decoder climbs to the finest stage, and gives logits (N, C + 1, h, w) at its size."""

    @configurable
    def __init__(
        self,
        *,
        stage_widths: Sequence[int],
        widths: Sequence[int],
        convs: int,
        align_corners: bool,
        classes: int,
    ) -> None:
        super().__init__()
        deepest, *skips = reversed(stage_widths)
        widths = widths or skips
        self.align_corners = align_corners
        self.reducers = nn.ModuleList(nn.Conv2d(a, b, 1) for a, b in pairwise([deepest, *widths]))
        self.blocks = nn.ModuleList(
            conv_block(skip + width, width, convs) for skip, width in zip(skips, widths, strict=True)
        )
        self.class_layer = nn.Conv2d(widths[-1], classes + 1, 3, padding=1)

    @classmethod
    def from_config(cls, cfg: CfgNode, input_shape: dict[str, ShapeSpec], classes: int) -> dict[str, Any]:
        return {
            "stage_widths": [shape.channels for shape in input_shape.values()],
            "widths": cfg.MODEL.SEMANTIC.DECODER_WIDTHS,
            "convs": cfg.MODEL.SEMANTIC.DECODER_CONVS,
            "align_corners": cfg.MODEL.SEMANTIC.ALIGN_CORNERS,
            "classes": classes,
        }

    def forward(self, stages: dict[str, Tensor]) -> Tensor:
        features, *skips = reversed(stages.values())
        for reducer, block, skip in zip(self.reducers, self.blocks, skips, strict=True):
            enlarged = bilinear(reducer(features), skip.shape[-2:], self.align_corners)
            features = block(torch.cat([skip, enlarged], 1))
        return self.class_layer(features)
