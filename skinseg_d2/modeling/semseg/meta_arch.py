"""The semantic meta-architecture joins a backbone to a head, each from its registry."""

from typing import Any

import torch
from detectron2.config import CfgNode, configurable
from detectron2.modeling import META_ARCH_REGISTRY, Backbone, build_backbone
from torch import Tensor, nn

from ..blocks import send, stack, to_uint8
from ..pixel_loss import class_shares, segmentation_loss
from ..window_model import WindowModel
from .unet import SEMANTIC_HEAD_REGISTRY

FLIPS = ((-1,), (-2,), (-2, -1))


@META_ARCH_REGISTRY.register()
class SkinSegmentor(WindowModel):
    @configurable
    def __init__(self, *, backbone: Backbone, head: nn.Module, test_flips: bool, **window: Any) -> None:
        super().__init__(**window)
        self.backbone = backbone
        self.decoder: Any = head
        self.flips = FLIPS if test_flips else ()

    @classmethod
    def from_config(cls, cfg: CfgNode) -> dict[str, Any]:
        window, backbone = super().from_config(cfg), build_backbone(cfg)
        head = SEMANTIC_HEAD_REGISTRY.get(cfg.MODEL.SEMANTIC.HEAD)
        return window | {
            "backbone": backbone,
            "head": head(cfg, backbone.output_shape(), len(window["class_names"])),
            "test_flips": cfg.MODEL.SEMANTIC.TEST_FLIPS,
        }

    @property
    def encoder(self) -> nn.Module:
        return self.backbone

    @property
    def class_layers(self) -> list[nn.Module]:
        return [self.decoder.class_layer]

    def forward(self, batched_inputs: list[dict[str, Any]]) -> Any:
        """The model takes dicts of `image` (RGB (3, H, W), 0–255), and optionally `height` and `width`.

        In training the images have one size, each has a label map `sem_seg` (H, W), and `loss_sem_seg` is
        returned. Otherwise each gives `sem_seg`, log-probabilities (C + 1, height, width) with background
        first, and the label map `labels`.
        """
        if not self.training:
            return list(map(self.predict, batched_inputs))
        logits = self.logits(stack(batched_inputs, "image"))
        shares = class_shares(send(stack(batched_inputs, "sem_seg"), self.device), logits)
        return {"loss_sem_seg": segmentation_loss(logits, shares)[0]}

    def logits(self, images: Tensor) -> Tensor:
        return self.decoder(self.backbone(self.normalise(images))).float().contiguous()

    def infer(self, windows: Tensor) -> list[dict[str, Tensor]]:
        views = torch.cat([windows, *(windows.flip(flip) for flip in self.flips)])
        total, *flipped = self.logits(views).softmax(1)[:, 1:].chunk(1 + len(self.flips))
        for probabilities, flip in zip(flipped, self.flips, strict=True):
            total = total + probabilities.flip(flip)
        return [{"probabilities": planes} for planes in to_uint8(total / (1 + len(self.flips))).unbind()]
