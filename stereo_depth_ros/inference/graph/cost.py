"""Operations and bytes moved per frame, counted from the graph that TensorRT is given."""

import math
from dataclasses import dataclass

from onnx import NodeProto

from stereo_depth_ros.inference.graph.folding import StaticGraph
from stereo_depth_ros.inference.graph.half import CONVOLUTIONS, LAYOUT, PRODUCTS, VIEWS

_BARRIERS = CONVOLUTIONS | PRODUCTS | {"Softmax", "GridSample", "MaxPool", "AveragePool", "ArgMax", "TopK"}
"""With reductions and normalisations: the operators whose inputs and outputs even a good compiler keeps in memory."""


@dataclass(frozen=True)
class Cost:
    product_operations: int
    """Multiplications and additions in convolutions and matrix products."""
    other_operations: int
    """One for each element of every other operator that computes."""
    fused_bytes: int
    """Read and written if all layout and pointwise operators melt into their neighbours."""
    unfused_bytes: int
    """Read and written if every operator runs by itself."""


@dataclass(frozen=True)
class Peak:
    """A device's data-sheet rates, per second."""

    name: str
    product_operations: float
    other_operations: float
    bytes: float

    def seconds(self, cost: Cost, fused: bool) -> float:
        """The roofline: a frame takes at least as long as its arithmetic, and as its memory traffic."""
        arithmetic = cost.product_operations / self.product_operations + cost.other_operations / self.other_operations
        return max(arithmetic, (cost.fused_bytes if fused else cost.unfused_bytes) / self.bytes)


AGX_ORIN = Peak("Jetson AGX Orin 64GB", product_operations=42.5e12, other_operations=5.3e12, bytes=204.8e9)


def count_cost(graph: StaticGraph) -> Cost:
    def traffic(names: list[str]) -> int:
        return sum(graph.size(name) * graph.dtype(name).itemsize for name in names)

    products = others = unfused = 0
    fused = traffic(graph.inputs + graph.outputs)
    for node in graph.nodes:
        kind, names = node.op_type, [name for name in (*node.input, *node.output) if name]
        if kind in CONVOLUTIONS | PRODUCTS:
            products += 2 * _multiplications(graph, node)
        elif kind not in LAYOUT:
            others += max(map(graph.size, names))
        if kind in ("Slice", "Gather"):  # these read only what they write
            unfused += 2 * traffic(names[-1:])
        elif kind not in VIEWS:
            unfused += traffic(names)
        if kind in _BARRIERS or kind.startswith("Reduce") or kind.endswith("Normalization"):
            fused += traffic(names)
    return Cost(products, others, fused, unfused)


def _multiplications(graph: StaticGraph, node: NodeProto) -> int:
    source, weight, result = node.input[0], node.input[1], node.output[0]
    if node.op_type in CONVOLUTIONS:
        return graph.size(result if node.op_type == "Conv" else source) * math.prod(graph.shape(weight)[1:])
    if node.op_type == "Gemm":
        return graph.size(source) * graph.shape(result)[1]
    return graph.size(result) * graph.shape(source)[-1]
