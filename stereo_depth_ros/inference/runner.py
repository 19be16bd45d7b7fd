"""What the graph takes and gives, and what a runtime must do to run it."""

from collections.abc import Mapping
from typing import Any, NamedTuple, Protocol

import cv2
import numpy as np
from numpy.typing import NDArray

from stereo_depth_ros.inference.model_file import Model

Arrays = Mapping[str, NDArray[Any]]

LEFT, RIGHT, CALIBRATION = "input.left", "input.right", "input.calibration"


class Calibration(NamedTuple):
    """The graph's third input. It may change with every frame, at no cost. The defaults suit a pair with no rig."""

    confidence_threshold: float
    last_column: float
    """With `first_column`: the part of the shifted right image in which a match may lie."""
    first_column: float = -0.5
    shift: float = 0.0
    """Whole columns by which the right image moves to the right, so that the search starts at infinity."""
    fraction: float = 0.0
    """The rest of the principal points' offset. It comes off the disparity, so no image is resampled."""
    focal_baseline: float = 1.0
    min_depth: float = 0.0
    max_depth: float = 1e30


def output_name(plane: str) -> str:
    return f"output.{plane}"


def output_types(model: Model) -> dict[str, type]:
    """The planes that the graph gives, each of the images' size. `MatchResult` says what they hold."""
    planes: dict[str, type] = {"disparity": np.float32, "valid": np.uint8, "confidence": np.float32}
    return planes | {"labels": np.int32} if model.has_labels else planes


def graph_inputs(left: NDArray[np.uint8], right: NDArray[np.uint8], calibration: Calibration) -> Arrays:
    shape = (1, *left.shape[:2], -1)
    return {
        LEFT: np.ascontiguousarray(left).reshape(shape),
        RIGHT: np.ascontiguousarray(shifted(right, int(calibration.shift))).reshape(shape),
        CALIBRATION: np.array(calibration, np.float32),
    }


def shifted(image: NDArray[np.uint8], shift: int) -> NDArray[Any]:
    """The edge repeats into the gap. Most rigs need no shift, and the graph would pay for one in every frame."""
    if not shift:
        return image
    width = image.shape[1]
    before, after = (min(max(side * shift, 0), width - 1) for side in (1, -1))
    return cv2.copyMakeBorder(image[:, after : width - before], 0, 0, before, after, cv2.BORDER_REPLICATE)


class Runner(Protocol):
    """One graph, ready to run. The runtime's failures are `BackendError`s, after which it is only closed."""

    def run(self, inputs: Arrays, planes: Arrays) -> None:
        """Fill `planes`: a contiguous [H, W] array for each of the `output_types` that is wanted."""

    def close(self) -> None: ...


def run_pair(
    runner: Runner, model: Model, left: NDArray[np.uint8], right: NDArray[np.uint8], calibration: Calibration
) -> Arrays:
    """Every plane, in new arrays."""
    planes: Arrays = {name: np.empty(left.shape[:2], dtype) for name, dtype in output_types(model).items()}
    runner.run(graph_inputs(left, right, calibration), planes)
    return planes
