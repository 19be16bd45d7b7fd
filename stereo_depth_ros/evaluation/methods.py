"""Runs the methods that are compared: the models and SGBM, in the node's way or in a benchmark's."""

from __future__ import annotations

import time
from collections.abc import Callable, Mapping
from dataclasses import replace
from pathlib import Path

import numpy as np

from stereo_depth_ros.camera.rig import StereoRig
from stereo_depth_ros.evaluation.comparison import OURS, SECOND, SGBM, Estimate, Estimates
from stereo_depth_ros.evaluation.datasets.sample import centred_rig
from stereo_depth_ros.evaluation.metrics import Map, disparity_range
from stereo_depth_ros.evaluation.sgbm import fill_holes, sgbm
from stereo_depth_ros.image.pixels import Image
from stereo_depth_ros.matcher import StereoMatcher, default_range
from stereo_depth_ros.pipeline import Frame, matcher_for
from stereo_depth_ros.pipeline.filters import drop_speckles
from stereo_depth_ros.result import Reconstruction
from stereo_depth_ros.settings import Settings


def model_settings(settings: Settings, second_model: str | None) -> dict[str, Settings]:
    """By method. A confidence threshold fits one model only, so the second keeps its own."""
    second = {SECOND: replace(settings, model=second_model, confidence_threshold=-1.0)} if second_model else {}
    return {OURS: settings, **second}


def display_names(models: Mapping[str, Settings]) -> dict[str, str]:
    names = {method: Path(settings.model).stem for method, settings in models.items()}
    if len(set(names.values())) < len(names):
        names = {method: settings.model for method, settings in models.items()}
    return {**names, SGBM: "SGBM"}


def estimate_of(result: Reconstruction) -> Estimate:
    return Estimate(result.disparity, result.valid, sum(result.timings.values()), result.labels)


def estimate_with_holes(disparity: Map, seconds: float | None = None) -> Estimate:
    """Of a matcher that leaves NaN where it has no answer."""
    return Estimate(fill_holes(disparity), np.isfinite(disparity), seconds)


def sgbm_estimate(left: Image, right: Image, disparity_range: int, shift: int = 0) -> Estimate:
    """SGBM over the disparities from `shift` on."""
    start = time.perf_counter()
    if shift:
        right = right.take(np.clip(np.arange(right.shape[1]) - shift, 0, right.shape[1] - 1), axis=1)
    disparity = sgbm(left, right, disparity_range)
    return estimate_with_holes(disparity + np.float32(shift), time.perf_counter() - start)


def node_estimates(frames: Mapping[str, Frame], settings: Settings) -> Estimates:
    """What each model's pipeline gave, and SGBM on the same images and range."""
    frame = frames[OURS]
    search = min(settings.disparity_range or frame.result.disparity_range, frame.result.disparity_range)
    baseline = sgbm_estimate(frame.left, frame.right, search, round(frame.rig.offset))
    return {**{method: estimate_of(each.result) for method, each in frames.items()}, SGBM: baseline}


class BenchmarkSearch:
    """As the benchmarks do: each matcher searches x_left - x_right from 0, over a range that holds the pair's truth."""

    def __init__(self, models: Mapping[str, Settings], log: Callable[[str], None]) -> None:
        self._models, self._log = models, log
        self._matchers: dict[str, StereoMatcher] = {}
        self._range: int | None = None

    def estimates(self, left: Image, right: Image, truth: Map | None = None, rig: StereoRig | None = None) -> Estimates:
        """Without truth, the search is the node's: over a fifth of the width and, given a rig, from infinity."""
        height, width = left.shape[:2]
        needed = default_range(width) if truth is None else disparity_range(truth)
        search = self._models[OURS].disparity_range or needed
        if search != self._range:
            self.close()
            for method, settings in self._models.items():
                self._matchers[method] = matcher_for(replace(settings, disparity_range=search), self._log)
            self._range = search
        if rig is None or truth is not None:
            # With no offset `reconstruct` is `match`, but its timings leave out the compiling for each new size.
            rig = centred_rig(width, 1.0, 0.0, width, height)
        found = {
            method: estimate_of(drop_speckles(matcher.reconstruct(left, right, rig), self._models[method].speckle_size))
            for method, matcher in self._matchers.items()
        }
        return {**found, SGBM: sgbm_estimate(left, right, search, round(rig.offset))}

    def close(self) -> None:
        for matcher in self._matchers.values():
            matcher.close()
