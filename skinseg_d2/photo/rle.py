"""COCO run-length masks to and from box-local masks, without ever holding the full frame."""

import numpy as np
from pycocotools import mask as coco_mask

from .masks import BoxMask


def encode_rle(mask: BoxMask, size: tuple[int, int]) -> dict:
    """Returns the compressed RLE of a frame of `size` (height, width) that holds `mask`, with
    counts as str.
    """
    height, width = size
    # A clear row above and below makes every run start and end within its column.
    rows = np.zeros((mask.pixels.shape[0] + 2, mask.pixels.shape[1]), bool)
    rows[1:-1] = mask.pixels
    # Sorting the few edges is quicker than transposing the many pixels.
    y, x = np.divmod(np.flatnonzero(rows[1:] != rows[:-1]), rows.shape[1])
    edges = np.sort((x + mask.left) * height + y + mask.top)
    # A run that leaves the foot of one column and enters the head of the next is one run.
    joins = np.flatnonzero(edges[1:] == edges[:-1])
    if joins.size:
        edges = np.delete(edges, np.concatenate([joins, joins + 1]))
    bounds = np.concatenate([[0], edges, [height * width]])
    runs = bounds[1:] - bounds[:-1]
    return compress_runs(runs if runs[-1] else runs[:-1], size)


def compress_runs(runs: np.ndarray, size: tuple[int, int]) -> dict:
    """The compressed RLE of alternating clear and set `runs`, down the columns."""
    return with_text_counts(coco_mask.frPyObjects({"size": list(size), "counts": runs}, *size))


def with_text_counts(rle: dict) -> dict:
    """Returns an RLE from pycocotools in the form that JSON can hold."""
    return {"size": [int(side) for side in rle["size"]], "counts": rle["counts"].decode()}


def rle_runs(rle: dict) -> np.ndarray:
    """The run lengths of either RLE form. ValueError unless they fill the frame exactly."""
    counts = rle["counts"]
    runs = _expand(counts) if isinstance(counts, str | bytes) else np.asarray(counts, np.int64)
    height, width = rle["size"]
    if runs.ndim != 1 or runs.sum() != height * width or runs.min() < 0:
        raise ValueError(f"its runs do not add up to {width}×{height} pixels")
    return runs


def _expand(counts: str | bytes) -> np.ndarray:
    """Each number is 5-bit digits, lowest first; 32 marks that more follow, and 16 in the last the sign."""
    digits = np.frombuffer(counts.encode() if isinstance(counts, str) else counts, np.uint8) - np.int64(48)
    if not digits.size or digits[-1] & 32 or (digits >> 6).any():
        raise ValueError("its counts are not COCO's run-length text")
    ends = np.flatnonzero(digits < 32)
    starts = np.concatenate([[0], ends[:-1] + 1])
    places = np.arange(digits.size) - np.repeat(starts, ends - starts + 1)
    values = digits & 31
    values[ends] -= (values[ends] & 16) << 1
    runs = np.add.reduceat(values << 5 * places, starts)
    # From the fourth on, each is stored as its difference from the last run of its kind.
    runs[1::2] = runs[1::2].cumsum()
    runs[2::2] = runs[2::2].cumsum()
    return runs


def decode_rle(rle: dict) -> BoxMask:
    """Returns the tight mask of a compressed or uncompressed RLE; 0×0 if it is empty."""
    height = int(rle["size"][0])
    edges = rle_runs(rle).cumsum()
    spans = edges[: edges.size // 2 * 2].reshape(-1, 2)
    spans = spans[spans[:, 1] > spans[:, 0]]
    if not spans.size:
        return BoxMask(0, 0, np.zeros((0, 0), bool))
    spans[:, 1] -= 1
    x, y = np.divmod(spans, height)
    left, right = int(x[0, 0]), int(x[-1, 1]) + 1
    wraps = (x[:, 0] != x[:, 1]).any()
    top, bottom = (0, height) if wraps else (int(y.min()), int(y.max()) + 1)
    local = (x - left) * (bottom - top) + y - top
    local[:, 1] += 1
    bounds = np.concatenate([[0], local.ravel(), [(right - left) * (bottom - top)]])
    columns = np.repeat(np.arange(bounds.size - 1) % 2 == 1, bounds[1:] - bounds[:-1])
    return BoxMask(left, top, np.ascontiguousarray(columns.reshape(right - left, bottom - top).T))
