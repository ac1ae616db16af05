"""Checkpoints are written whole or not at all, run no code when read, and must fit their model."""

import io
import logging
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np
import torch
from detectron2.checkpoint import DetectionCheckpointer
from detectron2.checkpoint.c2_model_loading import align_and_update_state_dicts
from detectron2.config import CfgNode
from detectron2.utils.file_io import PathManager
from torch import Tensor, nn

from ..config import class_names_in
from ..modeling.parts import class_layers_of, encoder_of, prefix_of
from ..modeling.yolact.official import is_official, rename_official
from ..utils.errors import InputError
from ..utils.files import atomic_write

MODEL_ZOO = ("detectron2://", "https://dl.fbaipublicfiles.com/detectron2/")
ZOO_STEM = "backbone.bottom_up.stem.conv1.weight"
MAX_STAGES_APART = 2

logger = logging.getLogger(__name__)


def write_checkpoint(path: Path, checkpoint: dict[str, Any]) -> None:
    # Through memory, as torch turns a full disk into an error that names neither disk nor file.
    buffer = io.BytesIO()
    torch.save(checkpoint, buffer)
    with atomic_write(path) as file:
        file.write(buffer.getbuffer())


def read_checkpoint(source: str | Path) -> dict[str, Any]:
    """Returns a dict with the weights under `model`, from a path or a URL."""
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
            checkpoint = DetectionCheckpointer(nn.Module())._load_file(path)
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


def load_weights(model: nn.Module, checkpoint: dict[str, Any], source: str, colour_order: str = "") -> None:
    """Loads every layer, or names what does not fit."""
    _load(model, _named_as_ours(model, checkpoint, source, colour_order), source, fresh=())


def transfer_weights(model: nn.Module, checkpoint: dict[str, Any], cfg: CfgNode) -> bool:
    """Training starts from all of MODEL.WEIGHTS, from all but their class layers, or from their encoder.

    Returns whether the encoder has stages that they lack.
    """
    source, own = cfg.MODEL.WEIGHTS, model.state_dict()
    weights = _named_as_ours(model, checkpoint, source, cfg.MODEL.WEIGHTS_FORMAT)
    if not cfg.MODEL.ENCODER_ONLY:
        is_same_task = tuple(checkpoint.get("card", {}).get("class_names", ())) == class_names_in(cfg)
        fresh = () if is_same_task else tuple(prefix_of(layer, model) for layer in class_layers_of(model))
        _load(model, weights, source, fresh)
        return False

    # The encoder may lie elsewhere in the other model: wherever its first layer does.
    ours = prefix_of(encoder_of(model), model)
    first = next(name for name in own if name.startswith(ours)).removeprefix(ours)
    theirs = next((name.removesuffix(first) for name in weights if name.endswith(f".{first}")), ours)
    weights = {ours + name.removeprefix(theirs): w for name, w in weights.items() if name.startswith(theirs)}

    def stages(names: Iterable[str]) -> set[str]:
        parts = (name.removeprefix(ours).split(".")[:2] for name in names if name.startswith(ours))
        return {f"{ours}{'.'.join(part)}." for part in parts}

    # A model without its coarsest features has no last stage.
    absent, spare = stages(own) - stages(weights), stages(weights) - stages(own)
    if len(absent) + len(spare) > MAX_STAGES_APART:
        absent = spare = set()
    weights = {name: value for name, value in weights.items() if not name.startswith(tuple(spare))}
    _load(model, weights, source, (*absent, *(name for name in own if not name.startswith(ours))))
    return bool(absent)


def _named_as_ours(
    model: nn.Module, checkpoint: dict[str, Any], source: str, colour_order: str
) -> dict[str, Tensor]:
    weights = {name: torch.as_tensor(value) for name, value in checkpoint["model"].items()}
    if is_official(weights):
        weights = rename_official(weights)
    if checkpoint.get("matching_heuristics"):
        is_caffe2 = checkpoint.get("__author__") == "Caffe2"
        weights = align_and_update_state_dicts(model.state_dict(), weights, is_caffe2)
    # Our models read RGB, but Detectron2's own ResNet is trained on either order, and mostly on BGR.
    if ZOO_STEM in weights and "card" not in checkpoint:
        if not (colour_order := colour_order or ("BGR" if source.startswith(MODEL_ZOO) else "")):
            raise InputError(
                f"{source} does not say whether it was trained on BGR or RGB photos. Set "
                "MODEL.WEIGHTS_FORMAT to the INPUT.FORMAT of its training; Detectron2's default is BGR."
            )
        if colour_order == "BGR":
            weights[ZOO_STEM] = weights[ZOO_STEM].flip(1)
    return weights


def _load(model: nn.Module, weights: dict[str, Tensor], source: str, fresh: tuple[str, ...]) -> None:
    own, encoder = model.state_dict(), prefix_of(encoder_of(model), model)
    wanted = [name for name in own if not name.startswith(fresh)]
    unfit = [
        name
        for name in wanted
        if (weights[name].shape != own[name].shape if name in weights else "num_batches_tracked" not in name)
    ]
    # A deeper encoder has all the layers of a shallower one, and so does one with more of them deformable.
    unfit += [name for name in weights if name.startswith(encoder) and name not in own]
    if unfit:
        raise InputError(
            f"{source} does not fit this model: {len(unfit)} tensors are missing, extra or of another shape, "
            f"such as {', '.join(unfit[:3])}. Use the config that it was trained with."
        )
    model.load_state_dict({name: weights[name] for name in wanted if name in weights}, strict=False)
    if layers := sorted({name.rpartition(".")[0] for name in own.keys() - wanted}):
        logger.info(f"Starting afresh, not from {source}: {', '.join(layers)}")


def weights_of(model: nn.Module) -> dict[str, Tensor]:
    return {name: tensor.cpu() for name, tensor in model.state_dict().items()}
