"""ONNX Runtime turns windows into findings with an exported model, and needs no torch."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import cv2
import numpy as np

from ..structures.card import ModelCard
from ..structures.findings import Findings
from ..utils.errors import InputError

SUFFIX = ".onnx"
CARD_KEY = "skinseg_card"
INPUT = "windows"
FATAL_ONLY = 4


class OnnxNetwork:
    def __init__(self, model: bytes, source: str) -> None:
        """`source` names the file in messages."""
        self.model, self.source = model, source
        self.session = _open_session(model, source)
        self.card = _read_card(self.session, source)
        self.output_names = [output.name for output in self.session.get_outputs()]

    def __call__(self, windows: np.ndarray) -> list[Findings]:
        # One at a time, since each window has its own number of detections.
        outputs = (self.session.run(None, {INPUT: window[None]}) for window in windows)
        size = windows.shape[1], windows.shape[2]
        return [
            Findings.from_arrays(dict(zip(self.output_names, arrays, strict=True)), size)
            for arrays in outputs
        ]

    @contextmanager
    def sharing_cores(self, threads: int) -> Iterator[None]:
        """Divides the cores among `threads` callers, as `TorchNetwork` does."""
        whole = self.session
        if threads > 1:
            self.session = _open_session(self.model, self.source, max(cv2.getNumberOfCPUs() // threads, 1))
        try:
            yield
        finally:
            self.session = whole


def _open_session(model: bytes, source: str, cores: int = 0) -> Any:
    """With no `cores`, the session uses all of them."""
    try:
        import onnxruntime
    except ModuleNotFoundError:
        raise InputError(f"{source} needs ONNX Runtime: `pip install onnxruntime`.") from None
    options = onnxruntime.SessionOptions()
    options.log_severity_level = FATAL_ONLY
    options.intra_op_num_threads = cores
    # Between windows, its waiting threads would otherwise spin on the cores that decode and write photos.
    options.add_session_config_entry("session.force_spinning_stop", "1")
    try:
        return onnxruntime.InferenceSession(model, options, ["CPUExecutionProvider"], enable_fallback=False)
    except Exception:  # ONNX Runtime's errors share no narrower base.
        raise InputError(
            f"{source} is damaged, or is no model that ONNX Runtime {onnxruntime.__version__} can run. "
            "Give a file that `skinseg export` wrote."
        ) from None


def _read_card(session: Any, source: str) -> ModelCard:
    foreign = InputError(
        f"{source} is not a model as `skinseg export` writes it, with its classes and thresholds inside. "
        "Export the run folder again."
    )
    try:
        card = ModelCard.from_json(json.loads(session.get_modelmeta().custom_metadata_map[CARD_KEY]))
    except (json.JSONDecodeError, KeyError, TypeError):
        raise foreign from None
    side = card.framing.window
    if [(taken.name, taken.shape) for taken in session.get_inputs()] != [(INPUT, [1, side, side, 3])]:
        raise foreign
    return card
