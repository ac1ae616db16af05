"""A model says which of its parts are its encoder and its class layers, so that nobody matches names."""

from typing import Any

from detectron2.modeling import GeneralizedRCNN
from torch import nn


def encoder_of(model: Any) -> nn.Module:
    """A model of your own has an `encoder` attribute, or else its backbone serves."""
    return (
        model.encoder if hasattr(model, "encoder") else getattr(model.backbone, "bottom_up", model.backbone)
    )


def class_layers_of(model: Any) -> list[nn.Module]:
    if isinstance(model, GeneralizedRCNN):
        return [model.roi_heads.box_predictor, model.roi_heads.mask_head.predictor]
    return getattr(model, "class_layers", [])


def prefix_of(part: nn.Module, model: nn.Module) -> str:
    """The names of the weights of `part` begin with this in `model`."""
    return next(f"{name}." for name, module in model.named_modules() if module is part)
