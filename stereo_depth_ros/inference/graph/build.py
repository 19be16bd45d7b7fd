"""The one graph that every backend runs: image bytes and a calibration in, finished arrays out."""

import math

import numpy as np
from onnx import ModelProto, TensorProto

from stereo_depth_ros.inference.graph.writer import GraphWriter
from stereo_depth_ros.inference.model_file import Model
from stereo_depth_ros.inference.runner import CALIBRATION, LEFT, RIGHT, Calibration, output_name, output_types
from stereo_depth_ros.inference.size import GraphSize, round_up


def build_graph(model: Model, size: GraphSize, bands: int = 1) -> ModelProto:
    """Fix the network's size and range, and put preparation before it and masking after it.

    A CPU masks twice as fast in `bands` of rows that stay in its cache.
    """
    op = GraphWriter("stereo_depth")
    op.input(CALIBRATION, np.float32, [len(Calibration._fields)])
    given = {
        name: op("Slice", CALIBRATION, op.integers(index), op.integers(index + 1))
        for index, name in enumerate(Calibration._fields)
    }
    _prepare(op, size, model.info.size_multiple)
    op.constant(np.arange(size.disparity_range), name="disparities")

    op.graph.node.extend(model.proto.graph.node)
    op.graph.initializer.extend(model.proto.graph.initializer)
    op.model.functions.extend(model.proto.functions)
    op.model.opset_import.extend(entry for entry in model.proto.opset_import if entry.domain not in ("", "ai.onnx"))

    step = math.ceil(size.height / bands)
    suffixes = {top: f".{top}" if bands > 1 else "" for top in range(0, size.height, step)}
    for top, suffix in suffixes.items():
        found, belief = (_crop(op, name, size, top, step) for name in ("disparity", "confidence"))
        _mask(op, found, belief, size.width, given, suffix)
    for name in map(output_name, ("disparity", "valid", "confidence") if bands > 1 else ()):
        op("Concat", *(name + suffix for suffix in suffixes.values()), axis=2, name=name)
    if model.has_labels:
        labels = op("Cast", _crop(op, "labels", size, 0, size.height), to=TensorProto.INT32)
        op("Identity", labels, name=output_name("labels"))
    for name, dtype in output_types(model).items():
        op.output(output_name(name), dtype, [1, 1, size.height, size.width])
    return op.model


def _prepare(op: GraphWriter, size: GraphSize, multiple: int) -> None:
    """uint8 [1, H, W, C] to the network's `left` and `right`. Edges repeat into the padding."""
    height, width = round_up(size.height, multiple), round_up(size.width, multiple)
    for side, source in (("left", LEFT), ("right", RIGHT)):
        op.input(source, np.uint8, [1, size.height, size.width, size.channels])
        image = op("Transpose", op("Cast", source, to=TensorProto.FLOAT), perm=[0, 3, 1, 2])
        padding = [height - size.height, width - size.width]
        if any(padding):
            image = op("Pad", image, op.integers(0, 0, 0, 0, 0, 0, *padding), mode="edge")
        if size.channels == 1:
            image = op("Concat", image, image, image, axis=1)
        op("Identity", image, name=side)


def _crop(op: GraphWriter, plane: str, size: GraphSize, top: int, rows: int) -> str:
    ends = op.integers(min(top + rows, size.height), size.width)
    return op("Slice", plane, op.integers(top, 0), ends, op.integers(2, 3))


def _mask(op: GraphWriter, found: str, belief: str, width: int, given: dict[str, str], suffix: str) -> None:
    """Every test is written as "less than", which NaN fails on every runtime."""
    zero = op.constant(0)
    finite = op("Less", op("Add", op("Abs", found), op("Abs", belief)), op.constant(1e30))
    confidence = op("Clip", belief, zero, op.constant(1))
    from_infinity = op("Relu", op("Sub", found, given["fraction"]))
    disparity = op("Add", from_infinity, op("Add", given["shift"], given["fraction"]))
    # The limits become two bounds for each column, and one margin: OpenVINO is slow on a chain of boolean operations.
    largest, least = (op("Div", given["focal_baseline"], given[limit]) for limit in ("min_depth", "max_depth"))
    least = op("Max", least, op.constant(1e-4))  # adding the fraction must not round it away
    column = op.constant(np.arange(width).reshape(1, 1, 1, -1))
    low = op("Max", op("Add", least, given["fraction"]), op("Sub", column, given["last_column"]))
    high = op("Min", op("Add", largest, given["fraction"]), op("Sub", column, given["first_column"]))
    margin = op("Min", op("Sub", found, low), op("Sub", high, found))
    margin = op("Min", margin, op("Sub", confidence, given["confidence_threshold"]))
    valid = op("LessOrEqual", zero, op("Where", finite, margin, op.constant(-1)))
    op("Cast", op("Cast", valid, to=TensorProto.FLOAT), to=TensorProto.UINT8, name=output_name("valid") + suffix)
    op("Where", finite, disparity, op.constant(math.nan), name=output_name("disparity") + suffix)
    op("Where", finite, confidence, zero, name=output_name("confidence") + suffix)
