"""The graph that TensorRT is given. A frame's time on a GPU follows the bytes that its kernels read and write.

TensorRT melts pointwise operators, gathers and sums into their neighbours, but gives a matrix product, a pooling or a
sampling its own kernel, with inputs and result in memory. So these are spelled out in operators of the first kind.
"""

from functools import partial, reduce
from typing import Any

import numpy as np
from onnx import NodeProto, TensorProto

from stereo_depth_ros.inference.graph.folding import StaticGraph, attributes_of
from stereo_depth_ros.inference.graph.half import HALF, to_half
from stereo_depth_ros.inference.graph.rewriting import Rewriter, rewrite

_SHORTEST_PRODUCT = 17
"""Terms in each sum of a matrix product that is left to the tensor cores."""
_LARGEST_WINDOW = 25


def for_gpu(graph: StaticGraph) -> StaticGraph:
    return rewrite(to_half(rewrite(graph, row_sampling, small_pooling, merged_heads, merged_sum)), short_product)


def row_sampling(op: Rewriter, node: NodeProto) -> str | None:
    """GridSample at fixed, whole rows is two gathers. The image may then be in FP16, while the columns are in FP32."""
    usual = {"align_corners": 0, "mode": b"bilinear", "padding_mode": b"zeros"}
    if node.op_type != "GridSample" or usual | attributes_of(node) != usual:
        return None
    graph, (image, grid) = op.source, node.input
    (batch, channels, height, width), shape = graph.shape(image), graph.shape(grid)[1:3]
    moved = op.origin(grid)
    if batch != 1 or moved.op_type != "Transpose" or attributes_of(moved)["perm"] != [0, 2, 3, 1]:
        return None
    stacked = op.origin(moved.input[0], ("Identity", "Reshape"))
    if (
        stacked.op_type != "Concat"
        or graph.shape(stacked.output[0])[:2] != (1, 2)
        or attributes_of(stacked)["axis"] != 1
    ):
        return None
    x, y = stacked.input[0], stacked.input[-1]
    if y not in graph.constants:
        return None
    exact = (graph.constants[y].reshape(shape) + 1) * height / 2 - 0.5
    rows = exact[:, :1].round()
    if np.abs(exact - rows).max() > 1e-3 or rows.min() < 0 or rows.max() >= height:
        return None

    padded = op.reshape(op("Pad", image, op.integers(0, 0, 0, 1, 0, 0, 0, 2)), 1, channels, -1)
    columns = op("Add", op("Mul", op.reshape(x, *shape), op.constant(width / 2)), op.constant(width / 2 + 0.5))
    columns = op("Clip", columns, op.constant(0), op.constant(width + 1))
    whole = op("Floor", columns)
    index = op("Cast", whole, to=TensorProto.INT32)
    before, after = (
        op("Gather", padded, op("Add", index, op.constant(rows * (width + 3) + step, np.int32)), axis=2)
        for step in (0, 1)
    )
    return op("Add", before, op("Mul", op("Sub", after, before), op("Sub", columns, whole)))


def small_pooling(op: Rewriter, node: NodeProto) -> str | None:
    """The average over a small window is a sum of slices."""
    if node.op_type != "AveragePool":
        return None
    given: dict[str, Any] = {"strides": [1, 1], "pads": [0] * 4, "count_include_pad": 0} | attributes_of(node)
    window, strides, pads = given["kernel_shape"], given["strides"], given["pads"]
    if len(window) != 2 or np.prod(window) > _LARGEST_WINDOW or given.get("ceil_mode") or "auto_pad" in given:
        return None
    span = (np.array(op.source.shape(node.output[0])[2:]) - 1) * strides + 1

    def total(image: str) -> str:
        padded = op("Pad", image, op.integers(0, 0, *pads[:2], 0, 0, *pads[2:]))
        slices = (
            op(
                "Slice",
                padded,
                op.integers(*start),
                op.integers(*start + span),
                op.integers(2, 3),
                op.integers(*strides),
            )
            for start in np.ndindex(*window)
        )
        return reduce(partial(op, "Add"), slices)

    if given["count_include_pad"] or not any(pads):
        return op("Mul", total(node.input[0]), op.constant(1 / np.prod(window)))
    ones = op.constant(np.ones((1, 1, *op.source.shape(node.input[0])[2:])))
    return op("Div", total(node.input[0]), total(ones))


def merged_heads(op: Rewriter, node: NodeProto) -> str | None:
    """Narrow 1×1 convolutions of one tensor become one, which reads it once."""
    graph = op.source

    def is_head(other: NodeProto) -> bool:
        return _is_pointwise(graph, other) and 2 * graph.size(other.output[0]) <= graph.size(other.input[0])

    heads = list(filter(is_head, op.readers[node.input[0]])) if is_head(node) else []
    if len(heads) < 2:
        return None
    weights, biases = ([graph.constants[head.input[index]] for head in heads] for index in (1, 2))
    merged = op.once(
        node.input[0],
        lambda: op("Conv", node.input[0], op.constant(np.concatenate(weights)), op.constant(np.concatenate(biases))),
    )
    place = heads.index(node)
    return op.slice(merged, 1, sum(map(len, biases[:place])), len(biases[place]))


def merged_sum(op: Rewriter, node: NodeProto) -> str | None:
    """The sum of two 1×1 convolutions is one, of both their inputs."""
    graph = op.source
    parts = [op.origin(name, ()) for name in node.input] if node.op_type == "Add" else []
    if not parts or not all(_is_pointwise(graph, part) and len(op.readers[part.output[0]]) == 1 for part in parts):
        return None
    if len({graph.shape(name) for name in node.input}) > 1:
        return None
    weights, biases = ([graph.constants[part.input[index]] for part in parts] for index in (1, 2))
    both = op("Concat", *(part.input[0] for part in parts), axis=1)
    return op("Conv", both, op.constant(np.concatenate(weights, 1)), op.constant(sum(biases)))


def _is_pointwise(graph: StaticGraph, node: NodeProto) -> bool:
    """A 1×1 convolution with a bias, and with no groups, stride or padding."""
    if node.op_type != "Conv" or len(node.input) != 3 or not all(name in graph.constants for name in node.input[1:]):
        return False
    _, channels, *kernel = graph.shape(node.input[1])
    return set(kernel) == {1} and graph.shape(node.input[0])[1:] == (channels, *graph.shape(node.output[0])[2:])


def short_product(op: Rewriter, node: NodeProto) -> str | None:
    """An FP16 matrix product of few terms is too little arithmetic to need the tensor cores."""
    if node.op_type != "MatMul" or op.source.dtype(node.output[0]) != HALF:
        return None
    shapes = [op.source.shape(name) for name in node.input]
    if min(map(len, shapes)) < 2 or shapes[0][-1] >= _SHORTEST_PRODUCT:
        return None
    rows, columns = (op("Unsqueeze", name, op.integers(axis)) for name, axis in zip(node.input, (-1, -3), strict=True))
    return op("ReduceSum", op("Mul", rows, columns), op.integers(-2), keepdims=0)
