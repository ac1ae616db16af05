"""A model and its optimiser from a config."""

from collections import defaultdict

import torch
from detectron2 import modeling
from detectron2.config import CfgNode
from detectron2.solver import get_default_optimizer_params
from detectron2.solver.build import maybe_add_gradient_clipping
from torch import nn

from ..structures.card import ModelCard
from .checkpoint import ENCODERS


def build_model(cfg: CfgNode, pretrained: bool) -> nn.Module:
    """On the CPU. Without `pretrained` nothing is downloaded, as weights are about to be loaded."""
    cfg = cfg.clone()
    cfg.defrost()
    cfg.MODEL.DEVICE = "cpu"
    cfg.MODEL.TIMM.PRETRAINED &= pretrained
    cfg.MODEL.ROI_HEADS.NUM_CLASSES = len(cfg.MODEL.CLASS_NAMES)
    return modeling.build_model(cfg)


def adopt_card(cfg: CfgNode, card: ModelCard) -> None:
    """Makes `cfg` agree with what a trained model knows of itself."""
    framing = card.framing
    cfg.MODEL.CLASS_NAMES = card.class_names
    cfg.INPUT.SIZE, cfg.INPUT.LONG_SIDE = framing.window, framing.long_side
    cfg.INPUT.TILE_SIZE = (framing.tile_height, framing.tile_width) if framing.tile_height else ()


def build_optimizer(cfg: CfgNode, model: nn.Module) -> torch.optim.Optimizer:
    solver = cfg.SOLVER
    names = {parameter: name for name, parameter in model.named_parameters()}
    # A fused optimiser makes one call a group, and Detectron2 0.6 makes a group of each parameter.
    groups = defaultdict(list)
    for group in get_default_optimizer_params(
        model,
        solver.BASE_LR,
        solver.WEIGHT_DECAY,
        solver.WEIGHT_DECAY_NORM,
        solver.BIAS_LR_FACTOR,
        solver.WEIGHT_DECAY_BIAS,
    ):
        for parameter in group["params"]:
            factor = solver.ENCODER_LR_FACTOR if names[parameter].startswith(ENCODERS) else 1
            factor *= solver.OFFSET_LR_FACTOR if "conv_offset_mask" in names[parameter] else 1
            groups[group["lr"] * factor, group["weight_decay"]].append(parameter)
    merged = [{"params": members, "lr": lr, "weight_decay": decay} for (lr, decay), members in groups.items()]
    optimizer: torch.optim.Optimizer
    if solver.OPTIMIZER == "adamw":
        optimizer = torch.optim.AdamW(merged, betas=(solver.MOMENTUM, 0.99), fused=True)
    else:
        optimizer = torch.optim.SGD(merged, momentum=solver.MOMENTUM, nesterov=solver.NESTEROV, foreach=True)
    return maybe_add_gradient_clipping(cfg, optimizer)
