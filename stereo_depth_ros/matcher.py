"""Two images in; disparity and confidence out and, with a rig, depth and points."""

from __future__ import annotations

import logging
import math
import os
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from numbers import Integral

import numpy as np
from numpy.typing import NDArray

from stereo_depth_ros.camera.rig import FAR_DISPARITY, StereoRig
from stereo_depth_ros.errors import CalibrationError, SettingsError
from stereo_depth_ros.image.pixels import alike, checked_pair
from stereo_depth_ros.inference.backends import choose_backend
from stereo_depth_ros.inference.buffers import BufferPool
from stereo_depth_ros.inference.model_file import ModelInfo, load_model
from stereo_depth_ros.inference.runner import Arrays, Calibration, Runner, graph_inputs, output_types
from stereo_depth_ros.inference.size import GraphSize, check_range, default_range, searched_range
from stereo_depth_ros.result import MatchResult, Reconstruction

__all__ = ["Limits", "MatchResult", "Reconstruction", "StereoMatcher", "default_range"]

_SIZES_KEPT = 2
_FARTHEST = 1e30


@dataclass(frozen=True)
class Limits:
    """What counts as valid. A change takes effect with the next frame, and rebuilds nothing."""

    min_depth: float = 0.0
    max_depth: float | None = None
    """Metres; None is where the disparity falls to `FAR_DISPARITY`."""
    confidence_threshold: float | None = None
    """None is the matcher's."""

    def __post_init__(self) -> None:
        if not 0 <= self.min_depth < math.inf:
            raise SettingsError(f"min_depth must be 0 or more, not {self.min_depth}")
        if self.max_depth is not None and not self.max_depth > self.min_depth:
            raise SettingsError(f"max_depth ({self.max_depth}) must be above min_depth ({self.min_depth})")
        if self.confidence_threshold is not None and not 0 <= self.confidence_threshold <= 1:
            raise SettingsError(f"confidence_threshold must be from 0 to 1, not {self.confidence_threshold}")


@dataclass(frozen=True)
class _Compiled:
    runner: Runner
    buffers: BufferPool


