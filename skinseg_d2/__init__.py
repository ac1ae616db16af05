"""Measure skin lesions in ordinary photos.

The names below load on first use, so that exported models and `skinseg --help` do without torch.
Taking any but `Predictor` registers the models and the datasets with Detectron2.
"""

import os
from importlib import import_module
from typing import Any

# ONNX Runtime would otherwise report on its use, from the moment it is imported.
os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")

_HOMES = {
    "Predictor": "inference.predictor",
    "add_skinseg_config": "config",
    "load_config": "config_loader",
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
