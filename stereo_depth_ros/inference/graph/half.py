"""FP16 inside the graph: the one way to ask for it that TensorRT 10, TensorRT 11 and TensorRT-RTX share.

Convolutions and matrix products run in FP16, and what follows them stays in FP16 until it is summed or meets a tensor
that needs FP32. Those are the images' grey levels, pixels of disparity, coordinates, and whatever is made from them.
"""

from __future__ import annotations

import numpy as np
from onnx import NodeProto, helper

from stereo_depth_ros.inference.graph.folding import StaticGraph

CONVOLUTIONS = frozenset({"Conv", "ConvTranspose"})
PRODUCTS = frozenset({"MatMul", "Gemm"})
VIEWS = frozenset({"Identity", "Reshape", "Flatten", "Squeeze", "Unsqueeze"})
LAYOUT = VIEWS | {"Transpose", "Concat", "Slice", "Split", "Gather", "Pad", "Expand", "DepthToSpace", "SpaceToDepth"}
ACTIVATIONS = frozenset({"Relu", "LeakyRelu", "PRelu", "Sigmoid", "Tanh", "Clip"})
_SELECTIONS = frozenset({"GatherElements", "Where", "Max", "Min", "ReduceMax", "ReduceMin", "MaxPool"})
_COMPARISONS = frozenset({"Less", "LessOrEqual", "Greater", "GreaterOrEqual"})
_ARITHMETIC = frozenset({"Add", "Sub", "Mul", "Abs", "Neg", "AveragePool", "Resize"})
_FOLLOWERS = LAYOUT | ACTIVATIONS | _SELECTIONS | _COMPARISONS | _ARITHMETIC
_STORED_IN_HALF = frozenset({"Softmax", "Softplus"})
"""They exponentiate in FP32, but their results are no larger than their inputs, or than 1."""
_SMALLEST, _LARGEST = 1e-3, 16.0
"""Constants beyond these are guards against division by zero, masks or pixel coordinates, which FP16 spoils."""

HALF, SINGLE = np.dtype(np.float16), np.dtype(np.float32)


def to_half(source: StaticGraph) -> StaticGraph:
    """The same graph with the same inputs and outputs, in mixed precision."""
    graph, precise = source.without_nodes(), _precise_tensors(source)
    for original in source.nodes:
        node = NodeProto()
        node.CopyFrom(original)
        floats = _floats(source, node)
        is_output = not set(node.output).isdisjoint(source.outputs)
        precision = HALF if not is_output and _suits_half(graph, node, floats, precise) else SINGLE
        for index, name in enumerate(node.input):
            if name in floats:
                node.input[index] = _as(graph, name, precision)
        for name in filter(None, node.output):
            if source.dtype(name) == SINGLE:
                graph.tensors[name] = precision, source.shape(name)
        graph.nodes.append(node)
        if node.op_type in _STORED_IN_HALF and not is_output and node.output[0] not in precise:
            name, node.output[0] = node.output[0], f"{node.output[0]}/unrounded"
            graph.tensors[node.output[0]], graph.tensors[name] = graph.tensors[name], (HALF, source.shape(name))
            graph.nodes.append(_cast(node.output[0], name, HALF))
    return graph


def _floats(source: StaticGraph, node: NodeProto) -> list[str]:
    """Resize's region and scales are FP32 whatever its image is."""
    operands = node.input[: 1 if node.op_type == "Resize" else None]
    return [name for name in operands if name and source.dtype(name) == SINGLE]


def _precise_tensors(source: StaticGraph) -> set[str]:
    """Those on which no arithmetic is done in FP16. A convolution's result is a feature, and no longer one of them."""
    precise = set(source.inputs)
    floors = {node.output[0]: node.input[0] for node in source.nodes if node.op_type == "Floor"}
    for node in source.nodes:
        floats = _floats(source, node)
        is_fraction = node.op_type == "Sub" and floors.get(node.input[1]) == node.input[0]
        peaks = (float(np.abs(source.constants[name]).max(initial=0)) for name in floats if name in source.constants)
        if node.op_type in CONVOLUTIONS or is_fraction:
            continue
        if not floats or precise.intersection(floats) or any(0 < peak < _SMALLEST or peak > _LARGEST for peak in peaks):
            precise.update(node.output)
    return precise


def _suits_half(graph: StaticGraph, node: NodeProto, floats: list[str], precise: set[str]) -> bool:
    kind, variables = node.op_type, [name for name in floats if name not in graph.constants]
    if kind in CONVOLUTIONS:
        weights = (graph.constants[name] for name in floats if name in graph.constants)
        return all(np.abs(weight).max() < np.finfo(HALF).max for weight in weights)
    if node.output[0] in precise:
        return False
    if kind in PRODUCTS:
        return True
    if kind == "Mul" and node.input[0] == node.input[1]:
        return False  # the square of a feature can overflow, and that of a probability underflows
    if kind == "Mul":  # a factor that is broadcast follows the tensor that it scales
        variables = [name for name in variables if graph.size(name) == max(map(graph.size, variables))]
    return kind in _FOLLOWERS and {graph.dtype(name) for name in variables} == {HALF}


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
        graph.nodes.append(_cast(name, converted, precision))
        graph.tensors[converted] = precision, graph.shape(name)
    return converted


def _cast(source: str, result: str, precision: np.dtype[np.floating]) -> NodeProto:
    return helper.make_node("Cast", [source], [result], result, to=helper.np_dtype_to_tensor_dtype(precision))
