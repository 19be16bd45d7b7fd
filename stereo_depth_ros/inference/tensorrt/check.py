"""An engine must agree with the CPU runtime before it is trusted."""

from contextlib import closing
from typing import Any

import numpy as np
from numpy.typing import NDArray

from stereo_depth_ros.errors import BackendError
from stereo_depth_ros.inference.cpu import CpuRunner
from stereo_depth_ros.inference.graph.build import build_graph
from stereo_depth_ros.inference.model_file import Model
from stereo_depth_ros.inference.runner import Arrays, Calibration, Runner, graph_inputs, output_types
from stereo_depth_ros.inference.sample import sample_pair
from stereo_depth_ros.inference.size import GraphSize

_TOLERANCES = {
    "confidence": (0.0, 0.1),
    "dense": (0.0, 0.5),
    "disparity": (0.0, 0.5),
    **dict.fromkeys(("depth", "x", "y"), (0.05, 0.0)),
}
"""Relative and absolute. They tell a broken engine from FP16's rounding, which is several times smaller."""
_MOST_DISAGREEING = 0.02


def check_engine(runner: Runner, model: Model, size: GraphSize) -> None:
    """Raise if the engine gives NaN on a scene, a black frame or a white one, or differs from the CPU on the scene."""
    width, height = size.width, size.height
    calibration = Calibration(0.0, width - 0.5, 0.5, 1, 0.25, width, width + 1, width / 2, height / 2, width / 10)
    scene = sample_pair(size)

    def run(on: Runner, left: NDArray[Any], right: NDArray[Any]) -> Arrays:
        planes: Arrays = {name: np.empty((height, width), dtype) for name, dtype in output_types(model).items()}
        on.submit(graph_inputs(left, right, calibration))
        on.collect(planes)
        return planes

    black, white = np.zeros_like(scene[0]), np.full_like(scene[0], 255)
    for name, pair in (("a black frame", (black, black)), ("a white frame", (white, white)), ("a test scene", scene)):
        found = run(runner, *pair)
        if not (np.isfinite(found["dense"]).all() and np.isfinite(found["confidence"]).all()):
            raise BackendError(f"the engine is refused: it gives NaN on {name}")

    with closing(CpuRunner(build_graph(model, size))) as cpu:
        expected = run(cpu, *scene)
    # Where the model is unsure, rounding may rightly tip it to another mode.
    sure = expected["confidence"] >= model.info.confidence_threshold
    for name, (relative, absolute) in _TOLERANCES.items():
        differs = ~np.isclose(found[name], expected[name], relative, absolute, equal_nan=True)
        judged = differs if name == "confidence" else differs[sure]
        if judged.sum() > max(_MOST_DISAGREEING * judged.size, 0.002 * differs.size):
            raise BackendError(
                f"the engine is refused: its {name} disagrees with the CPU runtime's on {judged.mean():.1%} of pixels"
            )
