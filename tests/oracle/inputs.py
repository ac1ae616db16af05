"""The weights, image and targets behind the reference values in this folder."""

import json
import zlib
from pathlib import Path

import numpy as np

SIZE = 550
# class, centre x, centre y, half width, half height: filled ellipses
ELLIPSES = [(0, 150, 170, 41, 29), (0, 401, 333, 17, 52), (1, 283, 291, 231, 204)]


def state_dict(layout: Path) -> dict[str, np.ndarray]:
    """Repeatable weights for a {name: shape} file; activations stay near unit scale."""
    weights = {}
    for name, shape in json.loads(layout.read_text()).items():
        noise = np.random.RandomState(zlib.crc32(name.encode())).standard_normal(shape)
        if name.endswith("num_batches_tracked"):
            weights[name] = np.zeros(shape, np.int64)
            continue
        if len(shape) == 4:
            gain = 2.0 if name.startswith(("proto_net", "maskiou_net")) else 1.0
            value = noise * np.sqrt(gain / np.prod(shape[1:]))
        elif name.endswith("running_var"):
            value = 1 + 0.1 * np.abs(noise)
        elif name.endswith("weight"):
            value = (0.4 if ".bn3." in name else 1.3) + 0.05 * noise
        else:
            value = 0.05 * noise
        weights[name] = value.astype(np.float32)
    return weights


def image() -> np.ndarray:
    """The network's input, already normalised: float32 (3, 550, 550)."""
    noise = np.random.RandomState(0).standard_normal((3, SIZE, SIZE))
    blocks = np.kron(np.random.RandomState(1).standard_normal((3, 11, 11)), np.ones((50, 50)))
    return (0.5 * noise + blocks).astype(np.float32)


def targets() -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Classes (3,), XYXY boxes in pixels (3, 4) and masks (3, 550, 550)."""
    y, x = np.mgrid[:SIZE, :SIZE] + 0.5
    masks = [((x - cx) / w) ** 2 + ((y - cy) / h) ** 2 <= 1 for _, cx, cy, w, h in ELLIPSES]
    boxes = [(cx - w, cy - h, cx + w, cy + h) for _, cx, cy, w, h in ELLIPSES]
    return np.array([e[0] for e in ELLIPSES]), np.array(boxes, np.float32), np.stack(masks)


def bcp_batch() -> dict[str, np.ndarray]:
    """Logits (2, 2, 24, 24), true and pseudo labels (2, 24, 24), and M (24, 24)."""
    rng = np.random.RandomState(2)
    mask = np.ones((24, 24), np.int64)
    mask[3:19, 5:21] = 0
    return {
        "logits": rng.standard_normal((2, 2, 24, 24)).astype(np.float32),
        "true": (rng.rand(2, 24, 24) < 0.2).astype(np.int64),
        "pseudo": (rng.rand(2, 24, 24) < 0.3).astype(np.int64),
        "mask": mask,
    }
