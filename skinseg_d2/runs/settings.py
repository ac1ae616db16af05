"""A setting must either work or be refused, and must not change under a run that has begun."""

from collections.abc import Iterator
from typing import Any

from detectron2.config import CfgNode, get_cfg

from ..config import NEWER_KEYS, add_skinseg_config
from ..config_loader import flatten
from ..utils.errors import InputError

# These say where and how a model runs, not what it is.
RUNTIME_KEYS = (
    "OUTPUT_DIR",
    "CUDNN_BENCHMARK",
    "BCP.SAVE_SAMPLES",
    "BCP.DINOV2.FILE",
    "DATALOADER.NUM_WORKERS",
    "DATASETS.TEST",
    "MODEL.DEVICE",
    "MODEL.PRECISION",
    "MODEL.ROI_HEADS.NUM_CLASSES",  # follows MODEL.CLASS_NAMES
    "MODEL.TIMM.FILE",
    "MODEL.TIMM.PRETRAINED",
)
# The rest are prefixes of Detectron2's keys that something here leaves unread, with the key to use instead.
UNREAD = {
    "SOLVER.AMP.": "MODEL.PRECISION",
    "FLOAT32_PRECISION": "MODEL.PRECISION",
    "TEST.AUG.": "MODEL.SEMANTIC.TEST_FLIPS or INPUT.LOOK_AGAIN",
    "VIS_PERIOD": "BCP.SAVE_SAMPLES",
    "INPUT.MIN_SIZE_TEST": "INPUT.SIZE",
    "INPUT.MAX_SIZE_TEST": "INPUT.SIZE",
} | dict.fromkeys(
    ("SOLVER.REFERENCE_", "TEST.PRECISE_BN.", "TEST.EXPECTED_", "TEST.KEYPOINT_", "GLOBAL."), ""
)
UNREAD_BY_LOADER = {
    "INPUT.MIN_SIZE_TRAIN": "INPUT.SIZE",
    "INPUT.MAX_SIZE_TRAIN": "INPUT.SIZE",
    "INPUT.RANDOM_FLIP": "INPUT.AUGMENT",
    "INPUT.CROP.": "INPUT.AUGMENT",
    "DATALOADER.SAMPLER_TRAIN": "DATALOADER.CLEAR_SHARE",
    "DATALOADER.REPEAT_": "DATALOADER.CLEAR_SHARE",
    "DATALOADER.FILTER_EMPTY": "DATALOADER.CLEAR_SHARE",
} | dict.fromkeys(("DATALOADER.ASPECT_", "DATASETS.PROPOSAL_", "DATASETS.PRECOMPUTED_", "MODEL.LOAD_"), "")
UNREAD_BY_ENCODER = {"MODEL.BACKBONE.FREEZE_AT": "MODEL.TIMM.FROZEN_STRIDE", "MODEL.RESNETS.": "MODEL.TIMM"}
OTHER_MODELS = ("MODEL.RETINANET.", "MODEL.PANOPTIC_FPN.", "MODEL.SEM_SEG_HEAD.", "MODEL.KEYPOINT_ON")
RCNN = ("MODEL.RPN.", "MODEL.ROI_", "MODEL.ANCHOR_GENERATOR.", "MODEL.PROPOSAL_GENERATOR.")
OWN_BACKBONES = ("build_timm_encoder", "build_unet_encoder", "build_yolact_fpn_backbone")


def changes(cfg: CfgNode, earlier: CfgNode) -> Iterator[tuple[str, Any, Any]]:
    """Yields each key that differs, other than `RUNTIME_KEYS`, with its earlier and its present value."""
    before = dict(flatten(earlier))
    for key, value in flatten(cfg):
        if not key.startswith(RUNTIME_KEYS) and _as_lists(value) != _as_lists(before.get(key)):
            yield key, before.get(key), value


def refuse_unread(cfg: CfgNode, earlier: CfgNode | None = None, has_own_loader: bool = False) -> None:
    """A run that has begun keeps whatever its `earlier` config holds, so only changes to that count."""
    if earlier is None:
        add_skinseg_config(earlier := get_cfg())
    unread = _unread(cfg) | ({} if has_own_loader else UNREAD_BY_LOADER)
    faults = [
        f"{key} has no effect here. " + (f"Use {remedy}." if remedy else "Remove it.")
        for key, _, value in changes(cfg, earlier)
        for prefix, remedy in unread.items()
        if key.startswith(prefix) and value not in ((), [])
    ]
    if faults:
        raise InputError("\n".join(dict.fromkeys(faults)))


def _unread(cfg: CfgNode) -> dict[str, str]:
    unread = UNREAD | dict.fromkeys(NEWER_KEYS.keys() - dict(flatten(get_cfg())).keys() - UNREAD.keys(), "")
    unread.pop("DATALOADER.REPEAT_SQRT", None)
    model, backbone = cfg.MODEL.META_ARCHITECTURE, cfg.MODEL.BACKBONE.NAME
    if model in ("YolactPlusPlus", "SkinSegmentor", "GeneralizedRCNN"):
        unread |= dict.fromkeys(OTHER_MODELS + (() if model == "GeneralizedRCNN" else RCNN), "")
    if backbone in (*OWN_BACKBONES, "build_timm_fpn_backbone"):
        unread |= UNREAD_BY_ENCODER | ({"MODEL.FPN.": ""} if backbone in OWN_BACKBONES else {})
    if cfg.SOLVER.LR_SCHEDULER_NAME == "WarmupCosineLR":
        unread |= dict.fromkeys(("SOLVER.STEPS", "SOLVER.GAMMA"), "it with WarmupMultiStepLR")
    if cfg.SOLVER.OPTIMIZER == "adamw":
        unread["SOLVER.NESTEROV"] = "it with SOLVER.OPTIMIZER sgd"
    return unread


def _as_lists(value: Any) -> Any:
    """YAML has no tuples."""
    return [_as_lists(item) for item in value] if isinstance(value, list | tuple) else value
