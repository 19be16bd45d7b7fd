"""Replaces nodes of a static graph by others that give the same result."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Container, Hashable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, DTypeLike
from onnx import NodeProto, helper

from stereo_depth_ros.inference.graph.folding import StaticGraph, add_node, attributes_of


class Rewriter:
    """Writes the new graph, in which every tensor of the `source` keeps its name and its value."""

    def __init__(self, source: StaticGraph) -> None:
        self.source = source
        self.graph = source.without_nodes()
        self._writers = {name: node for node in source.nodes for name in node.output}
        self.readers: dict[str, list[NodeProto]] = defaultdict(list)
        for node in source.nodes:
            for name in node.input:
                self.readers[name].append(node)
        self._shared: dict[Hashable, str] = {}

    def __call__(self, operator: str, *inputs: str, **attributes: Any) -> str:
        name = self._new_name(operator)
        add_node(self.graph, helper.make_node(operator, inputs, [name], name, **attributes))
        return name

    def copy(self, node: NodeProto, *inputs: str) -> str:
        """The same operator on other inputs."""
        return self(node.op_type, *inputs, **attributes_of(node))

    def name(self, tensor: str, name: str) -> None:
        add_node(self.graph, helper.make_node("Identity", [tensor], [name], name))

    def once(self, key: Hashable, write: Callable[[], str]) -> str:
        """A tensor that several replacements share."""
        if key not in self._shared:
            self._shared[key] = write()
        return self._shared[key]

    def origin(self, tensor: str, through: Container[str] = ("Identity",)) -> NodeProto:
        """The node that computes a tensor, or an empty one for an input or a constant."""
        node = self._writers.get(tensor, NodeProto())
        return self.origin(node.input[0], through) if node.op_type in through else node

    def constant(self, value: ArrayLike, dtype: DTypeLike = np.float32) -> str:
        name = self._new_name("constant")
        self.graph.add_constant(name, np.asarray(value, dtype))
        return name

    def integers(self, *values: int) -> str:
        return self.constant(values, np.int64)

    def reshape(self, tensor: str, *shape: int) -> str:
        return self("Reshape", tensor, self.integers(*shape))

    def slice(self, tensor: str, axis: int, start: int, length: int = 1) -> str:
        return self("Slice", tensor, self.integers(start), self.integers(start + length), self.integers(axis))

    def _new_name(self, kind: str) -> str:
        return f"rewritten/{kind}_{len(self.graph.tensors)}"


def repeats(graph: StaticGraph, node: NodeProto) -> tuple[int, int] | None:
    """How often torch's nearest-neighbour resizing repeats each row and column of an image; None for other nodes."""
    usual = {"mode": b"nearest", "nearest_mode": b"floor", "coordinate_transformation_mode": b"asymmetric"}
    if node.op_type != "Resize" or not usual.items() <= attributes_of(node).items():
        return None
    small, large = graph.shape(node.input[0]), graph.shape(node.output[0])
    if len(small) != 4 or small[:2] != large[:2] or large[2] % small[2] or large[3] % small[3]:
        return None
    return large[2] // small[2], large[3] // small[3]


def plane_repeats(graph: StaticGraph, node: NodeProto) -> tuple[int, int] | None:
    """As `repeats`, but None unless the image is a single plane."""
    factors = repeats(graph, node)
    return factors if factors and graph.shape(node.input[0])[:2] == (1, 1) else None


Rule = Callable[[Rewriter, NodeProto], str | None]
"""Gives a tensor that equals the node's output, or None to keep the node."""


def rewrite(source: StaticGraph, *rules: Rule) -> StaticGraph:
    """Each node is replaced by the first rule that applies to it."""
    op = Rewriter(source)
    for node in source.nodes:
        result = next(filter(None, (rule(op, node) for rule in rules)), None)
        if result is None:
            op.graph.nodes.append(node)
        else:
            assert op.graph.tensors[result] == source.tensors[node.output[0]]
            op.name(result, node.output[0])
    op.graph.prune()
    return op.graph
