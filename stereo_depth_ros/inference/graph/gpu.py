"""The graph that TensorRT is given. A frame's time on a GPU follows the bytes that its kernels read and write.

TensorRT melts pointwise operators, gathers and sums into their neighbours, but gives a matrix product, a pooling or a
sampling its own kernel, with inputs and result in memory. So these are spelled out in operators of the first kind.
"""

from functools import partial, reduce
from typing import Any

import numpy as np
from onnx import NodeProto

from stereo_depth_ros.inference.graph.folding import StaticGraph, attributes_of
from stereo_depth_ros.inference.graph.half import HALF, to_half
from stereo_depth_ros.inference.graph.pointwise import doubling_convolution, merged_heads, merged_sum
from stereo_depth_ros.inference.graph.rewriting import Rewriter, plane_repeats, rewrite
from stereo_depth_ros.inference.graph.sampling import gathered_rows

_MOST_TERMS = 24
"""In each sum of a matrix product. Longer ones are left to the tensor cores."""
_LARGEST_WINDOW = 25
_LARGEST_ON_ONE_PLANE = 4
"""There, a larger window saves little, and slows the build."""


def for_gpu(graph: StaticGraph) -> StaticGraph:
    rules = gathered_rows, small_pooling, merged_heads, merged_sum, doubling_convolution, expansion
    return rewrite(to_half(rewrite(graph, *rules)), short_product)


def expansion(op: Rewriter, node: NodeProto) -> str | None:
    """Repeating the pixels of a single plane is a broadcast, which is never stored."""
    if not (factors := plane_repeats(op.source, node)):
        return None
    *_, height, width = op.source.shape(node.input[0])
    spread = op.reshape(node.input[0], height, 1, width, 1), op.integers(height, factors[0], width, factors[1])
    return op.reshape(op("Expand", *spread), *op.source.shape(node.output[0]))


def small_pooling(op: Rewriter, node: NodeProto) -> str | None:
    """The average over a small window is a sum of slices."""
    if node.op_type != "AveragePool":
        return None
    given: dict[str, Any] = {"strides": [1, 1], "pads": [0] * 4, "count_include_pad": 0} | attributes_of(node)
    window, strides, pads = given["kernel_shape"], given["strides"], given["pads"]
    largest = _LARGEST_WINDOW if op.source.shape(node.input[0])[1] > 1 else _LARGEST_ON_ONE_PLANE
    if len(window) != 2 or np.prod(window) > largest or given.get("ceil_mode") or "auto_pad" in given:
        return None
    if any(pads) and not given["count_include_pad"]:
        return None
    span = (np.array(op.source.shape(node.output[0])[2:]) - 1) * strides + 1

    padded = op("Pad", node.input[0], op.integers(0, 0, *pads[:2], 0, 0, *pads[2:]))
    slices = (
        op("Slice", padded, op.integers(*start), op.integers(*start + span), op.integers(2, 3), op.integers(*strides))
        for start in np.ndindex(*window)
    )
    return op("Mul", reduce(partial(op, "Add"), slices), op.constant(1 / np.prod(window)))


def short_product(op: Rewriter, node: NodeProto) -> str | None:
    """An FP16 matrix product of few terms is too little arithmetic to need the tensor cores."""
    if node.op_type != "MatMul" or op.source.dtype(node.output[0]) != HALF:
        return None
    shapes = [op.source.shape(name) for name in node.input]
    if min(map(len, shapes)) < 2 or shapes[0][-1] > _MOST_TERMS:
        return None
    rows, columns = (op("Unsqueeze", name, op.integers(axis)) for name, axis in zip(node.input, (-1, -3), strict=True))
    return op("ReduceSum", op("Mul", rows, columns), op.integers(-2), keepdims=0)