class StereoMatcher:
    """Matches rectified pairs of uint8 images, RGB [H, W, 3] or grey [H, W], of any size.

    `model` is "default", "fast" or a path. `disparity_range` follows the width unless given. `threads` bounds the CPU
    runtime. `log` is told which backend runs, and of engine builds. The first pair of each size compiles the model
    for it. Threads may share a matcher; they take turns.
    """

    def __init__(
        self,
        model: str | os.PathLike[str] = "default",
        disparity_range: int | None = None,
        threads: int | None = None,
        backend: str = "auto",
        confidence_threshold: float | None = None,
        log: Callable[[str], None] | None = None,
    ) -> None:
        check_range(disparity_range)
        if threads is not None and not (isinstance(threads, Integral) and threads > 0):
            raise SettingsError(f"threads must be a whole number above 0, not {threads!r}")
        self._limits = Limits(confidence_threshold=confidence_threshold)
        self._disparity_range = disparity_range
        self._model = load_model(model)
        self._backend = choose_backend(backend, self._model, threads, log or logging.getLogger("stereo_depth_ros").info)
        self._compiled: dict[GraphSize, _Compiled] = {}
        self._lock = threading.Lock()

    @property
    def backend(self) -> str:
        """Either "tensorrt" or "cpu"."""
        return self._backend.name

    @property
    def runtime(self) -> str:
        """The backend's library, version and device."""
        return self._backend.description

    @property
    def info(self) -> ModelInfo:
        return self._model.info

    def match(self, left: NDArray[np.uint8], right: NDArray[np.uint8]) -> MatchResult:
        size = self._size_of(left, right)
        calibration = Calibration(self._threshold(self._limits), size.width - 0.5, max_depth=1 / FAR_DISPARITY)
        with self._using(size) as compiled:
            planes = self._run(compiled, left, right, calibration)
        return MatchResult(planes["disparity"], planes["confidence"], planes["valid"], planes.get("labels"))

    def reconstruct(
        self,
        left: NDArray[np.uint8],
        right: NDArray[np.uint8],
        rig: StereoRig,
        limits: Limits | None = None,
        confidence: bool = True,
        disparity_range: int | None = None,
    ) -> Reconstruction:
        """Match from infinity inwards, wherever the principal points lie, and keep what is within the limits.

        Without `confidence` that plane stays on the GPU, and the result's is empty.
        `disparity_range` replaces the matcher's.
        """
        size = self._size_of(left, right, disparity_range)
        if (rig.width, rig.height) != (size.width, size.height):
            raise CalibrationError(
                f"the calibration is for {rig.width}x{rig.height}, but the images are {size.width}x{size.height}"
            )
        calibration = self._calibration(rig, limits or self._limits)
        with self._using(size) as compiled:
            start = time.perf_counter()
            planes = self._run(compiled, left, right, calibration, confidence)
        return Reconstruction(
            disparity=planes["disparity"],
            confidence=planes.get("confidence", np.empty((0, 0), np.float32)),
            valid=planes["valid"],
            labels=planes.get("labels"),
            rig=rig,
            image=left,
            disparity_range=size.disparity_range,
            timings={"inference": time.perf_counter() - start},
            buffers=compiled.buffers,
        )

    def close(self) -> None:
        """Free the runtime's memory. Results stay good, and a later pair compiles again."""
        with self._lock:
            while self._compiled:
                self._compiled.popitem()[1].runner.close()

    def __enter__(self) -> StereoMatcher:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _size_of(
        self, left: NDArray[np.uint8], right: NDArray[np.uint8], disparity_range: int | None = None
    ) -> GraphSize:
        left, right = checked_pair(left, right)
        height, width = left.shape[:2]
        searched = searched_range(self.info, width, disparity_range or self._disparity_range)
        return GraphSize(width, height, searched, 3 if left.ndim == right.ndim == 3 else 1)

    def _threshold(self, limits: Limits) -> float:
        choices = (limits.confidence_threshold, self._limits.confidence_threshold, self.info.confidence_threshold)
        return next(choice for choice in choices if choice is not None)

    def _calibration(self, rig: StereoRig, limits: Limits) -> Calibration:
        shift = math.floor(rig.offset + 1e-4)  # a rounding error must not cost a whole column
        focal_baseline = rig.fx * rig.baseline
        return Calibration(
            confidence_threshold=self._threshold(limits),
            first_column=max(shift, 0) - 0.5,
            last_column=rig.width + min(shift, 0) - 0.5,
            shift=shift,
            fraction=rig.offset - shift,
            focal_baseline=focal_baseline,
            min_depth=limits.min_depth,
            max_depth=min(limits.max_depth or focal_baseline / FAR_DISPARITY, _FARTHEST),
        )

    @contextmanager
    def _using(self, size: GraphSize) -> Iterator[_Compiled]:
        """The graph for this size. The least recently used makes room, and one that fails is not used again."""
        with self._lock:
            compiled = self._compiled.pop(size, None)
            if compiled is None:
                if len(self._compiled) == _SIZES_KEPT:
                    self._compiled.pop(next(iter(self._compiled))).runner.close()
                compiled = _Compiled(self._backend.open(self._model, size), BufferPool())
            try:
                yield compiled
            except BaseException:
                compiled.runner.close()
                raise
            self._compiled[size] = compiled

    def _run(
        self,
        compiled: _Compiled,
        left: NDArray[np.uint8],
        right: NDArray[np.uint8],
        calibration: Calibration,
        confidence: bool = True,
    ) -> Arrays:
        planes = {
            name: compiled.buffers.take(name, left.shape[:2], dtype)
            for name, dtype in output_types(self._model).items()
            if confidence or name != "confidence"
        }
        compiled.runner.run(graph_inputs(*alike(*checked_pair(left, right)), calibration), planes)
        return planes | {"valid": planes["valid"].view(np.bool_)}
