"""Any timm encoder can be a Detectron2 backbone."""

import math
from collections import Counter
from collections.abc import Sequence
from functools import cache
from typing import Any

import timm
import torch
from detectron2.config import CfgNode, configurable
from detectron2.layers import ShapeSpec
from detectron2.modeling import BACKBONE_REGISTRY, FPN, Backbone
from detectron2.modeling.backbone.fpn import LastLevelMaxPool
from torch import Tensor, nn

from ..layers.convnext import RowBlock
from ..layers.deform_conv import DeformConv
from ..utils.errors import InputError, did_you_mean
from .blocks import bilinear
from .tracing import Call, trace_calls

DEFORMABLE_FROM_STRIDE = 8
PROBE_SIDE = 64
KEY = "MODEL.TIMM"


def stage_name(stride: int) -> str:
    return f"c{stride.bit_length() - 1}"


class TimmEncoder(Backbone):
    """Returns the stage of stride 2^k as `ck`."""

    @configurable
    def __init__(
        self,
        *,
        name: str,
        strides: Sequence[int],
        pretrained: bool,
        file: str = "",
        dcn_interval: int = 0,
        frozen_stride: int = 0,
    ) -> None:
        super().__init__()
        self.body = _create_encoder(name, strides, pretrained, file)
        self._out_features = [stage_name(stride) for stride in strides]
        self._out_feature_strides = dict(zip(self._out_features, strides, strict=True))
        self._out_feature_channels = dict(
            zip(self._out_features, self.body.feature_info.channels(), strict=True)
        )
        for path, module in list(self.body.named_modules()):
            if RowBlock.fits(module):
                self.body.set_submodule(path, RowBlock(module))
        if dcn_interval:
            self._make_deformable(dcn_interval)
        if frozen_stride:
            self._freeze(frozen_stride)

    @classmethod
    def from_config(cls, cfg: CfgNode) -> dict[str, Any]:
        encoder = cfg.MODEL.TIMM
        return {
            "name": encoder.NAME,
            "strides": encoder.STRIDES,
            "pretrained": encoder.PRETRAINED,
            "file": encoder.FILE,
            "dcn_interval": encoder.DCN_INTERVAL,
            "frozen_stride": encoder.FROZEN_STRIDE,
        }

    def forward(self, images: Tensor) -> dict[str, Tensor]:
        return dict(zip(self._out_features, self.body(images), strict=True))

    def _strides(self, kind: Any) -> list[tuple[Call, int]]:
        """Returns each call of a layer of that `kind`, with the stride of its output."""
        calls = trace_calls(self.body, lambda: self.body(torch.zeros(1, 3, PROBE_SIDE, PROBE_SIDE)), kind)
        return [(call, PROBE_SIDE // call.output.shape[-1]) for call in calls]

    def _freeze(self, up_to: int) -> None:
        parts = tuple({type(part) for part in self.body.children()})
        for call, stride in self._strides(parts):
            if stride <= up_to and call.module in self.body.children():
                call.module.requires_grad_(False)

    def _make_deformable(self, interval: int) -> None:
        seen: Counter[int] = Counter()
        for call, stride in self._strides(nn.Conv2d):
            if call.module.kernel_size == (3, 3):
                if stride >= DEFORMABLE_FROM_STRIDE and seen[stride] % interval == 0:
                    self.body.set_submodule(call.name, DeformConv.replacing(call.module, bias=True))
                seen[stride] += 1
        if not any(isinstance(module, DeformConv) for module in self.body.modules()):
            raise InputError("MODEL.TIMM.DCN_INTERVAL: this encoder has no 3×3 convolution to deform. Set 0.")


class VitEncoder(Backbone):
    """A plain ViT has one resolution, so evenly spaced blocks are resampled to the strides."""

    def __init__(self, body: Any, strides: Sequence[int], side: int) -> None:
        super().__init__()
        self.body, self.side = body, side
        self._out_features = [stage_name(stride) for stride in strides]
        self._out_feature_strides = dict(zip(self._out_features, strides, strict=True))
        self._out_feature_channels = dict.fromkeys(self._out_features, body.num_features)

    def forward(self, images: Tensor) -> dict[str, Tensor]:
        blocks = spaced_blocks(self.body, bilinear(images, (self.side, self.side)), len(self._out_features))
        return {
            name: bilinear(block, [-(-side // stride) for side in images.shape[-2:]])
            for (name, stride), block in zip(self._out_feature_strides.items(), blocks, strict=True)
        }


def spaced_blocks(vit: Any, images: Tensor, count: int) -> list[Tensor]:
    """The outputs (N, width, h, w) of `count` evenly spaced blocks end with the last block's."""
    chosen = [math.ceil(len(vit.blocks) * place / count) - 1 for place in range(1, count + 1)]
    distinct = sorted(set(chosen))
    outputs = vit.forward_intermediates(images, indices=distinct, norm=True, intermediates_only=True)
    return [outputs[distinct.index(index)] for index in chosen]


def create_timm(key: str, name: str, pretrained: bool, file: str, **options: Any) -> Any:
    """`key` is the config's section for this model, which messages name."""
    if not timm.is_model(name):
        raise InputError(f"{key}.NAME: timm has no {name}.{did_you_mean(name, timm.list_models())}")
    overlay = {"file": file} if file else None
    try:
        return timm.create_model(name, pretrained=pretrained, pretrained_cfg_overlay=overlay, **options)
    except (OSError, RuntimeError) as error:
        raise InputError(
            f"Could not load the encoder {name} ({type(error).__name__}). Offline, copy model.safetensors "
            f"from huggingface.co/timm/{name} and give its path as {key}.FILE."
        ) from error


@cache
def _stage_strides(name: str) -> list[int]:
    with torch.device("meta"):
        return create_timm(KEY, name, False, "", features_only=True).feature_info.reduction()


def _create_encoder(name: str, strides: Sequence[int], pretrained: bool, file: str) -> Any:
    available = _stage_strides(name)
    if not set(strides) <= set(available):
        raise InputError(f"{KEY}.STRIDES: {name} has stages of stride {available}, not {list(strides)}.")
    indices = [available.index(stride) for stride in strides]
    return create_timm(KEY, name, pretrained, file, features_only=True, out_indices=indices)


@BACKBONE_REGISTRY.register()
def build_timm_encoder(cfg: CfgNode, input_shape: ShapeSpec) -> Backbone:
    encoder = cfg.MODEL.TIMM
    patch, *others = set(_stage_strides(encoder.NAME))
    if others:
        return TimmEncoder(cfg)
    if encoder.DCN_INTERVAL or encoder.FROZEN_STRIDE:
        raise InputError(f"{encoder.NAME} has no stages. Set {KEY}.DCN_INTERVAL and FROZEN_STRIDE to 0.")
    side = round(cfg.INPUT.SIZE / patch) * patch
    body = create_timm(KEY, encoder.NAME, encoder.PRETRAINED, encoder.FILE, num_classes=0, img_size=side)
    return VitEncoder(body, encoder.STRIDES, side)


@BACKBONE_REGISTRY.register()
def build_timm_fpn_backbone(cfg: CfgNode, input_shape: ShapeSpec) -> Backbone:
    """Builds Detectron2's own FPN, for its Mask R-CNN."""
    fpn = cfg.MODEL.FPN
    return FPN(
        build_timm_encoder(cfg, input_shape),
        fpn.IN_FEATURES,
        fpn.OUT_CHANNELS,
        fpn.NORM,
        LastLevelMaxPool(),
        fpn.FUSE_TYPE,
    )
