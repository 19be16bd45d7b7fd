"""Small models whose answers are known, and scenes for them."""

import numpy as np
from onnx import TensorProto

from stereo_depth_ros.camera.rig import StereoRig
from stereo_depth_ros.inference.graph.writer import GraphWriter
from stereo_depth_ros.inference.model_file import ModelInfo, write_info


def write_model(path, body, multiple=16):
    """`body(op)` gives the names of the disparity and the confidence."""
    op = GraphWriter("test")
    for side in ("left", "right"):
        op.input(side, np.float32, [1, 3, "H", "W"])
    op.input("disparities", np.float32, ["R"])
    for name, source in zip(("disparity", "confidence"), body(op), strict=True):
        op.output(op("Identity", source, name=name), np.float32, [1, 1, "H", "W"])
    sizes = {"size_multiple": multiple, "range_multiple": multiple}
    write_info(op.model, ModelInfo(name="test", estimator="none", confidence_threshold=0.5, licence="CC0", **sizes))
    path.write_bytes(op.model.SerializeToString())
    return path


def channel(op, side, index):
    return op("Slice", side, op.integers(index), op.integers(index + 1), op.integers(1))


def mirror(op):
    """The disparity is the left image's red, and the confidence the right image's green, as the network sees it."""
    return channel(op, "left", 0), op("Div", channel(op, "right", 1), op.constant(255))


def block_matcher(op):
    """A real matcher: absolute differences, summed over 5x5 by a 3D convolution, and the mean of their softmax."""
    width = op("Cast", op("Squeeze", op("Shape", "left", start=3)), to=TensorProto.FLOAT)
    ramp = op("Unsqueeze", "disparities", op.integers(1))
    columns = op("Relu", op("Sub", op("Range", op.constant(0), width, op.constant(1)), ramp))
    shifted = op("Gather", "right", op("Cast", columns, to=TensorProto.INT64), axis=3)
    differences = op("Abs", op("Sub", shifted, op("Unsqueeze", "left", op.integers(3))))
    window = op.constant(np.full((1, 3, 5, 1, 5), -0.1))
    logits = op("Conv", differences, window, pads=[2, 0, 2, 2, 0, 2])
    probability = op("Softmax", logits, axis=3)
    mean = op("ReduceSum", op("Mul", probability, ramp), op.integers(3), keepdims=0)
    return mean, op("ReduceMax", probability, op.integers(3), keepdims=0)


def wall(shift, width=96, height=24, channels=3):
    """A noisy wall whose x_left - x_right is `shift`."""
    texture = np.random.default_rng(1).integers(0, 256, (height, width + 200, channels), np.uint8).squeeze()
    return texture[:, 100 : 100 + width], texture[:, 100 + shift : 100 + shift + width]


def rig_for(image, offset=0.0):
    """fx * baseline is 50, so a disparity of 25 is 2 m."""
    height, width = image.shape[:2]
    return StereoRig(width, height, 500.0, 400.0, width / 2, height / 3, width / 2 - offset, 0.1)
