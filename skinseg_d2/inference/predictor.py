"""A predictor turns one photo into its label map and lesions."""

import os
from contextlib import AbstractContextManager
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from ..photo.markers import check_positive, find_scale
from ..photo.read import Photo
from ..structures.card import ModelCard
from ..structures.findings import Findings, Size
from ..structures.looking import look
from ..structures.measuring import measure
from ..structures.segmentation import Segmentation
from ..utils.errors import InputError
from ..utils.files import file_digest
from .onnx_network import SUFFIX, OnnxNetwork

if TYPE_CHECKING:
    from ..runs.network import TorchNetwork

# This is enough for overlays, and met by a 12-megapixel JPEG decoded at a quarter of its size. Every caller
# decodes alike, so that a photo has the same figures in Python and in the commands.
LEAST_DECODED = (540, 540)


class Predictor:
    """`Predictor(model)(photo)` measures a photo given as a path or an RGB uint8 (H, W, 3) array.

    `model` is a run folder or an exported `.onnx` file. `device` is "auto", "cpu" or, for a run folder, a
    CUDA device. Real areas need `marker_mm`, the side of a marker in each photo, or a photo's own
    `pixels_per_mm`, which takes precedence.
    """

    def __init__(
        self, model: str | os.PathLike[str], device: str = "auto", *, marker_mm: float | None = None
    ) -> None:
        check_positive(marker_mm, "The marker's side")
        self.marker_mm = marker_mm
        self.card, self.network, weights = _load(Path(model), device)
        self.weights_digest = file_digest(weights)

    def __call__(
        self, photo: str | os.PathLike[str] | np.ndarray | Photo, *, pixels_per_mm: float | None = None
    ) -> Segmentation:
        check_positive(pixels_per_mm, "pixels_per_mm")
        if isinstance(photo, np.ndarray):
            if photo.dtype != np.uint8 or photo.ndim != 3 or photo.shape[2] != 3 or not photo.size:
                raise InputError(f"Expected an RGB uint8 (H, W, 3) array, got {photo.dtype} {photo.shape}.")
            photo = Photo(photo, (photo.shape[0], photo.shape[1]))
        elif not isinstance(photo, Photo):
            photo = self.read(Path(photo))
        found = self.segment(photo)
        if self.marker_mm or pixels_per_mm:
            return found.scaled(find_scale(photo, self.marker_mm, pixels_per_mm))
        return found

    def segment(self, photo: Photo) -> Segmentation:
        return measure(photo, self.card, self.network)

    def read(self, path: Path, at_least: Size = LEAST_DECODED) -> Photo:
        return self.card.framing.read(path, at_least)

    def find(self, photo: Photo) -> Findings:
        return look(photo, self.card.framing, self.card.class_names, self.network)

    def sharing_cores(self, threads: int) -> AbstractContextManager:
        """Within this context, that many new threads can call the predictor at once."""
        return self.network.sharing_cores(threads)


def _load(path: Path, device: str) -> tuple[ModelCard, "TorchNetwork | OnnxNetwork", Path]:
    if path.is_dir():
        from ..runs.folder import RunFolder  # imports torch, which an exported model does without

        return *RunFolder(path).load_network(device), RunFolder(path).best
    if not path.exists() or path.suffix.lower() != SUFFIX:
        fault = "is not a run folder or an exported model" if path.exists() else "does not exist"
        raise InputError(f"{path} {fault}. Give the OUTPUT_DIR of a training run, or an {SUFFIX} file.")
    if device not in ("auto", "cpu"):
        raise InputError(f"An exported model runs on the CPU. For {device}, give the run folder.")
    network = OnnxNetwork(path.read_bytes(), str(path))
    return network.card, network, path
