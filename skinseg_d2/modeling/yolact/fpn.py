"""YOLACT's feature pyramid, unlike Detectron2's, enlarges bilinearly and takes any input size."""

import torch.nn.functional as F
from detectron2.config import CfgNode
from detectron2.layers import ShapeSpec
from detectron2.modeling import BACKBONE_REGISTRY, Backbone
from torch import Tensor, nn

from ..backbone import build_timm_encoder
from ..blocks import bilinear, conv_relu

STAGES = ("c3", "c4", "c5")
LEVELS = ("p3", "p4", "p5", "p6", "p7")
FINE_STAGE = "c2"


class YolactFPN(Backbone):
    """Returns P3–P7, and the encoder's C2 as it is where the encoder gives one."""

    def __init__(self, bottom_up: Backbone, width: int, batch_norm: bool) -> None:
        super().__init__()
        self.bottom_up = bottom_up
        shapes = bottom_up.output_shape()
        self.laterals = nn.ModuleList(nn.Conv2d(shapes[stage].channels, width, 1) for stage in STAGES)
        self.outputs = nn.ModuleList(conv_relu(width, width, batch_norm) for _ in STAGES)
        self.extras = nn.ModuleList(nn.Conv2d(width, width, 3, 2, 1) for _ in LEVELS[len(STAGES) :])
        self._shapes = {level: ShapeSpec(channels=width, stride=8 << i) for i, level in enumerate(LEVELS)}
        if FINE_STAGE in shapes:
            self._shapes[FINE_STAGE] = shapes[FINE_STAGE]

    def output_shape(self) -> dict[str, ShapeSpec]:
        return self._shapes

    def forward(self, images: Tensor) -> dict[str, Tensor]:
        stages = self.bottom_up(images)
        merged = [lateral(stages[stage]) for lateral, stage in zip(self.laterals, STAGES, strict=True)]
        for level in (1, 0):
            merged[level] = merged[level] + bilinear(merged[level + 1], merged[level].shape[-2:])
        levels = [output(features) for output, features in zip(self.outputs, merged, strict=True)]
        for extra in self.extras:
            # oneDNN's bfloat16 weight gradient is garbage on a 1×1 map. Zeros around it change no output.
            is_single = self.training and levels[-1].shape[-1] == 1
            levels.append(extra(F.pad(levels[-1], (0, 1, 0, 1)) if is_single else levels[-1]))
        features = stages | dict(zip(LEVELS, levels, strict=True))
        return {name: features[name] for name in self._shapes}


@BACKBONE_REGISTRY.register()
def build_yolact_fpn_backbone(cfg: CfgNode, input_shape: ShapeSpec) -> Backbone:
    return YolactFPN(
        build_timm_encoder(cfg, input_shape), cfg.MODEL.YOLACT.WIDTH, cfg.MODEL.YOLACT.BATCH_NORM
    )
