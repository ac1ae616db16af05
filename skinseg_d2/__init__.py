"""This package measures skin lesions in ordinary photos.

The names below load on first use, so that exported models and `skinseg --help` do without torch.
Taking any but `Predictor` registers the models and the datasets with Detectron2.
"""

import os
from importlib import import_module
from typing import Any

# ONNX Runtime and huggingface_hub would otherwise report on their use. Each reads this on import.
os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")

_HOMES = {
    "Predictor": "inference.predictor",
    "add_skinseg_config": "config",
    "metadata_of": "config",
    "load_config": "config_loader",
    "config_of_run": "runs.folder",
    "Trainer": "engine.trainer",
    "BCPHook": "semi.hook",
    "SkinMapper": "semi.sources",
    "build_optimizer": "runs.build",
    "SEMANTIC_HEAD_REGISTRY": "modeling",
    "register_coco": "data.catalog",
    "InstanceAPEvaluator": "evaluation",
    "LabelMapEvaluator": "evaluation",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    if name != "Predictor":
        import_module(".runs", __name__)
    return getattr(import_module(f".{_HOMES[name]}", __name__), name)
