"""What both meta-architectures share: a square window, and photos that may span several."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from detectron2.config import CfgNode
from torch import Tensor, nn

from ..config import class_names_in, framing_of
from ..structures.findings import Findings
from ..structures.framing import Framing
from .blocks import send


class WindowModel(nn.Module):
    pixel_mean: Tensor
    pixel_std: Tensor

    def __init__(self, *, framing: Framing, pixel_mean: Sequence[float], pixel_std: Sequence[float]) -> None:
        super().__init__()
        self.framing = framing
        self.register_buffer("pixel_mean", torch.tensor(pixel_mean).view(3, 1, 1), persistent=False)
        self.register_buffer("pixel_std", torch.tensor(pixel_std).view(3, 1, 1), persistent=False)
        # Set by `engine.hardware.place`, with the weights'.
        self.memory_format = torch.contiguous_format

    @classmethod
    def from_config(cls, cfg: CfgNode) -> dict[str, Any]:
        return {
            "classes": len(class_names_in(cfg)),
            "framing": framing_of(cfg),
            "pixel_mean": cfg.MODEL.PIXEL_MEAN,
            "pixel_std": cfg.MODEL.PIXEL_STD,
        }

    @property
    def device(self) -> torch.device:
        return self.pixel_mean.device

    def normalise(self, images: Tensor) -> Tensor:
        """RGB (N, 3, H, W) in 0–255, of any dtype and on any device, as the backbone takes it."""
        images = send(images, self.device).contiguous(memory_format=self.memory_format)
        return (images.float() - self.pixel_mean) / self.pixel_std

    def infer(self, windows: Tensor) -> list[dict[str, Tensor]]:
        """For each RGB window (N, 3, S, S), what `Findings.from_arrays` takes. Exported as it is."""
        raise NotImplementedError

    def scan(self, item: dict[str, Any]) -> tuple[Findings, tuple[int, int]]:
        """The findings for one of Detectron2's input dicts, and the size that its outputs should have."""
        pixels = np.ascontiguousarray(item["image"].permute(1, 2, 0).cpu().numpy())
        size = item.get("height", pixels.shape[0]), item.get("width", pixels.shape[1])
        return self.framing.scan(pixels, size, lambda windows: find_in_windows(self.infer, windows)), size


@torch.no_grad()
def find_in_windows(infer: Any, windows: np.ndarray) -> list[Findings]:
    """Runs `infer` on RGB `windows` (N, S, S, 3)."""
    # A copy, since torch refuses read-only and mirrored arrays.
    outputs = infer(torch.from_numpy(windows.copy()).permute(0, 3, 1, 2))
    size = windows.shape[1], windows.shape[2]
    return [Findings.from_arrays({k: v.cpu().numpy() for k, v in output.items()}, size) for output in outputs]
