"""An engine must agree with the CPU runtime, in FP32, before it is trusted."""

from contextlib import closing
from typing import Any

import numpy as np
from numpy.typing import NDArray

from stereo_depth_ros.errors import FatalBackendError
from stereo_depth_ros.inference.cpu import CpuRunner
from stereo_depth_ros.inference.graph.build import build_graph
from stereo_depth_ros.inference.model_file import Model
from stereo_depth_ros.inference.runner import Arrays, Calibration, Runner, run_pair
from stereo_depth_ros.inference.sample import fence_pair, sample_pair
from stereo_depth_ros.inference.size import GraphSize

_TOLERANCES = {"disparity": 0.1, "confidence": 0.02, "valid": 0, "labels": 0}
_MOST_DISAGREEING = {"disparity": 0.01, "confidence": 0.03, "masking": 0.01, "valid": 0.01, "labels": 0.01}
"""Shares of the pixels. Where two surfaces tie, FP16's rounding rightly tips a few pixels to the other one."""
_UNSURE = 0.3
"""Below this confidence a distribution may be so flat that rounding decides where its modes end."""


class EngineRefusedError(FatalBackendError):
    """`evidence` is the pair, and what the engine and the CPU made of it."""

    def __init__(self, reason: str, pair: tuple[NDArray[Any], NDArray[Any]], **results: Arrays) -> None:
        super().__init__(f"the engine is refused: {reason}")
        planes = {f"{source}_{name}": plane for source, result in results.items() for name, plane in result.items()}
        self.evidence: dict[str, Any] = {"left": pair[0], "right": pair[1], **planes}


def check_engine(runner: Runner, model: Model, size: GraphSize) -> None:
    """Raise if the engine gives NaN on a black frame, a white one or a scene, or differs from the CPU on a scene."""
    calibration = scene_calibration(model, size)

    def finite_result(name: str, pair: tuple[NDArray[Any], NDArray[Any]]) -> Arrays:
        found = run_pair(runner, model, *pair, calibration)
        if not (np.isfinite(found["disparity"]).all() and np.isfinite(found["confidence"]).all()):
            raise EngineRefusedError(f"it gives NaN on {name}", pair, engine=found)
        return found

    scenes = sample_pair(size), fence_pair(size, uneven=0), fence_pair(size, uneven=12)
    for name, tone in (("a black frame", 0), ("a white frame", 255)):
        blank = np.full_like(scenes[0][0], tone)
        finite_result(name, (blank, blank))
    with closing(CpuRunner(build_graph(model, size))) as cpu:
        for scene in scenes:
            found, expected = finite_result("a test scene", scene), run_pair(cpu, model, *scene, calibration)
            for name, share in disagreement(found, expected).items():
                if share > _MOST_DISAGREEING[name]:
                    reason = f"its {name} disagrees with the CPU runtime's on {share:.1%} of pixels"
                    raise EngineRefusedError(reason, scene, engine=found, cpu=expected)


def scene_calibration(model: Model, size: GraphSize) -> Calibration:
    """Every entry has an effect on the scene: the limits cut off its farthest and its nearest part."""
    reach = min(size.disparity_range, size.width / 2)
    return Calibration(model.info.confidence_threshold, size.width - 2.5, 0.5, 1, 0.25, reach, 1.2, 30)


def disagreement(found: Arrays, expected: Arrays) -> dict[str, float]:
    """By plane, the share of all pixels that are out of tolerance. What is far from published does not count."""
    differs = {name: np.abs(found[name].astype(float) - plane) > _TOLERANCES[name] for name, plane in expected.items()}
    differs["disparity"] &= np.logical_or(found["valid"], expected["valid"])
    differs["confidence"] &= np.maximum(found["confidence"], expected["confidence"]) > _UNSURE
    differs["masking"] = differs["confidence"] & (np.minimum(found["confidence"], expected["confidence"]) == 0)
    return {name: float(pixels.mean()) for name, pixels in differs.items()}
