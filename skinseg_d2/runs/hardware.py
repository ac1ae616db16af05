"""The device, the precision and the memory layout are chosen here."""

from dataclasses import dataclass

import torch
from detectron2.config import CfgNode
from torch import nn

from ..config import default_device
from ..layers import use_winograd
from ..modeling.window_model import WindowModel
from ..utils.errors import InputError

PRECISIONS = {"float32": torch.float32, "bfloat16": torch.bfloat16}


@dataclass(frozen=True)
class Hardware:
    device: torch.device
    dtype: torch.dtype

    @classmethod
    def choose(cls, device: str = "auto", precision: str = "auto") -> "Hardware":
        if device == "auto":
            device = default_device()
        if device.startswith("cuda") and not torch.cuda.is_available():
            raise InputError(f"The device is {device}, but PyTorch finds no CUDA here. Use auto or cpu.")
        if precision == "auto":
            precision = "bfloat16" if _has_fast_bfloat16(device) else "float32"
        return cls(torch.device(device), PRECISIONS[precision])

    @classmethod
    def of(cls, cfg: CfgNode) -> "Hardware":
        return cls.choose(cfg.MODEL.DEVICE, cfg.MODEL.PRECISION)

    def place(self, model: nn.Module) -> None:
        """Moves `model` to the device, in the layout and with the algorithms that are fastest there."""
        model.to(self.device, memory_format=torch.channels_last)  # type: ignore[call-overload]
        if isinstance(model, WindowModel):
            model.memory_format = torch.channels_last
        if self.device.type == "cpu" and self.dtype == torch.float32:
            use_winograd(model)

    def autocast(self) -> torch.autocast:
        return torch.autocast(self.device.type, torch.bfloat16, enabled=self.dtype == torch.bfloat16)


def _has_fast_bfloat16(device: str) -> bool:
    if device.startswith("cuda"):
        return torch.cuda.is_bf16_supported(including_emulation=False)
    # oneDNN alone also answers yes where it would emulate, which is slower than float32.
    return (
        device == "cpu"
        and torch.cpu._is_avx512_bf16_supported()
        and torch.ops.mkldnn._is_mkldnn_bf16_supported()
    )
