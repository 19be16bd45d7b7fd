"""From a network to the ONNX file that the robot runs, checked against torch."""

import io
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import onnx
import torch
from torch import Tensor, nn

from stereo_depth_ros import StereoMatcher
from stereo_depth_ros.errors import ModelError
from stereo_depth_ros.evaluation.metrics import disparity_range
from stereo_depth_ros.inference.model_file import OPSET, ModelInfo, load_model, write_info, write_int8
from stereo_depth_ros.inference.size import round_up
from stereo_depth_ros.result_files import replacing_file
from stereo_depth_training.analysis.measures import predict_pair
from stereo_depth_training.batch import Crop
from stereo_depth_training.data.generated import generated_pairs
from stereo_depth_training.estimators import ESTIMATORS, Estimator
from stereo_depth_training.int8 import choose_int8
from stereo_depth_training.networks.base import StereoNetwork
from stereo_depth_training.recipe import Recipe

TOLERANCE = 0.05
"""Pixels of disparity, and likewise of confidence."""
LEAST_AGREEMENT = 0.98
"""Where two modes tie, rounding decides between them, so a few pixels may differ by any amount."""


class Agreement(NamedTuple):
    share: float
    """Of the pixels at which the file and torch agree in every output."""
    median: float
    """Difference in disparity, in pixels."""


class _Graph(nn.Module):
    def __init__(self, network: StereoNetwork, estimator: Estimator) -> None:
        super().__init__()
        self.network, self._estimator = network, estimator

    def forward(self, left: Tensor, right: Tensor, disparities: Tensor) -> tuple[Tensor, ...]:
        disparity, confidence, _, _, labels = self.network.predict(left, right, disparities, self._estimator)
        return (disparity, confidence) if labels is None else (disparity, confidence, labels.int())


def export(
    network: StereoNetwork, recipe: Recipe, path: Path, int8: bool = True, log: Callable[[str], None] = lambda _: None
) -> Agreement:
    """`path` is written only if the robot's CPU runtime gives torch's result, at another size than was traced."""
    estimator = ESTIMATORS[recipe.estimator]
    model = _trace(_Graph(network, estimator).eval())
    info = ModelInfo(
        name=recipe.name,
        size_multiple=network.size_multiple,
        range_multiple=network.range_multiple,
        estimator=recipe.estimator,
        confidence_threshold=recipe.threshold,
        licence=recipe.licence,
        recipe=recipe.without_paths().model_dump(),
    )
    write_info(model, info)
    with replacing_file(path) as draft:
        draft.write_bytes(model.SerializeToString())
        agreement = _compare(network, estimator, draft)
        if not agreement.share >= LEAST_AGREEMENT:
            raise ModelError(
                f"the export agrees with torch on only {agreement.share:.1%} of pixels; nothing was written"
            )
        if int8:
            log("Finding the convolutions that may run in INT8 on a CPU")
            ranges, sensitive, error = choose_int8(load_model(draft))
            log(
                f"{len(ranges)} run in INT8, which moves the disparity by {error:.3f} px on average. "
                f"Too sensitive for it: {', '.join(sensitive) or 'none'}."
            )
            write_int8(model, ranges)
            draft.write_bytes(model.SerializeToString())
    return agreement


def _trace(graph: _Graph) -> onnx.ModelProto:
    size, searched = graph.network.size_multiple, graph.network.range_multiple
    left, right = torch.linspace(0, 255, 2 * 3 * 3 * size * 5 * size).view(2, 1, 3, 3 * size, 5 * size)
    inputs = (left, right, torch.arange(3.0 * searched))
    buffer = io.BytesIO()
    with torch.no_grad(), warnings.catch_warnings():
        # The tracing exporter takes a tenth of the time of its successor. What it warns of, `_compare` checks.
        warnings.simplefilter("ignore")
        torch.onnx.register_custom_op_symbolic("aten::mT", _transposed, OPSET)  # type: ignore[attr-defined]
        outputs = ["disparity", "confidence", "labels"][: len(graph(*inputs))]
        torch.onnx.export(
            graph,
            inputs,
            buffer,  # type: ignore[arg-type]
            dynamo=False,
            opset_version=OPSET,
            input_names=["left", "right", "disparities"],
            output_names=outputs,
            dynamic_axes={"disparities": {0: "R"}} | {name: {2: "H", 3: "W"} for name in ("left", "right", *outputs)},
        )
    model = onnx.load_from_string(buffer.getvalue())
    for output in model.graph.output:
        for dimension in output.type.tensor_type.shape.dim[:2]:
            dimension.dim_value = 1
    return model


def _transposed(graph: Any, matrices: Any) -> Any:
    *leading, rows, columns = range(matrices.type().dim())
    return graph.op("Transpose", matrices, perm_i=[*leading, columns, rows])


def _compare(network: StereoNetwork, estimator: Estimator, path: Path) -> Agreement:
    (pair,) = generated_pairs(1, Crop(128, 256, 64))
    assert pair.truth is not None
    expected = predict_pair(network, pair, estimator)
    matcher = StereoMatcher(path, round_up(disparity_range(pair.truth), network.range_multiple), backend="cpu")
    actual = matcher.match(pair.left, pair.right)
    matcher.close()
    difference = np.abs(actual.disparity - expected.disparity[0, 0].numpy())
    same = (difference < TOLERANCE) & (np.abs(actual.confidence - expected.confidence[0, 0].numpy()) < TOLERANCE)
    if expected.labels is not None:
        same &= actual.labels == expected.labels[0, 0].numpy()
    return Agreement(float(same.mean()), float(np.median(difference)))
