"""A valid model that costs nearly nothing, for measuring and testing everything around the network."""

import os
from pathlib import Path

import numpy as np
from onnx import TensorProto

from stereo_depth_ros.inference.graph.writer import GraphWriter
from stereo_depth_ros.inference.model_file import ModelInfo, write_info


def write_trivial_model(path: str | os.PathLike[str], disparity: float = 25.0, labels: bool = False) -> Path:
    """Write a model that answers `disparity`, confidence 1 and, if asked, label 1, whatever the images show."""
    op = GraphWriter("trivial")
    left, _ = (op.input(side, np.float32, [1, 3, "H", "W"]) for side in ("left", "right"))
    op.input("disparities", np.float32, ["R"])
    size = op("Concat", op.integers(1, 1), op("Shape", left, start=2), axis=0)
    op.output(op("Expand", op.constant(disparity), size, name="disparity"), np.float32, [1, 1, "H", "W"])
    op.output(op("Expand", op.constant(1), size, name="confidence"), np.float32, [1, 1, "H", "W"])
    if labels:
        op.output(op("Cast", "confidence", to=TensorProto.INT32, name="labels"), np.int32, [1, 1, "H", "W"])
    info = ModelInfo(
        name="trivial",
        size_multiple=1,
        range_multiple=1,
        estimator="constant",
        confidence_threshold=0.5,
        licence="Apache-2.0",
        recipe={"disparity": disparity},
    )
    write_info(op.model, info)
    Path(path).write_bytes(op.model.SerializeToString())
    return Path(path)
