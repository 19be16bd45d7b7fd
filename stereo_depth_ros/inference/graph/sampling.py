"""Rules for a GridSample that moves along fixed rows only, as a stereo network's does."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from onnx import NodeProto, TensorProto

from stereo_depth_ros.inference.graph.folding import attributes_of
from stereo_depth_ros.inference.graph.half import VIEWS
from stereo_depth_ros.inference.graph.rewriting import Rewriter

RUN = 16
"""Numbers that fill a CPU's vector register."""


class _Grid(NamedTuple):
    x: str
    """[h, w]"""
    y: NDArray[np.float32]
    """[h, 1]"""


def gathered_rows(op: Rewriter, node: NodeProto) -> str | None:
    """At whole rows it is two gathers. On a GPU the image may then be in FP16, while the columns are in FP32."""
    usual = {"align_corners": 0, "mode": b"bilinear", "padding_mode": b"zeros"}
    if (grid := _grid_of(op, node)) is None or usual | attributes_of(node) != usual:
        return None
    _, channels, height, width = op.source.shape(node.input[0])
    exact = (grid.y + 1) * height / 2 - 0.5
    rows = exact.round()
    if np.abs(exact - rows).max() > 1e-3 or rows.min() < 0 or rows.max() >= height:
        return None

    padded = op.reshape(op("Pad", node.input[0], op.integers(0, 0, 0, 1, 0, 0, 0, 2)), 1, channels, -1)
    columns = op("Add", op("Mul", grid.x, op.constant(width / 2)), op.constant(width / 2 + 0.5))
    columns = op("Clip", columns, op.constant(0), op.constant(width + 1))
    whole = op("Floor", columns)
    index = op("Cast", whole, to=TensorProto.INT32)
    starts = rows.astype(np.int32) * (width + 3)
    before, after = (
        op("Gather", padded, op("Add", index, op.constant(starts + step, np.int32)), axis=2) for step in (0, 1)
    )
    return op("Add", before, op("Mul", op("Sub", after, before), op("Sub", columns, whole)))


def interleaved_grid(op: Rewriter, node: NodeProto) -> str | None:
    """A matrix product puts each x beside its y several times faster than OpenVINO transposes them."""
    if (grid := _grid_of(op, node)) is None or op.graph.shape(grid.x)[1] % RUN:
        return None
    height, width = op.graph.shape(grid.x)
    spread = op("MatMul", op.reshape(grid.x, -1, RUN), op.constant(np.kron(np.eye(RUN), [1, 0])))
    pairs = op("Add", op.reshape(spread, height, -1, 2 * RUN), op.constant(grid.y[..., None] * np.tile([0, 1], RUN)))
    return op.copy(node, node.input[0], op.reshape(pairs, 1, height, width, 2))


def _grid_of(op: Rewriter, node: NodeProto) -> _Grid | None:
    """Finds torch's `stack([x, y], 1).reshape(1, 2, h, w).permute(0, 2, 3, 1)`, with one constant y in each row."""
    if node.op_type != "GridSample":
        return None
    moved, shape = op.origin(node.input[1]), op.source.shape(node.input[1])
    if shape[0] != 1 or moved.op_type != "Transpose" or attributes_of(moved).get("perm") != [0, 2, 3, 1]:
        return None
    stacked = op.origin(moved.input[0], VIEWS)
    if stacked.op_type != "Concat" or [op.source.shape(name)[:2] for name in stacked.input] != [(1, 1)] * 2:
        return None
    if attributes_of(stacked)["axis"] != 1 or (y := _constant(op, stacked.input[1])) is None:
        return None
    y = y.reshape(shape[1:3])
    return _Grid(op.reshape(stacked.input[0], *y.shape), y[:, :1]) if (y == y[:, :1]).all() else None


def _constant(op: Rewriter, name: str) -> NDArray[Any] | None:
    """Also one that was too large to be folded."""
    node, graph = op.origin(name, VIEWS), op.source
    if name in graph.constants or node.op_type != "Expand" or node.input[0] not in graph.constants:
        return graph.constants.get(name)
    return np.broadcast_to(graph.constants[node.input[0]], graph.shape(node.output[0]))
