"""The findings of overlapping tiles are joined: probabilities are blended, and detections merged."""

from collections.abc import Iterable
from dataclasses import replace
from itertools import product

import cv2
import numpy as np

from ..photo.masks import BoxMask, match_masks
from .findings import UNSCALED, Detection, Findings, Size, SoftMask

SAME_OBJECT_IOU = 0.4
# Blending adds in uint16, with this many steps to a uint8 level.
FIXED_POINT = 256


def stitch(tiles: Iterable[Findings], tops: list[int], lefts: list[int], window: int) -> Findings:
    """`tiles` come row by row, one for each top and left. Only the current one is held."""
    size = tops[-1] + window, lefts[-1] + window
    row_weights, column_weights = _blend_weights(tops, window), _blend_weights(lefts, window)
    blended, strangeness = None, []
    found: dict[Size, list[Detection]] = {}
    for (top, left), tile in zip(product(tops, lefts), tiles, strict=True):
        strangeness += [] if tile.strangeness is None else [tile.strangeness]
        if tile.detections is not None:
            found[top, left] = [detection.moved(left, top) for detection in tile.detections]
        if tile.probabilities is not None:
            if blended is None:
                blended = np.full((len(tile.probabilities), *size), FIXED_POINT // 2, np.uint16)
            weights = FIXED_POINT * np.outer(row_weights[top], column_weights[left])
            for total, plane in zip(blended, tile.probabilities, strict=True):
                share = cv2.resize(plane, (window, window)) * weights
                total[top : top + window, left : left + window] += share.astype(np.uint16)
    if blended is not None:
        blended //= FIXED_POINT
    return Findings(
        size,
        _merge_across_seams(found, window, size) if found else None,
        None if blended is None else blended.astype(np.uint8),
        np.sum(strangeness, 0) if strangeness else None,
    )


def _blend_weights(starts: list[int], window: int) -> dict[int, np.ndarray]:
    """Returns each tile's weights along one side: highest in its middle, and 1 in sum at every pixel."""
    peak = np.hanning(window + 2)[1:-1]
    total = np.zeros(starts[-1] + window)
    for start in starts:
        total[start : start + window] += peak
    return {start: (peak / total[start : start + window]).astype(np.float32) for start in starts}


def _merge_across_seams(found: dict[Size, list[Detection]], window: int, size: Size) -> list[Detection]:
    """Two tiles saw the same object if their masks agree where both were looking."""
    masks = {d: d.mask.cut(UNSCALED, size) for detections in found.values() for d in detections}
    groups = {detection: [detection] for detection in masks}
    corners = list(found)
    positions = np.array(corners)
    for index, corner in enumerate(corners):
        for earlier in np.flatnonzero(np.abs(positions[:index] - corner).max(1, initial=0) < window):
            pair = np.array([corners[earlier], corner])
            (y1, x1), (y2, x2) = pair.max(0).tolist(), (pair.min(0) + window).tolist()
            ours, theirs = found[corner], found[corners[earlier]]
            for a, b in _same_objects(ours, theirs, masks, (x1, y1, x2, y2)):
                if groups[a] is not groups[b]:
                    joined = groups[a] + groups[b]
                    groups.update(dict.fromkeys(joined, joined))
    merged = [_union(group, size) for detection, group in groups.items() if group[0] is detection]
    return sorted(merged, key=lambda detection: -detection.score)


def _same_objects(
    ours: list[Detection],
    theirs: list[Detection],
    masks: dict[Detection, BoxMask],
    seam: tuple[int, int, int, int],
) -> Iterable[tuple[Detection, Detection]]:
    for class_index in {detection.class_index for detection in ours}:
        a, b = ([d for d in side if d.class_index == class_index] for side in (ours, theirs))
        seen_a, seen_b = ([masks[d].within(seam) for d in side] for side in (a, b))
        yield from ((a[i], b[j]) for i, j in match_masks(seen_a, seen_b, SAME_OBJECT_IOU))


def _union(group: list[Detection], size: Size) -> Detection:
    best = max(group, key=lambda detection: detection.score)
    if len(group) == 1:
        return best
    parts = [detection.mask.resample(UNSCALED, size) for detection in group]
    extent = _enclose([(x, y, x + part.shape[1], y + part.shape[0]) for part, x, y in parts])
    values = np.zeros((extent[3] - extent[1], extent[2] - extent[0]), np.uint8)
    for part, x, y in parts:
        target = values[y - extent[1] :, x - extent[0] :][: part.shape[0], : part.shape[1]]
        np.maximum(target, part, out=target)
    return replace(best, box=_enclose([d.box for d in group]), mask=SoftMask(values, extent))


def _enclose(boxes: list) -> np.ndarray:
    corners = np.array(boxes)
    return np.concatenate([corners[:, :2].min(0), corners[:, 2:].max(0)])
