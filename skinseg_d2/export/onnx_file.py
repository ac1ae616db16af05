"""A run folder becomes one ONNX file or one page, which is written only if it agrees with PyTorch."""
# ruff: noqa: E402

import io
import json
import warnings
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from ..utils.requirements import require_detectron2

require_detectron2()

import onnx
import torch
from torch import Tensor, nn

from ..inference.onnx_network import CARD_KEY, INPUT, SUFFIX, OnnxNetwork
from ..labels.dataset import LabelledPhoto, spread
from ..modeling.window_model import WindowModel
from ..photo.read import find_photos
from ..runs.folder import RunFolder
from ..runs.network import TorchNetwork
from ..structures.card import ModelCard
from ..structures.findings import Findings
from ..utils.errors import InputError
from ..utils.files import atomic_write
from .checks import (
    MAX_PHOTOS,
    labelled_val_photos,
    labels_of,
    lesion_agreement,
    scan_with_each,
    true_dice,
    val_photos,
)
from .page_code import packages
from .page_file import PAGE_SUFFIX, to_page
from .quantise import to_int8

OPSET = 17
MIN_DICE = 0.99
MAX_INT8_FALL = 0.005
CALIBRATION_PHOTOS = 32
CALIBRATION_WINDOWS = 8  # of each photo


@dataclass(frozen=True)
class Exported:
    path: Path
    photos: int
    dice: dict[str, float]
    int8_change: float | None = None

    def __str__(self) -> str:
        figures = ", ".join(f"{value:.4f} ({name})" for name, value in self.dice.items())
        change = "" if self.int8_change is None else f" On val, int8 changes Dice by {self.int8_change:+.4f}."
        return (
            f"Wrote {self.path}, {self.path.stat().st_size / 1e6:.1f} MB. "
            f"Lesion Dice against PyTorch on {self.photos} photos: {figures}.{change}"
        )


def export_run(
    folder: Path, out: Path | None = None, photos: Sequence[Path] = (), int8: bool = False
) -> Exported:
    """The export goes to `out`, or to `model.onnx` in the run. `photos`, or their folders, replace val."""
    run, out = RunFolder(folder), out or folder / f"model{SUFFIX}"
    is_page = out.suffix.lower() == PAGE_SUFFIX
    if not (is_page or out.suffix.lower() == SUFFIX) or out.is_dir():
        raise InputError(
            f"{out} is no name for the exported model. Give a file name that ends in {SUFFIX}, or in "
            f"{PAGE_SUFFIX} for a page."
        )
    card, network = run.load_network("cpu", "float32")
    if not isinstance(network.model, WindowModel):
        raise InputError(
            f"{folder} holds a Mask R-CNN, and only YOLACT++ and the semantic model export. "
            "Predict from the run folder instead."
        )
    if int8 and photos:
        raise InputError("--int8 is calibrated and checked on the run's val set. Leave out --photos.")
    val = labelled_val_photos(run) if int8 else []
    checked = [photo.path for photo in val] or _photos_to_check(run, photos)
    if is_page:
        packages()  # If npm fails, it does so before the slow check.
    files = [to_onnx(network, card)]
    if int8:
        files.append(quantise(files[0], card, spread(checked, CALIBRATION_PHOTOS)))
    exported = [OnnxNetwork(file, str(out)) for file in files]
    expected, *found = scan_with_each(card, [network, *exported], checked)
    dice = [lesion_agreement(card, expected, findings) for findings in found]
    _check_agreement(dice[0], out, len(checked))
    change = _int8_change(card, val, expected, found[1], out) if int8 else None
    with atomic_write(out) as file:
        file.write(to_page(files[-1], exported[-1].card) if is_page else files[-1])
    return Exported(out, len(checked), dice[-1], change)


def _check_agreement(dice: dict[str, float], out: Path, photos: int) -> None:
    if not dice:
        raise InputError(
            f"{out} was not written: the model marks no lesion in the {photos} photos, so they cannot "
            "check the export. Give --photos in which it finds some."
        )
    if min(dice.values()) < MIN_DICE:
        raise InputError(
            f"{out} was not written: its lesions agree with PyTorch's to Dice {min(dice.values()):.4f}, "
            f"under {MIN_DICE}. Predict from the run folder instead."
        )


def _int8_change(
    card: ModelCard, val: list[LabelledPhoto], exact: Sequence[Findings], int8: Sequence[Findings], out: Path
) -> float:
    sizes = [photo.size for photo in val]
    before, after = (
        true_dice(val, card.class_names, map(partial(labels_of, card), found, sizes))
        for found in (exact, int8)
    )
    if not before - after < MAX_INT8_FALL:
        raise InputError(
            f"{out} was not written: int8 lowers Dice on val by {before - after:.4f}, and the limit is "
            f"{MAX_INT8_FALL}. Export without --int8."
        )
    return after - before


def quantise(exported: bytes, card: ModelCard, paths: Sequence[Path]) -> bytes:
    """These photos calibrate the int8 graph. Its name says int8, as the card's figures are float32's."""
    windows = (
        window
        for photo in map(card.framing.read, paths)
        for window in spread(
            card.framing.windows(photo.pixels, card.framing.working_size(photo.size)), CALIBRATION_WINDOWS
        )
    )
    return _with_card(to_int8(exported, windows), replace(card, name=f"{card.name} (int8)"))


def _photos_to_check(run: RunFolder, given: Sequence[Path]) -> list[Path]:
    if given:
        if found := find_photos(given):
            return spread([path for path, _ in found], MAX_PHOTOS)
        raise InputError(f"No photos in {', '.join(map(str, given))}. Give --photos some that show lesions.")
    try:
        return val_photos(run)
    except InputError as error:
        raise InputError(
            f"The export is checked on the run's val photos. {error} Or give --photos, a few photos with "
            "lesions; they need no labels."
        ) from None


class _OneWindow(nn.Module):
    def __init__(self, network: TorchNetwork) -> None:
        super().__init__()
        self.model, self.infer = network.model, network.infer

    def forward(self, windows: Tensor) -> dict[str, Tensor]:
        return self.infer(windows.permute(0, 3, 1, 2))[0]


@torch.no_grad()
def to_onnx(network: TorchNetwork, card: ModelCard) -> bytes:
    """A float32 `network` on the CPU becomes a graph for one window, with `card` in its metadata."""
    graph, file = _OneWindow(network).eval(), io.BytesIO()
    example = torch.zeros(1, card.framing.window, card.framing.window, 3, dtype=torch.uint8)
    names = list(graph(example))
    with warnings.catch_warnings():
        # They say that the tracer is the older exporter, and that the window's size becomes a constant.
        warnings.simplefilter("ignore")
        torch.onnx.export(
            graph,
            (example,),
            file,  # type: ignore[arg-type]
            input_names=[INPUT],
            output_names=names,
            dynamic_axes={
                name: {0: "detections"} for name in names if name not in ("probabilities", "strangeness")
            },
            opset_version=OPSET,
            dynamo=False,
        )
    return _with_card(file.getvalue(), card)


def _with_card(graph: bytes, card: ModelCard) -> bytes:
    exported = onnx.load_from_string(graph)
    onnx.helper.set_model_props(exported, {CARD_KEY: json.dumps(card.to_json())})
    onnx.checker.check_model(exported)
    return exported.SerializeToString()
