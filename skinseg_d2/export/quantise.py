"""The heavy layers of an exported graph become 8-bit integers here."""

import logging
from collections.abc import Iterable, Iterator
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import onnx
from onnxruntime import quantization

from ..inference.onnx_network import INPUT

HEAVY_PARTS = ("/backbone/", "/protonet/", "/head/", "/decoder/")
# These give scores and positions, which need more than 256 levels.
EXACT_LAYERS = ("/class_layer", "/conv_offset_mask", "/protonet/output")
# With all 8 bits, sums overflow on a CPU without VNNI.
WEIGHTS = {"per_channel": True, "reduce_range": True}


class _Windows(quantization.CalibrationDataReader):
    def __init__(self, windows: Iterable[np.ndarray]) -> None:
        self.windows = iter(windows)

    def get_next(self) -> dict[str, np.ndarray] | None:
        window = next(self.windows, None)
        return None if window is None else {INPUT: window[None]}


def to_int8(exported: bytes, windows: Iterable[np.ndarray]) -> bytes:
    """Convolutions take the ranges that RGB `windows` (S, S, 3) give. Matrix products measure their own.

    That is quicker for them, as their results stay in float32, and truer on photos unlike these.
    """
    graph = onnx.load_from_string(exported)
    heavy = list(_heavy_nodes(graph.graph))
    products = [node.name for node in heavy if node.op_type == "MatMul"]
    logging.disable(logging.WARNING)  # It advises the QDQ format, which runs ConvNeXt at half the speed.
    try:
        with TemporaryDirectory() as scratch:
            file = Path(scratch, "int8.onnx")
            quantization.quantize_static(
                graph,
                file,
                _Windows(windows),
                quantization.QuantFormat.QOperator,
                nodes_to_quantize=[node.name for node in heavy if node.op_type != "MatMul"],
                activation_type=quantization.QuantType.QUInt8,
                **WEIGHTS,
            )
            if products:  # An empty list would mean all.
                quantization.quantize_dynamic(onnx.load(file), file, nodes_to_quantize=products, **WEIGHTS)
            return file.read_bytes()
    finally:
        logging.disable(logging.NOTSET)


def _heavy_nodes(graph: onnx.GraphProto) -> Iterator[onnx.NodeProto]:
    """Matrix products and convolutions are heavy, except the first and the depthwise ones."""
    shapes = {weight.name: weight.dims for weight in graph.initializer}
    made: set[str] = set()
    for node in graph.node:
        if not node.name.startswith(HEAVY_PARTS) or any(layer in node.name for layer in EXACT_LAYERS):
            continue
        has_weights = all(name in shapes for name in node.input[1:])
        if node.op_type in ("Conv", "MatMul") and has_weights and shapes[node.input[1]][1] > 3:
            made.update(node.output)
            yield node
        elif node.op_type == "Relu" and node.input[0] in made:  # It becomes the lower end of the range.
            yield node
