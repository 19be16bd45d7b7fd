"""The shipped models on a GPU, as far as a machine without one can tell."""

from dataclasses import replace
from functools import cache
from types import SimpleNamespace

import numpy as np
import pytest
from skimage.data import stereo_motorcycle

from stereo_depth_ros import StereoMatcher
from stereo_depth_ros.inference.cpu import CpuRunner
from stereo_depth_ros.inference.graph.build import build_graph
from stereo_depth_ros.inference.graph.folding import fold
from stereo_depth_ros.inference.graph.gpu import for_gpu
from stereo_depth_ros.inference.graph.half import CONVOLUTIONS
from stereo_depth_ros.inference.graph.rewriting import rewrite
from stereo_depth_ros.inference.model_file import load_model
from stereo_depth_ros.inference.runner import Calibration, run_pair
from stereo_depth_ros.inference.size import GraphSize
from stereo_depth_ros.inference.tensorrt import check
from stereo_depth_ros.inference.tensorrt.check import EngineRefusedError, check_engine
from stereo_depth_ros.inference.tensorrt.engines import build_engine
from test.inference.rounding import rounding_runner

pytestmark = pytest.mark.parametrize("name", ["default", "fast"])

SIZE, SMALL = GraphSize(380, 190, 96), GraphSize(256, 256, 64)
OLDEST_PARSER = set(
    """Abs Add And ArgMax AveragePool Cast Clip Concat Conv ConvTranspose DepthToSpace Div Equal Exp Expand Flatten
    Floor Gather GatherElements Greater GreaterOrEqual GridSample Identity LeakyRelu Less LessOrEqual Log MatMul Max
    MaxPool Min Mul Neg Not Or Pad Pow Reciprocal ReduceMax ReduceMean ReduceMin ReduceSum Relu Reshape Resize Sigmoid
    Slice Softmax Softplus SpaceToDepth Split Sqrt Squeeze Sub Tanh Transpose Unsqueeze Where""".split()  # noqa: SIM905
)
"""Operators that TensorRT 10.3 is known to parse. Look a new one up in onnx-tensorrt before adding it."""


@cache
def in_half(name):
    graph = for_gpu(fold(build_graph(load_model(name), SIZE)))
    return graph, rounding_runner(graph.to_onnx())


def test_fp16_agrees_with_fp32(name):
    model = load_model(name)
    left, right = (image[130:320, 200:580] for image in stereo_motorcycle()[:2])
    calibration = Calibration(model.info.confidence_threshold, SIZE.width - 0.5, max_depth=0.5)
    runners = CpuRunner(build_graph(model, SIZE), 1), in_half(name)[1]
    single, half = (run_pair(runner, model, left, right, calibration) for runner in runners)
    valid = single["valid"] > 0
    error = np.abs(half["disparity"] - single["disparity"])[valid]
    assert valid.mean() > 0.3
    assert error.max() > 1e-3, "nothing was rounded"
    assert (error <= 0.25).mean() >= 0.995


def test_fp16_passes_the_check_of_a_new_engine_with_its_black_and_white_frames(name):
    check_engine(in_half(name)[1], load_model(name), SIZE)


def switchable(graph, nodes):
    """A runner that multiplies the result of each of these nodes by its entry in `factors`."""
    factors = np.ones(len(nodes), np.float32)

    def scaled(op, node):
        if node in nodes:
            factor = op("CastLike", op.slice("factors", 0, nodes.index(node)), node.output[0])
            return op("Mul", op.copy(node, *node.input), factor)

    tensors = graph.tensors | {"factors": (factors.dtype, factors.shape)}
    cpu = CpuRunner(rewrite(replace(graph, inputs=[*graph.inputs, "factors"], tensors=tensors), scaled).to_onnx(), 1)
    return SimpleNamespace(factors=factors, run=lambda inputs, planes: cpu.run({**inputs, "factors": factors}, planes))


def test_the_check_catches_each_broken_operator(name, monkeypatch):
    model = load_model(name)
    graph, reference = for_gpu(fold(build_graph(model, SMALL))), CpuRunner(build_graph(model, SMALL), 1)
    monkeypatch.setattr(check, "CpuRunner", lambda _: SimpleNamespace(run=reference.run, close=lambda: None))

    def nodes_of(kind):
        return [node for node in graph.nodes if node.op_type == kind and graph.dtype(node.output[0]).kind == "f"]

    broken = [*nodes_of("GatherElements")[-2:], *nodes_of("Gather")[-4:], *nodes_of("Conv")[::12], *nodes_of("MaxPool")]
    runner = switchable(graph, broken)
    check_engine(runner, model, SMALL)
    for index in range(len(broken)):
        runner.factors[:] = np.arange(len(broken)) != index
        with pytest.raises(EngineRefusedError, match=r"disagrees|NaN"):
            check_engine(runner, model, SMALL)


def test_the_graph_suits_jetpack_6(name):
    graph = in_half(name)[0]
    assert {node.op_type for node in graph.nodes} <= OLDEST_PARSER
    for node in graph.nodes:
        kind, source = node.op_type, node.input[0]
        attributes = {attribute.name: attribute for attribute in node.attribute}
        assert graph.dtype(source) != np.uint8 or kind == "Cast"
        assert len(graph.shape(node.output[0])) <= 8
        if kind in CONVOLUTIONS:
            assert graph.dtype(source) == np.float16
        elif kind == "Softmax":
            assert graph.dtype(source) == np.float32
        elif kind == "Clip" or kind.startswith("Reduce"):
            assert graph.dtype(source).kind == "f"
            assert all(other in graph.constants for other in node.input[1:] if other)
        elif kind == "GridSample":
            assert (graph.dtype(source), len(graph.shape(source))) == (np.float32, 4)
        elif kind == "Pad":
            assert graph.constants[node.input[1]].min() >= 0
        elif kind == "Resize":
            assert attributes["mode"].s in (b"nearest", b"linear")
            assert graph.shape(source)[:-3] == graph.shape(node.output[0])[:-3]


def test_tensorrt_rtx_builds_it(name, tmp_path):
    pytest.importorskip("tensorrt_rtx")
    plan = build_engine(name, 960, 576, target="sm89", out=tmp_path / "engine.plan").read_bytes()
    assert b"input.calibration" in plan and b"output.valid" in plan


def test_the_smallest_image_is_matched(name):
    result = StereoMatcher(name, backend="cpu").match(*np.zeros((2, 1, 1), np.uint8))
    assert np.isfinite(result.disparity).all() and not result.valid.any()
