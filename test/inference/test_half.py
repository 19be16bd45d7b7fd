"""Folding, and the choice of precisions."""

import numpy as np
import onnx
import pytest
from onnx import helper

from stereo_depth_ros.errors import ModelError
from stereo_depth_ros.inference.cpu import CpuRunner
from stereo_depth_ros.inference.graph.folding import fold
from stereo_depth_ros.inference.graph.half import to_half
from stereo_depth_ros.inference.graph.writer import GraphWriter, describe
from test.inference.rounding import round_to_half, rounding_runner


def graph_of(body, shape=(1, 1, 6, 8), result=None):
    op = GraphWriter("test")
    op.output(op("Identity", body(op, op.input("x", np.float32, shape)), name="output.y"), np.float32, result or shape)
    return op.model


def run(runner, x):
    y = np.empty(x.shape[2:], np.float32)
    runner.run({"x": x}, {"y": y})
    return y


def convolved(op, x):
    return op("Conv", x, op.constant(np.ones((1, 1, 1, 1))))


def test_the_emulated_rounding_is_fp16s():
    random = np.random.default_rng(0)
    x = (random.normal(size=(1, 1, 99, 99)) * 10 ** random.uniform(-9, 6, (99, 99))).astype(np.float32)
    with np.errstate(over="ignore"):
        expected = x[0, 0].astype(np.float16)
    np.testing.assert_array_equal(run(CpuRunner(graph_of(round_to_half, x.shape)), x), expected)
    half = to_half(fold(graph_of(convolved, x.shape))).to_onnx()
    np.testing.assert_array_equal(run(rounding_runner(half), x), expected)


@pytest.mark.parametrize(
    ("body", "precision"),
    [
        (lambda op, c, x: op("Relu", c), np.float16),
        (lambda op, c, x: op("Add", c, op("Sigmoid", c)), np.float16),
        (lambda op, c, x: op("Mul", c, op.constant(2)), np.float16),
        (lambda op, c, x: op("Resize", c, "", op.constant([1, 1, 1, 1])), np.float16),
        (lambda op, c, x: op("MatMul", c, op.constant(np.eye(8))), np.float16),
        (lambda op, c, x: op("Softmax", c), np.float16),
        (lambda op, c, x: op("Mul", c, op("ReduceSum", c)), np.float16),
        (lambda op, c, x: op("Mul", c, op("ReduceSum", x)), np.float32),
        (lambda op, c, x: op("MatMul", x, op.constant(np.eye(8))), np.float32),
        (lambda op, c, x: op("Relu", x), np.float32),
        (lambda op, c, x: op("Add", c, x), np.float32),
        (lambda op, c, x: op("Softmax", x), np.float32),
        (lambda op, c, x: op("Mul", c, c), np.float32),
        (lambda op, c, x: op("Add", c, op.constant(1e-6)), np.float32),
        (lambda op, c, x: op("Add", c, op.constant(np.arange(8) * 16)), np.float32),
        (lambda op, c, x: op("MatMul", c, op.constant(np.eye(8) * 128)), np.float32),
    ],
)
def test_precision_of(body, precision):
    source = fold(graph_of(lambda op, x: op("Identity", body(op, convolved(op, x), x), name="probe")))
    graph = to_half(source)
    assert graph.dtype("probe") == precision
    assert source.dtype("probe") == graph.dtype("output.y") == np.float32
    onnx.checker.check_model(graph.to_onnx(), full_check=True)


def test_shapes_and_branches_are_folded_away():
    def body(op, x):
        def branch(operator):
            node = helper.make_node(operator, [x], [operator])
            return helper.make_graph([node], operator, [], [describe(operator, np.float32, (1, 1, 6, 8))])

        wide = op("Less", op("Shape", x, start=2, end=3), op("Shape", x, start=-1))
        op("Sqrt", x)
        chosen = op("If", wide, then_branch=branch("Neg"), else_branch=branch("Abs"))
        return op("Mul", chosen, op("CastLike", op("Size", x), x))

    graph = fold(graph_of(body))
    assert [node.op_type for node in graph.nodes] == ["Neg", "Identity", "Mul", "Identity"]
    assert (run(CpuRunner(graph.to_onnx()), np.ones((1, 1, 6, 8), np.float32)) == -48).all()


def test_negative_padding_becomes_a_slice():
    model = graph_of(lambda op, x: op("Pad", x, op.integers(0, 0, 2, -1, 0, 0, -2, 1), op.constant(7)))
    graph, x = fold(model), np.arange(48, dtype=np.float32).reshape(1, 1, 6, 8)
    assert all(graph.constants[node.input[1]].min() >= 0 for node in graph.nodes if node.op_type == "Pad")
    expected = np.pad(x[0, 0, :-2, 1:], ((2, 0), (0, 1)), constant_values=7)
    np.testing.assert_array_equal(run(CpuRunner(graph.to_onnx()), x), expected)


def test_a_shape_that_depends_on_the_images_is_refused():
    with pytest.raises(ModelError, match="depends on the images"):
        fold(graph_of(lambda op, x: op("NonZero", x)))
