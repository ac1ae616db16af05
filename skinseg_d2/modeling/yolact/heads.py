"""YOLACT's heads are the protonet, one prediction head for all levels, and the mask-IoU net."""

from collections.abc import Sequence
from itertools import pairwise

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from ..blocks import bilinear, conv_relu
from .anchors import PER_CELL, make_neighbours


class ProtoNet(nn.Module):
    """With `fine_width`, the encoder's stride-4 features join after the enlargement and sharpen the edges."""

    def __init__(
        self, inputs: int, widths: Sequence[int], prototypes: int, batch_norm: bool, fine_width: int
    ) -> None:
        super().__init__()
        *coarse, width = inputs, *widths
        self.coarse = nn.Sequential(*(conv_relu(a, b, batch_norm) for a, b in pairwise(coarse)))
        self.skip = nn.Conv2d(fine_width, coarse[-1], 1) if fine_width else None
        self.fine = conv_relu(coarse[-1], width, batch_norm)
        self.output = nn.Conv2d(width, prototypes, 1)

    def forward(self, p3: Tensor, c2: Tensor | None) -> tuple[Tensor, Tensor]:
        """Returns the prototypes (N, K, h, w) and the features that they are made from."""
        features = self.coarse(p3)
        if self.skip is not None and c2 is not None:
            features = bilinear(features, c2.shape[-2:]) + self.skip(c2)
        else:
            features = bilinear(features, [2 * side for side in p3.shape[-2:]])
        features = self.fine(features)
        return self.output(features).relu(), features


class SparseConv(nn.Conv2d):
    """This 3×3 is computed at chosen anchors only, since under one in a hundred needs a box or a mask."""

    def at(self, patches: Tensor, anchors: Tensor) -> Tensor:
        """Returns (P, channels an anchor), from the 3×3 patches (P, 9 × width) around the cells of
        `anchors`.
        """
        # With two axes it would export as a Gemm, whose shared weights ONNX's int8 tools mishandle.
        matrix = self.weight.permute(0, 2, 3, 1).reshape(self.out_channels, -1)
        outputs = F.linear(patches[None], matrix, self.bias)
        own = torch.arange(anchors.shape[0], device=anchors.device) * PER_CELL + anchors % PER_CELL
        return outputs.reshape(-1, self.out_channels // PER_CELL).index_select(0, own).float()


class PredictionHead(nn.Module):
    neighbours: Tensor

    def __init__(self, width: int, classes: int, prototypes: int, window: int) -> None:
        super().__init__()
        self.labels = classes + 1
        self.tower = conv_relu(width, width)
        self.box_layer = SparseConv(width, PER_CELL * 4, 3, padding=1)
        self.class_layer = nn.Conv2d(width, PER_CELL * self.labels, 3, padding=1)
        self.coefficient_layer = SparseConv(width, PER_CELL * prototypes, 3, padding=1)
        self.register_buffer("neighbours", make_neighbours(window), persistent=False)

    def forward(self, levels: list[Tensor]) -> tuple[Tensor, Tensor]:
        """Returns class logits (N, A, C + 1), background first, and the cells (N, 1 + cells, width) for
        `patches`.
        """
        towers = [self.tower(level) for level in levels]
        logits = _join_cells([self.class_layer(tower) for tower in towers])
        return logits.reshape(len(logits), -1, self.labels).float(), F.pad(_join_cells(towers), (0, 0, 1, 0))

    def patches(self, cells: Tensor, images: Tensor | int, anchors: Tensor) -> Tensor:
        """Returns the 3×3 neighbourhoods (P, 9 × width) of the cells of P `anchors` in `images`."""
        rows = self.neighbours[anchors // PER_CELL].T + images * cells.shape[1]
        return cells.flatten(0, 1).index_select(0, rows.T.flatten()).reshape(-1, 9 * cells.shape[2])


def _join_cells(levels: list[Tensor]) -> Tensor:
    return torch.cat([level.permute(0, 2, 3, 1).flatten(1, 2) for level in levels], 1)


class MaskIoUNet(nn.Module):
    """Predicts a mask's IoU with the truth from the mask alone."""

    MIN_SIDE = 63

    def __init__(self, classes: int) -> None:
        super().__init__()
        widths = 1, 8, 16, 32, 64, 128
        self.convs = nn.Sequential(*(conv_relu(a, b, stride=2, padding=0) for a, b in pairwise(widths)))
        self.class_layer = nn.Conv2d(widths[-1], classes, 1)

    def forward(self, masks: Tensor, classes: Tensor) -> Tensor:
        """Returns the IoU (P,) from cropped probabilities (P, h, w) and their classes."""
        by_class = self.class_layer(self.convs(masks[:, None])).amax((2, 3))
        iou = by_class.gather(1, classes[:, None])[:, 0].float()
        # A ReLU that passes its gradient: a plain one can shut for good, and every mask then scores 0.
        return iou + (iou.relu() - iou).detach()
