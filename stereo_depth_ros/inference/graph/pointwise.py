"""Rules for 1×1 convolutions. They wait for memory, so the fewer there are the better."""

import numpy as np
from onnx import NodeProto

from stereo_depth_ros.inference.graph.folding import StaticGraph
from stereo_depth_ros.inference.graph.rewriting import Rewriter, repeats


def merged_heads(op: Rewriter, node: NodeProto) -> str | None:
    """Narrow 1×1 convolutions of one tensor become one, which reads it once."""
    graph = op.source

    def is_head(other: NodeProto) -> bool:
        return is_pointwise(graph, other) and 2 * graph.size(other.output[0]) <= graph.size(other.input[0])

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
    if not parts or not all(is_pointwise(graph, part) and len(op.readers[part.output[0]]) == 1 for part in parts):
        return None
    if len({graph.shape(name) for name in node.input}) > 1:
        return None
    weights, biases = ([graph.constants[part.input[index]] for part in parts] for index in (1, 2))
    both = op("Concat", *(part.input[0] for part in parts), axis=1)
    return op("Conv", both, op.constant(np.concatenate(weights, 1)), op.constant(sum(biases)))


def doubling_convolution(op: Rewriter, node: NodeProto) -> str | None:
    """A 1×1 convolution whose pixels are then repeated is a transposed one, which writes only the large result."""
    small = op.origin(node.input[0]) if repeats(op.source, node) == (2, 2) else NodeProto()
    if not is_pointwise(op.source, small) or len(op.readers[small.output[0]]) > 1:
        return None
    weight = np.tile(op.source.constants[small.input[1]].swapaxes(0, 1), (2, 2))
    return op("ConvTranspose", small.input[0], op.constant(weight), small.input[2], strides=[2, 2])


def scaled_weights(op: Rewriter, node: NodeProto) -> str | None:
    """A factor before a transposition goes into the weights. Left there, it makes OpenVINO really transpose."""
    graph = op.source
    moved = op.origin(node.input[0])
    if not is_pointwise(graph, node) or moved.op_type != "Transpose":
        return None
    scaled = op.origin(moved.input[0])
    if scaled.op_type != "Mul" or scaled.input[1] not in graph.constants or graph.shape(scaled.input[1]) != ():
        return None
    weight = op.constant(graph.constants[node.input[1]] * graph.constants[scaled.input[1]])
    return op.copy(node, op.copy(moved, scaled.input[0]), weight, node.input[2])


def is_pointwise(graph: StaticGraph, node: NodeProto) -> bool:
    """A 1×1 convolution with a bias, and with no groups, stride or padding."""
    if node.op_type != "Conv" or len(node.input) != 3 or not all(name in graph.constants for name in node.input[1:]):
        return False
    _, channels, *kernel = graph.shape(node.input[1])
    return set(kernel) == {1} and graph.shape(node.input[0])[1:] == (channels, *graph.shape(node.output[0])[2:])
