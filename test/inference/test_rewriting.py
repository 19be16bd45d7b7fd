"""Each rule replaces what it is for, and gives the same numbers."""

import numpy as np
import pytest

from stereo_depth_ros.inference.cpu import CpuRunner
from stereo_depth_ros.inference.graph import cpu, folding, gpu, pointwise, sampling
from stereo_depth_ros.inference.graph.folding import fold
from stereo_depth_ros.inference.graph.half import to_half
from stereo_depth_ros.inference.graph.rewriting import rewrite
from stereo_depth_ros.inference.graph.writer import GraphWriter

SHAPE = (1, 4, 8, 32)


def conv(op, x, outputs, **attributes):
    random = np.random.default_rng(len(op.graph.node))
    weight, bias = random.normal(size=(outputs, 4, 1, 1)), random.normal(size=outputs)
    return op("Conv", x, op.constant(weight), op.constant(bias), **attributes)


def sample(op, x, lift=0.0, **attributes):
    """Columns run to both sides far beyond the image."""
    rows = op.constant((np.arange(8).reshape(8, 1) + 0.5 + lift) / 4 - 1)
    y = op("Unsqueeze", op("Expand", rows, op.integers(1, 4, 8, 32)), op.integers(1))
    stacked = op("Reshape", op("Concat", op("Unsqueeze", x, op.integers(1)), y, axis=1), op.integers(1, 2, 32, 32))
    return op("GridSample", x, op("Transpose", stacked, perm=[0, 2, 3, 1]), **attributes)


def resize(op, x, mode="half_pixel"):
    return op("Resize", x, "", op.constant([1, 1, 0.5, 0.5]), mode="linear", coordinate_transformation_mode=mode)


def repeated(op, x, scales=(2, 2), rounding="floor"):
    options = {"mode": "nearest", "nearest_mode": rounding, "coordinate_transformation_mode": "asymmetric"}
    return op("Resize", x, "", op.constant([1, 1, *scales]), **options)


def pool(op, x, **attributes):
    return op("AveragePool", x, **attributes)


def permuted(op, x, shape, perm):
    return op("Transpose", op("Reshape", x, op.integers(*shape)), perm=perm)


def graph_of(body):
    op = GraphWriter("test")
    op("Reshape", body(op, op.input("x", np.float32, SHAPE)), op.integers(1, 1, 1, -1), name="output.y")
    op.output("output.y", np.float32, [1, 1, 1, "N"])
    return fold(op.model)


def run(graph):
    y = np.empty(graph.shape("output.y")[2:], np.float32)
    CpuRunner(graph.to_onnx(), 1).run({"x": np.random.default_rng(0).normal(size=SHAPE).astype(np.float32)}, {"y": y})
    return y


def count(graph, operator):
    return sum(node.op_type == operator for node in graph.nodes)


@pytest.mark.parametrize(
    ("rule", "operator", "left", "body"),
    [
        (sampling.gathered_rows, "GridSample", 0, sample),
        (sampling.gathered_rows, "GridSample", 1, lambda op, x: sample(op, x, lift=0.3)),
        (sampling.gathered_rows, "GridSample", 1, lambda op, x: sample(op, x, padding_mode="border")),
        (sampling.interleaved_grid, "Transpose", 0, lambda op, x: sample(op, x, lift=0.3)),
        (gpu.small_pooling, "AveragePool", 0, lambda op, x: pool(op, x, kernel_shape=[3, 4], strides=[2, 3])),
        (gpu.small_pooling, "AveragePool", 1, lambda op, x: pool(op, x, kernel_shape=[3, 5], pads=[1, 2, 0, 1])),
        (
            gpu.small_pooling,
            "AveragePool",
            0,
            lambda op, x: pool(op, x, kernel_shape=[3, 3], pads=[1] * 4, count_include_pad=1),
        ),
        (
            gpu.small_pooling,
            "AveragePool",
            1,
            lambda op, x: pool(op, x, kernel_shape=[3, 3], strides=[2, 2], ceil_mode=1),
        ),
        (pointwise.merged_heads, "Conv", 1, lambda op, x: op("Sub", conv(op, x, 1), conv(op, x, 2))),
        (pointwise.merged_sum, "Conv", 1, lambda op, x: op("Add", conv(op, x, 3), conv(op, op("Abs", x), 3))),
        (pointwise.merged_sum, "Conv", 2, lambda op, x: op("Add", conv(op, x, 3), conv(op, x, 1))),
        (pointwise.merged_sum, "Conv", 2, lambda op, x: op("Add", *(conv(op, x, 3, strides=[2, 2]) for _ in "ab"))),
        (
            pointwise.scaled_weights,
            "Mul",
            0,
            lambda op, x: conv(op, op("Transpose", op("Mul", x, op.constant(3)), perm=[0, 1, 3, 2]), 2),
        ),
        (
            cpu.flat_gather,
            "GatherElements",
            0,
            lambda op, x: op("GatherElements", op("Flatten", x), op.constant([[5, -1, 900]], np.int64), axis=1),
        ),
        (pointwise.doubling_convolution, "Resize", 0, lambda op, x: repeated(op, conv(op, x, 3))),
        (pointwise.doubling_convolution, "Resize", 1, lambda op, x: repeated(op, conv(op, x, 3), (2, 4))),
        (cpu.stretching, "Resize", 0, lambda op, x: repeated(op, conv(op, x, 1), (2, 8))),
        (cpu.stretching, "Resize", 1, lambda op, x: repeated(op, conv(op, x, 1), (1.5, 2))),
        (cpu.stretching, "Resize", 1, lambda op, x: repeated(op, conv(op, x, 1), rounding="ceil")),
        (gpu.expansion, "Resize", 0, lambda op, x: repeated(op, conv(op, x, 1), (8, 2))),
        (gpu.expansion, "Resize", 1, lambda op, x: repeated(op, conv(op, x, 2))),
        (cpu.tanh_by_sigmoid, "Tanh", 0, lambda op, x: op("Tanh", conv(op, x, 4))),
        (cpu.halving, "Resize", 0, resize),
        (cpu.halving, "Resize", 1, lambda op, x: resize(op, x, "align_corners")),
        (cpu.blocked_transposition, "Transpose", 2, lambda op, x: permuted(op, x, (1, 128, 2, 4), [0, 2, 1, 3])),
    ],
)
@pytest.mark.parametrize("largest_constant", [1000, 1 << 22])
def test_rule(monkeypatch, rule, operator, left, body, largest_constant):
    monkeypatch.setattr(cpu, "_CACHE", 0)
    monkeypatch.setattr(folding, "_LARGEST_CONSTANT", largest_constant)
    graph = graph_of(body)
    changed = rewrite(graph, rule)
    assert count(changed, operator) == left
    np.testing.assert_allclose(run(changed), run(graph), atol=2e-5)


def test_a_short_product_in_fp16_is_spelled_out():
    def body(op, x):
        features = conv(op, x, 4)
        return op("MatMul", permuted(op, features, (4, 8, 32), [0, 2, 1]), features)

    half = to_half(graph_of(body))
    changed = rewrite(half, gpu.short_product)
    assert count(changed, "MatMul") == 0
    np.testing.assert_allclose(run(changed), run(half), atol=0.1)
