"""A window's anchors are made here, and matched to true boxes."""

import heapq
import math
from collections.abc import Sequence

import torch
import torch.nn.functional as F
from detectron2.modeling.box_regression import Box2BoxTransform
from torch import Tensor

SCALES = (1, 2 ** (1 / 3), 2 ** (2 / 3))
ASPECTS = (1, 1 / 2, 2)
PER_CELL = len(SCALES) * len(ASPECTS)
POSITIVE_IOU, NEGATIVE_IOU = 0.5, 0.4
NEGATIVE, IGNORED = -1, -2
BOX_CODER = Box2BoxTransform(weights=(10, 10, 5, 5))


def level_sides(window: int) -> list[int]:
    """Returns the cells along a side of P3–P7."""
    return [math.ceil(window / (8 << level)) for level in range(5)]


def make_anchors(window: int, sizes: Sequence[float]) -> Tensor:
    """Returns the anchors (A, 4), by level, row, column, scale and aspect."""
    shapes = torch.tensor([[s * math.sqrt(a), s / math.sqrt(a)] for s in SCALES for a in ASPECTS])
    anchors = []
    for side, size in zip(level_sides(window), sizes, strict=True):
        steps = (torch.arange(side) + 0.5) * window / side
        centres = torch.cartesian_prod(steps, steps).flip(1)[:, None]
        anchors.append(torch.cat([centres - shapes * size / 2, centres + shapes * size / 2], 2).flatten(0, 1))
    return torch.cat(anchors)


def make_neighbours(window: int) -> Tensor:
    """Returns each cell's 3×3 neighbours (cells, 9), with all levels' cells numbered from 1 and 0
    as padding.
    """
    tables, first = [], 1
    for side in level_sides(window):
        numbers = F.pad(torch.arange(first, first + side**2).view(side, side), (1, 1, 1, 1))
        tables.append(numbers.unfold(0, 3, 1).unfold(1, 3, 1).reshape(-1, 9))
        first += side**2
    return torch.cat(tables)


def box_iou(first: Tensor, second: Tensor) -> Tensor:
    """The IoU is (len(first), len(second)). One coordinate at a time vectorises; torchvision's
    pairs do not.
    """
    ax1, ay1, ax2, ay2 = first.T[:, :, None].unbind()
    bx1, by1, bx2, by2 = second.T.contiguous().unbind()
    shared = (torch.minimum(ax2, bx2) - torch.maximum(ax1, bx1)).relu_()
    shared *= (torch.minimum(ay2, by2) - torch.maximum(ay1, by1)).relu_()
    return shared / ((ax2 - ax1) * (ay2 - ay1) + (bx2 - bx1) * (by2 - by1) - shared)


def match(boxes: Tensor, anchors: Tensor) -> Tensor:
    """Returns the index (A,) of each anchor's true box, or NEGATIVE, or IGNORED."""
    if not len(boxes):
        return torch.full((len(anchors),), NEGATIVE)
    iou = box_iou(boxes, anchors)
    best = iou.amax(0)
    matches = torch.where(best < NEGATIVE_IOU, NEGATIVE, IGNORED)
    positives = torch.nonzero(best >= POSITIVE_IOU)[:, 0]
    matches[positives] = iou[:, positives].argmax(0)
    claims = _claim_anchors(iou)
    matches[list(claims)] = matches.new_tensor(list(claims.values()))
    return matches


def _claim_anchors(iou: Tensor) -> dict[int, int]:
    """Returns {anchor: box}, giving each box an anchor of its own, best pair first."""
    values, choices = (ranked.numpy() for ranked in iou.topk(min(iou.shape), dim=1))
    queue = [(-values[box, 0], box, 0) for box in range(len(iou))]
    heapq.heapify(queue)
    claims: dict[int, int] = {}
    while queue:
        _, box, rank = heapq.heappop(queue)
        if claims.setdefault(int(choices[box, rank]), box) != box and rank + 1 < values.shape[1]:
            heapq.heappush(queue, (-values[box, rank + 1], box, rank + 1))
    return claims
