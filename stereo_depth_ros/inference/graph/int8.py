"""INT8 convolutions for the CPU, from the ranges that `stereo-train export` stores in a model file.

Only a convolution's own input and weights are rounded. Its result, and any shortcut around it, stay in FP32.
"""

from collections.abc import Mapping

import numpy as np
from onnx import NodeProto

from stereo_depth_ros.errors import ModelError
from stereo_depth_ros.inference.graph.folding import StaticGraph
from stereo_depth_ros.inference.graph.rewriting import Rewriter, rewrite
from stereo_depth_ros.inference.model_file import InputRange

_LARGEST_WEIGHT = 63
"""Without VNNI a processor adds two products of a byte and a weight in 16 bits, which larger weights would overflow."""


def to_int8(graph: StaticGraph, ranges: Mapping[str, InputRange]) -> StaticGraph:
    def rule(op: Rewriter, node: NodeProto) -> str | None:
        if node.op_type != "Conv" or node.input[1] not in ranges:
            return None
        return quantised_convolution(op, node, ranges[node.input[1]])

    return rewrite(graph, rule)


def quantised_convolution(op: Rewriter, node: NodeProto, found: InputRange) -> str:
    """Each input channel has a step of its own. The weights take it over, since a kernel knows only one for all."""
    source, name, *bias = node.input
    weight = op.graph.constants[name]
    if len(found.limits) != weight.shape[1]:
        raise ModelError(f"the model's INT8 ranges do not fit its weight '{name}'; export it again")
    integer = np.int8 if found.signed else np.uint8
    steps = np.array(found.limits) / np.iinfo(integer).max
    rounded = op("QuantizeLinear", source, op.constant(steps), op.constant(np.zeros(len(steps)), integer), axis=1)
    counts = op("DequantizeLinear", rounded, op.constant(1), op.constant(0, integer))

    filters = (weight.reshape(*weight.shape[:2], -1) * steps[:, None]).reshape(len(weight), -1)
    scales = np.maximum(np.abs(filters).max(1), 1e-20) / _LARGEST_WEIGHT
    integers = op.constant(np.round(filters / scales[:, None]).reshape(weight.shape), np.int8)
    return op.copy(node, counts, op("DequantizeLinear", integers, op.constant(scales), axis=0), *bias)
