"""Both meta-architectures see a square window, and photos that may span several."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np
import torch
from detectron2.config import CfgNode
from torch import Tensor, nn

from ..config import class_names_in, framing_of
from ..photo.read import Photo
from ..structures.findings import Findings, Thresholds
from ..structures.framing import Framing
from ..structures.looking import look
from ..structures.postprocessing import label_map
from ..utils.errors import InputError
from .blocks import send
from .contract import to_detectron2


class WindowModel(nn.Module):
    pixel_mean: Tensor
    pixel_std: Tensor

    def __init__(
        self,
        *,
        class_names: Sequence[str],
        framing: Framing,
        pixel_mean: Sequence[float],
        pixel_std: Sequence[float],
        pixel_threshold: float = 0.5,
    ) -> None:
        super().__init__()
        self.class_names, self.framing, self.pixel_threshold = tuple(class_names), framing, pixel_threshold
        self.register_buffer("pixel_mean", torch.tensor(pixel_mean).view(3, 1, 1), persistent=False)
        self.register_buffer("pixel_std", torch.tensor(pixel_std).view(3, 1, 1), persistent=False)
        # Set by `Hardware.place`, with the weights'.
        self.memory_format = torch.contiguous_format

    @classmethod
    def from_config(cls, cfg: CfgNode) -> dict[str, Any]:
        if cfg.INPUT.FORMAT != "RGB":
            raise InputError(f"INPUT.FORMAT is {cfg.INPUT.FORMAT}, but this model reads RGB. Leave it unset.")
        return {
            "class_names": class_names_in(cfg),
            "pixel_threshold": cfg.MODEL.SEMANTIC.PIXEL_THRESH_TEST,
            "framing": framing_of(cfg),
            "pixel_mean": cfg.MODEL.PIXEL_MEAN,
            "pixel_std": cfg.MODEL.PIXEL_STD,
        }

    @property
    def device(self) -> torch.device:
        return self.pixel_mean.device

    @property
    def encoder(self) -> nn.Module:
        """This part starts from pretrained weights."""
        raise NotImplementedError

    @property
    def class_layers(self) -> list[nn.Module]:
        """The shapes of these layers depend on the classes."""
        raise NotImplementedError

    def start_from_priors(self) -> None:
        """A model may set its class layers here, before a training loads any weights into it."""

    def logits(self, images: Tensor) -> Tensor:
        """The label map's logits are float32 (N, C + 1, h, w), background first."""
        raise NotImplementedError

    def normalise(self, images: Tensor) -> Tensor:
        """Readies RGB (N, 3, H, W) in 0–255, of any dtype and on any device, for the backbone."""
        images = send(images, self.device).contiguous(memory_format=self.memory_format)
        return (images.float() - self.pixel_mean) / self.pixel_std

    def infer(self, windows: Tensor) -> list[dict[str, Tensor]]:
        """Each RGB window (N, 3, S, S) gives what `Findings.from_arrays` takes. This is exported as it is."""
        raise NotImplementedError

    def predict(self, item: dict[str, Any]) -> dict[str, Any]:
        """One of Detectron2's input dicts becomes its output dict."""
        pixels = np.ascontiguousarray(item["image"].permute(1, 2, 0).cpu().numpy())
        size = item.get("height", pixels.shape[0]), item.get("width", pixels.shape[1])
        findings = look(
            Photo(pixels, size), self.framing, self.class_names, partial(find_in_windows, self.infer)
        )
        output = to_detectron2(findings, size, self.device) | {"class_names": self.class_names}
        if "sem_seg" in output:
            labels = label_map(findings, size, self.class_names, Thresholds(pixel=self.pixel_threshold))
            output["labels"] = torch.from_numpy(labels).to(self.device)
        return output


@torch.no_grad()
def find_in_windows(infer: Any, windows: np.ndarray) -> list[Findings]:
    """Runs `infer` on RGB `windows` (N, S, S, 3)."""
    # A copy, since torch refuses read-only and mirrored arrays.
    outputs = infer(torch.from_numpy(windows.copy()).permute(0, 3, 1, 2))
    size = windows.shape[1], windows.shape[2]
    return [Findings.from_arrays({k: v.cpu().numpy() for k, v in output.items()}, size) for output in outputs]
