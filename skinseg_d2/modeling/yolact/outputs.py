"""Training and inference share the network's raw outputs, and their assembly into masks."""

from dataclasses import dataclass

import torch
from torch import Tensor

from .heads import PredictionHead


@dataclass
class Outputs:
    window: int
    class_logits: Tensor  # (N, A, C + 1)
    prototypes: Tensor  # (N, K, h, w)
    semantic_logits: Tensor
    head: PredictionHead
    cells: Tensor

    def box_deltas(self, images: Tensor | int, anchors: Tensor) -> Tensor:
        return self.head.box_layer.at(self.head.patches(self.cells, images, anchors), anchors)

    def coefficients(self, images: Tensor | int, anchors: Tensor) -> Tensor:
        return self.head.coefficient_layer.at(self.head.patches(self.cells, images, anchors), anchors).tanh()

    def in_cells(self, boxes: Tensor) -> Tensor:
        return boxes * (self.prototypes.shape[-1] / self.window)

    def crops(self, boxes: Tensor) -> Tensor:
        """Returns float (P, h, w): 1 inside each box padded by one prototype cell."""
        x1, y1, x2, y2 = self.in_cells(boxes).T[:, :, None].unbind()
        cells = torch.arange(self.prototypes.shape[-1], device=boxes.device)
        rows, columns = (cells >= y1 - 1) & (cells < y2 + 1), (cells >= x1 - 1) & (cells < x2 + 1)
        return rows.float()[:, :, None] * columns.float()[:, None]


def mask_logits(coefficients: Tensor, prototypes: Tensor) -> Tensor:
    """Returns float32 (P, h, w) from (P, K) and one image's (K, h, w)."""
    with torch.autocast(prototypes.device.type, enabled=False):
        return (coefficients @ prototypes.float().flatten(1)).reshape(-1, *prototypes.shape[1:])
