"""A missing Detectron2 gets a message that says how to install it."""

from importlib.util import find_spec


def require_detectron2() -> None:
    if find_spec("detectron2") is None:
        raise ModuleNotFoundError(
            "This needs Detectron2, which is not on PyPI. Run `make env` in a checkout of skinseg_d2, or "
            "`conda install -c conda-forge detectron2`, then `pip install timm`. A model exported to ONNX "
            "predicts without it.",
            name="detectron2",
        )
