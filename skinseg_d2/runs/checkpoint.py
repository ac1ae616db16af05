"""Checkpoints that are written whole or not at all, run no code when read, and must fit their model."""

import io
import logging
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import torch
from detectron2.checkpoint import DetectionCheckpointer
from detectron2.checkpoint.c2_model_loading import align_and_update_state_dicts
from detectron2.utils.file_io import PathManager
from torch import Tensor, nn

from ..modeling.yolact.official import is_official, rename_official
from ..utils.errors import InputError
from ..utils.files import atomic_write

MODEL_ZOO = ("detectron2://", "https://dl.fbaipublicfiles.com/detectron2/")
ZOO_STEM = "backbone.bottom_up.stem.conv1.weight"
CLASS_LAYERS = ("class_layer.", "box_predictor.", "mask_head.predictor.")
ENCODERS = ("backbone.bottom_up.", "backbone.body.", "backbone.blocks.")

logger = logging.getLogger(__name__)


def write_checkpoint(path: Path, checkpoint: dict[str, Any]) -> None:
    # Through memory, as torch turns a full disk into an error that names neither disk nor file.
    buffer = io.BytesIO()
    torch.save(checkpoint, buffer)
    with atomic_write(path) as file:
        file.write(buffer.getbuffer())


def read_checkpoint(source: str | Path) -> dict[str, Any]:
    """A dict with the weights under `model`, from a path or a URL."""
    source = str(source)
    is_pickle = source.endswith(".pkl")
    if is_pickle and (not source.startswith(MODEL_ZOO) or ".." in source):
        raise InputError(
            f"{source}: a .pkl file can run code, so it loads only from Detectron2's model zoo. "
            "Give its detectron2:// address, or a .pth file."
        )
    try:
        path = PathManager.get_local_path(source)
        if is_pickle:
            checkpoint = DetectionCheckpointer(nn.Module())._load_file(path) | {"reads_bgr": True}
        else:
            checkpoint = torch.load(path, map_location="cpu", weights_only=True)
    except OSError as error:
        raise InputError(f"{source} cannot be read ({error}). Check the path or the connection.") from None
    except Exception:  # Unpickling what is no pickle raises nearly anything.
        raise InputError(f"{source} is damaged, or holds more than weights and could run code.") from None
    if not isinstance(checkpoint, dict) or "model" not in checkpoint:
        checkpoint = {"model": checkpoint}
    weights = checkpoint["model"]
    if not isinstance(weights, dict) or not all(
        isinstance(name, str) and isinstance(value, Tensor | np.ndarray) for name, value in weights.items()
    ):
        raise InputError(f'{source} holds no named weights, neither at its top nor under "model".')
    return checkpoint


def load_weights(
    model: nn.Module, checkpoint: dict[str, Any], source: str, fresh: Sequence[str] = ()
) -> None:
    """Loads every layer but those with a part of `fresh` in their names, or names what does not fit."""
    own = model.state_dict()
    weights = {name: torch.as_tensor(value) for name, value in checkpoint["model"].items()}
    if is_official(weights):
        weights = rename_official(weights)
    if checkpoint.get("matching_heuristics"):
        weights = align_and_update_state_dicts(own, weights, checkpoint.get("__author__") == "Caffe2")
    if checkpoint.get("reads_bgr") and ZOO_STEM in weights:
        weights[ZOO_STEM] = weights[ZOO_STEM].flip(1)  # Photos are RGB everywhere here.
    wanted = [name for name in own if not any(part in name for part in fresh)]
    unfit = [
        name
        for name in wanted
        if (weights[name].shape != own[name].shape if name in weights else "num_batches_tracked" not in name)
    ]
    # A deeper encoder has all the layers of a shallower one, and so does one with more of them deformable.
    unfit += [name for name in weights if name.startswith(ENCODERS) and name not in own]
    if unfit:
        raise InputError(
            f"{source} does not fit this model: {len(unfit)} tensors are missing, extra or of another shape, "
            f"such as {', '.join(unfit[:3])}. Use the config that it was trained with."
        )
    model.load_state_dict({name: weights[name] for name in wanted if name in weights}, strict=False)
    if layers := sorted({name.rpartition(".")[0] for name in own.keys() - wanted}):
        logger.info(f"Starting afresh, not from {source}: {', '.join(layers)}")


def transfer_weights(model: nn.Module, source: str, class_names: Sequence[str], encoder_only: bool) -> None:
    """The start of training: all of `source` if it knows the same classes, else all but the class layers."""
    checkpoint = read_checkpoint(source)
    fresh: Sequence[str] = ()
    if encoder_only:
        fresh = [name for name in model.state_dict() if not name.startswith(ENCODERS)]
    elif tuple(checkpoint.get("card", {}).get("class_names", ())) != tuple(class_names):
        fresh = CLASS_LAYERS
    load_weights(model, checkpoint, source, fresh)


def weights_of(model: nn.Module) -> dict[str, Tensor]:
    return {name: tensor.cpu() for name, tensor in model.state_dict().items()}
