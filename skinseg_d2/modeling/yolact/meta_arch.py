"""The YOLACT++ meta-architecture joins the pyramid, the heads, the losses and the detector."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import torch
from detectron2.config import CfgNode, configurable
from detectron2.modeling import META_ARCH_REGISTRY, Backbone, build_backbone
from torch import Tensor, nn

from ...utils.errors import InputError
from ..blocks import bilinear, to_uint8
from ..window_model import WindowModel
from .anchors import PER_CELL, level_sides, make_anchors
from .criterion import Criterion
from .fpn import FINE_STAGE, LEVELS
from .heads import MaskIoUNet, PredictionHead, ProtoNet
from .inference import Detector
from .outputs import Outputs
from .targets import Assigner

# Nearly every anchor is background; starting there spares the first steps thousands of detections.
BACKGROUND_PRIOR = 0.98


@META_ARCH_REGISTRY.register()
class YolactPlusPlus(WindowModel):
    anchors: Tensor

    @configurable
    def __init__(
        self,
        *,
        backbone: Backbone,
        proto_widths: Sequence[int],
        prototypes: int,
        batch_norm: bool,
        anchor_sizes: Sequence[float],
        rescore: bool,
        semantic_labels: bool,
        masks_per_image: int,
        loss_weights: Mapping[str, float],
        detector: Detector,
        **window: Any,
    ) -> None:
        super().__init__(**window)
        side, classes, shapes = self.framing.window, len(self.class_names), backbone.output_shape()
        if rescore and 2 * level_sides(side)[0] < MaskIoUNet.MIN_SIDE:
            raise InputError(
                "Mask rescoring needs INPUT.SIZE of 256 or more; or set MODEL.YOLACT.RESCORE False."
            )
        width = shapes[LEVELS[0]].channels
        fine_width = shapes[FINE_STAGE].channels if FINE_STAGE in shapes else 0
        self.backbone: Any = backbone
        self.protonet = ProtoNet(width, proto_widths, prototypes, batch_norm, fine_width)
        self.head = PredictionHead(width, classes, prototypes, side)
        self.rescorer = MaskIoUNet(classes) if rescore else None
        self.semantic_labels = semantic_labels
        inputs, outputs = (proto_widths[-1], classes + 1) if semantic_labels else (width, classes)
        self.semantic_class_layer = nn.Conv2d(inputs, outputs, 1)
        self.criterion = Criterion(loss_weights, semantic_labels)
        self.detector = detector
        self.register_buffer("anchors", make_anchors(side, anchor_sizes), persistent=False)
        self.assigner = Assigner(self.anchors, side, masks_per_image, semantic_labels)
        self._initialise(classes)

    @classmethod
    def from_config(cls, cfg: CfgNode) -> dict[str, Any]:
        yolact = cfg.MODEL.YOLACT
        return super().from_config(cfg) | {
            "backbone": build_backbone(cfg),
            "proto_widths": yolact.PROTO_WIDTHS,
            "prototypes": yolact.PROTOTYPES,
            "batch_norm": yolact.BATCH_NORM,
            "anchor_sizes": yolact.ANCHOR_SIZES,
            "rescore": yolact.RESCORE,
            "semantic_labels": yolact.SEMANTIC_LABELS,
            "masks_per_image": yolact.MASKS_PER_IMAGE,
            "loss_weights": {name.lower(): weight for name, weight in yolact.LOSS_WEIGHTS.items()},
            "detector": Detector(
                yolact.SCORE_THRESH_TEST,
                yolact.NMS_THRESH_TEST,
                yolact.CANDIDATES_PER_CLASS,
                cfg.TEST.DETECTIONS_PER_IMAGE,
            ),
        }

    @torch.no_grad()
    def _initialise(self, classes: int) -> None:
        pretrained = set(self.encoder.modules())
        for module in self.modules():
            if isinstance(module, nn.Conv2d) and module not in pretrained:
                nn.init.xavier_uniform_(module.weight)
                if module.bias is not None:
                    module.bias.zero_()
        odds = classes * BACKGROUND_PRIOR / (1 - BACKGROUND_PRIOR)
        self.get_parameter("head.class_layer.bias").view(PER_CELL, -1)[:, 0] = np.log(odds)

    def start_from_priors(self) -> None:
        """Random class layers find a thousand lesions a window, and a short run would score them all."""
        for layer in (self.head.class_layer, self.semantic_class_layer):
            nn.init.zeros_(layer.weight)

    def forward(self, batched_inputs: list[dict[str, Any]]) -> Any:
        """The model takes dicts of `image` (RGB (3, H, W), 0–255), and optionally `height` and `width`.

        In training each also has `instances` with `gt_classes`, `gt_boxes` and `gt_masks`, and may have a
        label map `sem_seg`; the five losses are returned. Otherwise each gives `instances` with `pred_boxes`,
        `scores`, `pred_classes`, `pred_masks` and `mask_scores`. Where the semantic head draws the label map,
        it also gives `sem_seg` and `labels`.
        """
        if not self.training:
            return list(map(self.predict, batched_inputs))
        outputs = self.run(torch.stack([self._stretch(item["image"]) for item in batched_inputs]))
        if outputs.class_logits.shape[1] != len(self.anchors):  # ConvNeXt rounds sizes down, ResNets up.
            raise InputError(f"With this encoder INPUT.SIZE must be a multiple of 32, not {outputs.window}.")
        targets = self.assigner(batched_inputs, outputs.prototypes, outputs.semantic_logits).to(self.device)
        return self.criterion(outputs, targets, self.rescorer)

    @property
    def encoder(self) -> nn.Module:
        return self.backbone.bottom_up

    @property
    def class_layers(self) -> list[nn.Module]:
        rescoring = [self.rescorer.class_layer] if self.rescorer else []
        return [self.head.class_layer, self.semantic_class_layer, *rescoring]

    def logits(self, images: Tensor) -> Tensor:
        if not self.semantic_labels:
            raise InputError("This method or teacher needs MODEL.YOLACT.SEMANTIC_LABELS True.")
        return self.run(images).semantic_logits.float().contiguous()

    def run(self, windows: Tensor) -> Outputs:
        features = self.backbone(self.normalise(windows))
        levels = [features[level] for level in LEVELS]
        prototypes, proto_features = self.protonet(levels[0], features.get(FINE_STAGE))
        semantic = self.semantic_class_layer(proto_features if self.semantic_labels else levels[0])
        class_logits, cells = self.head(levels)
        return Outputs(self.framing.window, class_logits, prototypes, semantic, self.head, cells)

    def infer(self, windows: Tensor) -> list[dict[str, Tensor]]:
        outputs = self.run(windows)
        found = [self.detector(outputs, image, self.anchors, self.rescorer) for image in range(len(windows))]
        if self.semantic_labels:
            probabilities = to_uint8(outputs.semantic_logits.float().contiguous().softmax(1)[:, 1:])
            for arrays, planes in zip(found, probabilities.unbind(), strict=True):
                arrays["probabilities"] = planes
        return found

    def _stretch(self, image: Tensor) -> Tensor:
        size = (self.framing.window,) * 2
        return image if image.shape[1:] == size else bilinear(image[None].float(), size)[0]
