"""The graph that OpenVINO is given: without the operators at which it is slowest."""

from collections.abc import Mapping

import numpy as np
from onnx import NodeProto

from stereo_depth_ros.inference.graph.folding import StaticGraph, attributes_of
from stereo_depth_ros.inference.graph.int8 import to_int8
from stereo_depth_ros.inference.graph.pointwise import scaled_weights
from stereo_depth_ros.inference.graph.rewriting import Rewriter, plane_repeats, rewrite
from stereo_depth_ros.inference.graph.sampling import RUN, interleaved_grid
from stereo_depth_ros.inference.model_file import InputRange

_BLOCK = 32
_CACHE = 1 << 20
"""Numbers in a tensor that a CPU transposes well in one go."""


def for_cpu(graph: StaticGraph, int8: Mapping[str, InputRange]) -> StaticGraph:
    rules = halving, stretching, scaled_weights, interleaved_grid, blocked_transposition, flat_gather, tanh_by_sigmoid
    return to_int8(rewrite(graph, *rules), int8)


def tanh_by_sigmoid(op: Rewriter, node: NodeProto) -> str | None:
    """With AVX2, OpenVINO's tanh takes five times as long as its sigmoid."""
    if node.op_type != "Tanh":
        return None
    two = op.constant(2)
    return op("Sub", op("Mul", op("Sigmoid", op("Mul", node.input[0], two)), two), op.constant(1))


def stretching(op: Rewriter, node: NodeProto) -> str | None:
    """OpenVINO repeats the pixels of a single plane one by one. A gather and whole rows are ten times faster."""
    if not (factors := plane_repeats(op.source, node)):
        return None
    *_, height, width = op.source.shape(node.input[0])
    columns = op.constant(np.arange(width).repeat(factors[1]), np.int32)
    rows = op("Gather", op.reshape(node.input[0], height, width), columns, axis=1)
    return op.reshape(op("Concat", *[rows] * factors[0], axis=1), *op.source.shape(node.output[0]))


def flat_gather(op: Rewriter, node: NodeProto) -> str | None:
    """GatherElements within a single row is a Gather, which OpenVINO does with vector instructions."""
    if node.op_type != "GatherElements" or op.source.shape(node.input[0])[:-1] != (1,):
        return None
    if attributes_of(node).get("axis") not in (1, -1):
        return None
    return op("Gather", node.input[0], op.reshape(node.input[1], -1), axis=1)


def blocked_transposition(op: Rewriter, node: NodeProto) -> str | None:
    """Done at once, [1, N, a, b] to [1, a, N, b] reads all of memory a times if b is small. So it goes by blocks."""
    if node.op_type != "Transpose" or attributes_of(node).get("perm") != [0, 2, 1, 3]:
        return None
    batch, count, parts, run = op.source.shape(node.input[0])
    if batch > 1 or count % _BLOCK or run >= RUN or count * parts * run < _CACHE:
        return None
    blocks = op.copy(node, op.reshape(node.input[0], -1, _BLOCK, parts, run))
    return op.reshape(
        op("Transpose", op.reshape(blocks, -1, parts, _BLOCK * run), perm=[1, 0, 2]), 1, parts, count, run
    )


def halving(op: Rewriter, node: NodeProto) -> str | None:
    """Linear resizing to half the size is a sum of rows, and a matrix product that averages neighbours."""
    usual = {"coordinate_transformation_mode": b"half_pixel", "antialias": 0}
    attributes = usual | attributes_of(node)
    if node.op_type != "Resize" or attributes.get("mode") != b"linear" or not usual.items() <= attributes.items():
        return None
    *planes, height, width = shape = op.source.shape(node.output[0])
    if op.source.shape(node.input[0]) != (*planes, 2 * height, 2 * width) or width % RUN:
        return None
    pairs = op.reshape(node.input[0], -1, 2, 2 * width)
    runs = op.reshape(op("Add", op.slice(pairs, 1, 0), op.slice(pairs, 1, 1)), -1, 2 * RUN)
    return op.reshape(op("MatMul", runs, op.constant(np.repeat(np.eye(RUN), 2, 0) / 4)), *shape)
