"""Runs a mixed-precision graph on the CPU, rounding every FP16 tensor as a GPU does.

CPU runtimes compute such graphs in FP32 and drop the casts, which would prove nothing. So the rounding is spelled out
in FP32 arithmetic. Sums inside one operator are not rounded, as on tensor cores that accumulate in FP32.
"""

import numpy as np
from onnx import TensorProto, numpy_helper

from stereo_depth_ros.inference.cpu import CpuRunner
from stereo_depth_ros.inference.graph.folding import fold
from stereo_depth_ros.inference.graph.half import LAYOUT
from stereo_depth_ros.inference.graph.writer import GraphWriter


def round_to_half(op, value, name=None):
    exponent = op(
        "Floor", op("Div", op("Log", op("Max", op("Abs", value), op.constant(2.0**-14))), op.constant(np.log(2)))
    )
    index = op(
        "Cast", op("Clip", op("Add", exponent, op.constant(14)), op.constant(0), op.constant(30)), to=TensorProto.INT32
    )
    step = op("Gather", op.constant(2.0 ** np.arange(-24, 7)), index)
    rounded = op("Mul", op("Round", op("Div", value, step)), step)
    overflow = op("Less", op.constant(65504), op("Abs", rounded))
    return op("Where", overflow, op("Mul", rounded, op.constant(np.inf)), rounded, name=name)


def rounding_runner(model):
    types = fold(model)
    op = GraphWriter("rounding")
    op.graph.input.extend(model.graph.input)
    op.graph.output.extend(model.graph.output)
    for weight in model.graph.initializer:
        value = numpy_helper.to_array(weight)
        op.constant(value, np.float32 if value.dtype == np.float16 else value.dtype, weight.name)
    for original in model.graph.node:
        node = op.graph.node.add()
        node.CopyFrom(original)
        if types.dtype(node.output[0]) == np.float16 and node.op_type not in LAYOUT | {"Relu", "Where"}:
            name, node.output[0] = node.output[0], f"{node.output[0]}/exact"
            _cast_to_single(node)
            round_to_half(op, node.output[0], name)
    return CpuRunner(op.model, threads=1)


def _cast_to_single(node):
    for attribute in node.attribute:
        if attribute.name == "to":
            attribute.i = TensorProto.FLOAT
