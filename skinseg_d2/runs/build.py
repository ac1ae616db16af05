"""A model and its optimiser are built from a config."""

from collections import defaultdict

import torch
from detectron2 import modeling
from detectron2.config import CfgNode
from detectron2.solver import get_default_optimizer_params
from detectron2.solver.build import maybe_add_gradient_clipping
from torch import nn

from ..config import class_names_in
from ..layers import DeformConv
from ..modeling import SEMANTIC_HEAD_REGISTRY
from ..modeling.parts import encoder_of
from ..modeling.window_model import WindowModel
from ..structures.card import ModelCard
from ..utils.errors import InputError
from .checkpoint import read_checkpoint, transfer_weights


def build_model(cfg: CfgNode, pretrained: bool) -> nn.Module:
    """The model is on the CPU. Without `pretrained` nothing is downloaded."""
    for key, name, registry in (
        ("MODEL.META_ARCHITECTURE", cfg.MODEL.META_ARCHITECTURE, modeling.META_ARCH_REGISTRY),
        ("MODEL.BACKBONE.NAME", cfg.MODEL.BACKBONE.NAME, modeling.BACKBONE_REGISTRY),
        ("MODEL.SEMANTIC.HEAD", cfg.MODEL.SEMANTIC.HEAD, SEMANTIC_HEAD_REGISTRY),
    ):
        if name not in registry:
            raise InputError(f"{key} is {name}. Choose from {', '.join(known for known, _ in registry)}.")
    cfg = cfg.clone()
    cfg.defrost()
    cfg.MODEL.DEVICE = "cpu"
    cfg.MODEL.TIMM.PRETRAINED &= pretrained
    cfg.MODEL.ROI_HEADS.NUM_CLASSES = len(class_names_in(cfg))
    return modeling.build_model(cfg)


def build_starting_model(cfg: CfgNode) -> nn.Module:
    """The model has the weights of MODEL.WEIGHTS, or else those of its pretrained encoder."""

    def fresh(pretrained: bool) -> nn.Module:
        model = build_model(cfg, pretrained)
        if isinstance(model, WindowModel):
            model.start_from_priors()
        return model

    model = fresh(pretrained=not cfg.MODEL.WEIGHTS)
    if cfg.MODEL.WEIGHTS:
        checkpoint = read_checkpoint(cfg.MODEL.WEIGHTS)
        if transfer_weights(model, checkpoint, cfg) and cfg.MODEL.TIMM.PRETRAINED:
            model = fresh(pretrained=True)  # for the stages that the other model did without
            transfer_weights(model, checkpoint, cfg)
    return model


def adopt_card(cfg: CfgNode, card: ModelCard) -> None:
    """Makes `cfg` agree with what a trained model knows of itself."""
    framing = card.framing
    cfg.MODEL.CLASS_NAMES = card.class_names
    cfg.INPUT.SIZE, cfg.INPUT.LONG_SIDE = framing.window, framing.long_side
    cfg.INPUT.TILE_SIZE = (framing.tile_height, framing.tile_width) if framing.tile_height else ()
    cfg.INPUT.SOURCE_SIDE = framing.source_side
    cfg.INPUT.MAX_STRETCH, cfg.INPUT.LOOK_AGAIN = framing.max_stretch, framing.look_again


def build_optimizer(cfg: CfgNode, model: nn.Module) -> torch.optim.Optimizer:
    solver = cfg.SOLVER
    encoder = set(encoder_of(model).parameters())
    deformable = (module for module in model.modules() if isinstance(module, DeformConv))
    offsets = {parameter for module in deformable for parameter in module.conv_offset_mask.parameters()}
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
            factor = solver.ENCODER_LR_FACTOR if parameter in encoder else 1
            factor *= solver.OFFSET_LR_FACTOR if parameter in offsets else 1
            groups[group["lr"] * factor, group["weight_decay"]].append(parameter)
    merged = [{"params": members, "lr": lr, "weight_decay": decay} for (lr, decay), members in groups.items()]
    optimizer: torch.optim.Optimizer
    if solver.OPTIMIZER == "adamw":
        optimizer = torch.optim.AdamW(merged, betas=(solver.MOMENTUM, 0.99), fused=True)
    else:
        optimizer = torch.optim.SGD(merged, momentum=solver.MOMENTUM, nesterov=solver.NESTEROV, foreach=True)
    return maybe_add_gradient_clipping(cfg, optimizer)
