"""Finds which convolutions of an exported model may run in INT8 on a CPU, and the ranges of their inputs."""

import math
from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from contextlib import closing
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from onnx import NodeProto

from stereo_depth_ros.inference.cpu import CpuRunner
from stereo_depth_ros.inference.graph.build import build_graph
from stereo_depth_ros.inference.graph.folding import StaticGraph, fold
from stereo_depth_ros.inference.graph.int8 import quantised_convolution
from stereo_depth_ros.inference.graph.rewriting import Rewriter, rewrite
from stereo_depth_ros.inference.model_file import InputRange, Model
from stereo_depth_ros.inference.runner import Arrays, Calibration, graph_inputs, output_name
from stereo_depth_ros.inference.size import GraphSize, round_up
from stereo_depth_training.batch import Crop
from stereo_depth_training.data.generated import generated_pairs

BUDGET = 1 / 3
"""INT8 may move the disparity by this share of the model's own error. Independent, the two make that 5 % larger."""
_WORST = 0.5
"""Pixels of disparity. No error counts for more."""
_CROP, _PAIRS, _TRIALS = Crop(128, 256, 64), 12, 6
_SWITCHES = "input.switches"


class Int8Choice(NamedTuple):
    ranges: dict[str, InputRange]
    sensitive: list[str]
    """The weights of the convolutions that would spoil the result, and stay in FP32."""
    error: float
    """Pixels by which INT8 moves the disparity, on average."""


def choose_int8(model: Model) -> Int8Choice:
    """Leaves in FP32 the convolutions that, tried alone, harm most for the work saved, until the rest are in budget."""
    size = GraphSize(_CROP.width, _CROP.height, round_up(_CROP.disparity_range, model.info.range_multiple))
    graph = fold(build_graph(model, size))
    layers = _candidates(graph)
    calibration = Calibration(model.info.confidence_threshold, size.width - 0.5)
    pairs = generated_pairs(_PAIRS, _CROP)
    frames = [graph_inputs(pair.left, pair.right, calibration) for pair in pairs]
    ranges = _ranges(graph, layers, frames)
    frames[:_TRIALS:2] = [graph_inputs(_dim(pair.left), _dim(pair.right), calibration) for pair in pairs[:_TRIALS:2]]

    with closing(CpuRunner(_switchable(graph, ranges).to_onnx())) as runner:

        def run(chosen: Collection[str]) -> NDArray[np.float32]:
            planes = np.empty((2, _TRIALS, size.height, size.width), np.float32)
            switches = {_SWITCHES: np.array([name in chosen for name in ranges], np.float32)}
            for frame, disparity, confidence in zip(frames[:_TRIALS], *planes, strict=True):
                runner.run({**frame, **switches}, {"disparity": disparity, "confidence": confidence})
            return planes

        exact = run([])
        allowed = BUDGET * _distance(np.array([pair.truth for pair in pairs[:_TRIALS]]), *exact)
        kept, sensitive = list(ranges), list[str]()
        while (error := _distance(run(kept)[0], *exact)) > allowed and kept:
            if not sensitive:
                kept.sort(key=lambda name: _distance(run([name])[0], *exact) ** 2 / _work(graph, layers[name]))
            sensitive.append(kept.pop())
    return Int8Choice({name: found for name, found in ranges.items() if name in kept}, sensitive, error)


def _candidates(graph: StaticGraph) -> dict[str, list[NodeProto]]:
    """By their weight, which both views share. A 1×1 convolution waits for memory, and gains nothing from INT8.

    The first one stays in FP32 too: rounding the images erases the faint shading of a bright, clean surface.
    """
    layers, learned = defaultdict(list), set[str]()
    for node in graph.nodes:
        if node.op_type == "Conv" or learned.intersection(node.input):
            learned.update(node.output)
        if node.op_type == "Conv" and node.input[0] in learned and node.input[1] in graph.constants:
            _, channels, *kernel = graph.shape(node.input[1])
            if math.prod(kernel) > 1 and channels == graph.shape(node.input[0])[1]:
                layers[node.input[1]].append(node)
    return layers


def _work(graph: StaticGraph, nodes: list[NodeProto]) -> int:
    return sum(graph.size(node.output[0]) * math.prod(graph.shape(node.input[1])[1:]) for node in nodes)


def _dim(image: NDArray[np.uint8]) -> NDArray[np.uint8]:
    """Grey, and of a third of the contrast: rounding harms most where there is little to see."""
    return np.repeat((image.mean(2, keepdims=True) / 3 + 40).astype(np.uint8), 3, 2)


def _ranges(
    graph: StaticGraph, layers: Mapping[str, list[NodeProto]], frames: Sequence[Arrays]
) -> dict[str, InputRange]:
    op = Rewriter(graph)
    op.graph.nodes.extend(graph.nodes)
    for name, nodes in layers.items():
        channels = graph.shape(name)[1]
        values = op("Concat", *(op.reshape(_channels_first(op, node.input[0]), channels, -1) for node in nodes), axis=1)
        both = op("Concat", *(op(kind, values, op.integers(1)) for kind in ("ReduceMin", "ReduceMax")), axis=1)
        op.name(op.reshape(both, 1, 1, channels, 2), output_name(name))
    seen = {name: np.empty((len(frames), graph.shape(name)[1], 2), np.float32) for name in layers}
    with closing(CpuRunner(replace(op.graph, outputs=list(map(output_name, layers))).to_onnx())) as runner:
        for index, frame in enumerate(frames):
            runner.run(frame, {name: extremes[index] for name, extremes in seen.items()})

    ranges = {}
    for name, extremes in seen.items():
        peaks = np.abs(extremes).max((0, 2))
        if 0 < peaks.max() < math.inf:
            # Halfway to the strongest channel: room for what these pairs did not show, and weights of like size.
            limits = np.sqrt(np.maximum(peaks, peaks.max() / 64) * peaks.max())
            ranges[name] = InputRange(bool(extremes.min() < 0), [float(f"{limit:.4g}") for limit in limits])
    return ranges


def _channels_first(op: Rewriter, tensor: str) -> str:
    return op("Transpose", tensor, perm=[1, 0, *range(2, len(op.graph.shape(tensor)))])


def _switchable(graph: StaticGraph, ranges: Mapping[str, InputRange]) -> StaticGraph:
    """Each convolution runs in both precisions, and an input chooses, so that one compilation serves every trial."""
    names = list(ranges)

    def both(op: Rewriter, node: NodeProto) -> str | None:
        if node.op_type != "Conv" or node.input[1] not in ranges:
            return None
        switch = op("Less", op.constant(0), op.slice(_SWITCHES, 0, names.index(node.input[1])))
        return op("Where", switch, quantised_convolution(op, node, ranges[node.input[1]]), op.copy(node, *node.input))

    tensors = graph.tensors | {_SWITCHES: (np.dtype(np.float32), (len(names),))}
    return rewrite(replace(graph, inputs=[*graph.inputs, _SWITCHES], tensors=tensors), both)


def _distance(other: NDArray[np.float32], disparity: NDArray[np.float32], confidence: NDArray[np.float32]) -> float:
    """From FP32's disparity, whose pixels count by its confidence in them."""
    known = np.isfinite(other)
    return float(np.average(np.minimum(np.abs(other - disparity), _WORST)[known], weights=confidence[known] + 1e-6))
