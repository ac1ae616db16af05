"""The semantic meta-architecture."""

from collections.abc import Sequence
from typing import Any

import torch
from detectron2.config import CfgNode, configurable
from detectron2.modeling import META_ARCH_REGISTRY, Backbone, build_backbone
from torch import Tensor

from ..blocks import send, to_uint8
from ..contract import to_detectron2
from ..pixel_loss import class_shares, segmentation_loss
from ..window_model import WindowModel
from .unet import UNetDecoder

FLIPS = ((-1,), (-2,), (-2, -1))


@META_ARCH_REGISTRY.register()
class SkinSegmentor(WindowModel):
    @configurable
    def __init__(
        self,
        *,
        backbone: Backbone,
        classes: int,
        decoder_widths: Sequence[int],
        decoder_convs: int,
        align_corners: bool,
        test_flips: bool,
        **window: Any,
    ) -> None:
        super().__init__(**window)
        self.backbone = backbone
        stage_widths = [shape.channels for shape in backbone.output_shape().values()]
        self.decoder = UNetDecoder(stage_widths, decoder_widths, decoder_convs, align_corners, classes)
        self.flips = FLIPS if test_flips else ()

    @classmethod
    def from_config(cls, cfg: CfgNode) -> dict[str, Any]:
        semantic = cfg.MODEL.SEMANTIC
        return super().from_config(cfg) | {
            "backbone": build_backbone(cfg),
            "decoder_widths": semantic.DECODER_WIDTHS,
            "decoder_convs": semantic.DECODER_CONVS,
            "align_corners": semantic.ALIGN_CORNERS,
            "test_flips": semantic.TEST_FLIPS,
        }

    def forward(self, batched_inputs: list[dict[str, Any]]) -> Any:
        """Takes dicts of `image` (RGB (3, H, W), 0–255) and optionally the output's `height` and `width`.

        In training the images have one size, each has a label map `sem_seg` (H, W), and `loss_sem_seg` is
        returned. Otherwise each gives `sem_seg`, log-probabilities (C + 1, height, width) with background
        first, from blended tiles where the photo spans several windows.
        """
        if not self.training:
            return [to_detectron2(*self.scan(item), self.device) for item in batched_inputs]
        logits = self.logits(self.stack(batched_inputs, "image"))
        shares = class_shares(self.stack(batched_inputs, "sem_seg"), logits)
        return {"loss_sem_seg": segmentation_loss(logits, shares)[0]}

    def stack(self, batched_inputs: list[dict[str, Any]], key: str) -> Tensor:
        return send(torch.stack([item[key] for item in batched_inputs]), self.device)

    def logits(self, images: Tensor) -> Tensor:
        """Float32 (N, C + 1, h, w) at the stride of the encoder's finest stage."""
        return self.decode(self.encode(images))

    def encode(self, images: Tensor) -> list[Tensor]:
        return list(self.backbone(self.normalise(images)).values())

    def decode(self, stages: list[Tensor]) -> Tensor:
        return self.decoder(stages).float().contiguous()

    def infer(self, windows: Tensor) -> list[dict[str, Tensor]]:
        views = torch.cat([windows, *(windows.flip(flip) for flip in self.flips)])
        total, *flipped = self.logits(views).softmax(1)[:, 1:].chunk(1 + len(self.flips))
        for probabilities, flip in zip(flipped, self.flips, strict=True):
            total = total + probabilities.flip(flip)
        return [{"probabilities": planes} for planes in to_uint8(total / (1 + len(self.flips))).unbind()]
