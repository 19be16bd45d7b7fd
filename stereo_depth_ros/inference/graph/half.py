"""FP16 inside the graph: the one way to ask for it that TensorRT 10, TensorRT 11 and TensorRT-RTX share.

Convolutions and matrix products run in FP16. Layout, activations and simple arithmetic stay in FP16 where their
inputs already are. All else is FP32: softmax, normalisation, sampling and whatever holds pixels of disparity.
"""

from __future__ import annotations

from dataclasses import replace

import numpy as np
from onnx import NodeProto, helper

from stereo_depth_ros.inference.graph.folding import StaticGraph

CONVOLUTIONS = frozenset({"Conv", "ConvTranspose"})
PRODUCTS = frozenset({"MatMul", "Gemm"})
VIEWS = frozenset({"Identity", "Reshape", "Flatten", "Squeeze", "Unsqueeze"})
LAYOUT = VIEWS | {"Transpose", "Concat", "Slice", "Split", "Gather", "Pad", "Expand", "DepthToSpace", "SpaceToDepth"}
ACTIVATIONS = frozenset({"Relu", "LeakyRelu", "PRelu", "Sigmoid", "Tanh", "Clip"})
_FOLLOWERS = LAYOUT | ACTIVATIONS | {"Add", "Sub", "Mul", "Max", "Min", "Abs", "Neg", "MaxPool", "Resize"}
_SMALLEST, _LARGEST = 1e-3, 16.0
"""Constants beyond these are guards against division by zero, masks or pixel coordinates, which FP16 spoils."""

_HALF, _SINGLE = np.dtype(np.float16), np.dtype(np.float32)


def to_half(source: StaticGraph) -> StaticGraph:
    """The same graph with the same inputs and outputs, in mixed precision."""
    graph = replace(source, nodes=[], constants=dict(source.constants), tensors=dict(source.tensors))
    for original in source.nodes:
        node = NodeProto()
        node.CopyFrom(original)
        # Resize's region and scales are FP32 whatever its image is.
        operands = [name for name in node.input[: 1 if node.op_type == "Resize" else None] if name]
        floats = [name for name in operands if source.dtype(name) == _SINGLE]
        precision = _HALF if floats and _suits_half(graph, node, floats) else _SINGLE
        for index, name in enumerate(node.input):
            if name in floats:
                node.input[index] = _as(graph, name, precision)
        for name in filter(None, node.output):
            if source.dtype(name) == _SINGLE:
                graph.tensors[name] = precision, source.shape(name)
        graph.nodes.append(node)
    return graph


def _suits_half(graph: StaticGraph, node: NodeProto, floats: list[str]) -> bool:
    if set(node.output) & set(graph.outputs):
        return False
    peaks = [float(np.abs(graph.constants[name]).max(initial=0)) for name in floats if name in graph.constants]
    if node.op_type in CONVOLUTIONS:
        return all(peak < np.finfo(_HALF).max for peak in peaks)
    if not all(peak == 0 or _SMALLEST <= peak <= _LARGEST for peak in peaks):
        return False
    if node.op_type in PRODUCTS:
        return True
    square = node.op_type == "Mul" and node.input[0] == node.input[1]
    variables = [name for name in floats if name not in graph.constants]
    return node.op_type in _FOLLOWERS and not square and {graph.dtype(name) for name in variables} == {_HALF}


def _as(graph: StaticGraph, name: str, precision: np.dtype[np.floating]) -> str:
    """The tensor in that precision. Each is converted once, however many nodes read it."""
    if graph.dtype(name) == precision:
        return name
    converted = f"{name}/{precision.name}"
    if converted in graph.tensors:
        return converted
    if name in graph.constants:
        graph.add_constant(converted, graph.constants[name].astype(precision))
    else:
        to = helper.np_dtype_to_tensor_dtype(precision)
        graph.nodes.append(helper.make_node("Cast", [name], [converted], converted, to=to))
        graph.tensors[converted] = precision, graph.shape(name)
    return converted
