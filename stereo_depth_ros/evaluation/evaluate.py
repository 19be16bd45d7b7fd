"""Scores models on a dataset, beside SGBM."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping
from contextlib import closing, suppress
from dataclasses import replace
from pathlib import Path

from stereo_depth_ros.alignment.raw_or_rectified import is_raw
from stereo_depth_ros.camera.rectification import Image
from stereo_depth_ros.errors import DataError, FrameError
from stereo_depth_ros.evaluation.comparison import OURS, SECOND, SGBM, Comparison, Estimate, sgbm_estimate
from stereo_depth_ros.evaluation.datasets import Dataset, Sample
from stereo_depth_ros.evaluation.datasets.sample import centred_rig
from stereo_depth_ros.evaluation.metrics import Map, disparity_range
from stereo_depth_ros.matcher import Reconstruction, StereoMatcher, default_range
from stereo_depth_ros.pipeline import matcher_for
from stereo_depth_ros.settings import Settings


def contenders(settings: Settings, second_model: str | None) -> dict[str, Settings]:
    """The settings of each model that runs. A confidence threshold fits one model only, so the second keeps its own."""
    second = {SECOND: replace(settings, model=second_model, confidence_threshold=-1.0)} if second_model else {}
    return {OURS: settings, **second}


def display_names(models: Mapping[str, Settings]) -> dict[str, str]:
    names = {method: Path(settings.model).stem for method, settings in models.items()}
    if len(set(names.values())) < len(names):
        names = {method: settings.model for method, settings in models.items()}
    return {**names, SGBM: "SGBM"}


def estimate_of(result: Reconstruction) -> Estimate:
    return Estimate(result.disparity, result.valid, sum(result.timings.values()), result.labels)


def once(log: Callable[[str], None]) -> Callable[[str], None]:
    """A log that passes each message on the first time only."""
    seen: set[str] = set()

    def write(message: str) -> None:
        if message not in seen and len(seen) < 100:
            seen.add(message)
            log(message)

    return write


def dataset_notes(dataset: Dataset) -> list[str]:
    truth = dataset[0].truth
    if truth is None:
        return ["No truth was found, so only density, photometric error and time are given."]
    if dataset.kind.startswith("kitti"):
        occluded = "with" if "occ" in truth.path.parent.name else "without"
        return [f"The truth is {truth.path.parent.name}, {occluded} the occluded pixels."]
    return []


class BenchmarkSearch:
    """As the benchmarks do: each matcher searches x_left - x_right from 0, over a range that holds the pair's truth."""

    def __init__(self, models: Mapping[str, Settings], log: Callable[[str], None]) -> None:
        self._models, self._log = models, once(log)
        self._matchers: dict[str, StereoMatcher] = {}
        self._range: int | None = None

    def estimates(self, left: Image, right: Image, truth: Map | None) -> dict[str, Estimate]:
        height, width = left.shape[:2]
        needed = default_range(width) if truth is None else disparity_range(truth)
        search = self._models[OURS].disparity_range or needed
        if search != self._range:
            self.close()
            for method, settings in self._models.items():
                self._matchers[method] = matcher_for(replace(settings, disparity_range=search), self._log)
            self._range = search
        # With no offset this is `match`, but its timings leave out the compiling for each new size.
        rig = centred_rig(width, 1.0, 0.0, width, height)
        found = {method: estimate_of(each.reconstruct(left, right, rig)) for method, each in self._matchers.items()}
        return {**found, SGBM: sgbm_estimate(left, right, search)}

    def close(self) -> None:
        for matcher in self._matchers.values():
            matcher.close()


def _needs_rectifying(sample: Sample) -> bool:
    """A user's folder does not say. With truth, or with rows that do not tell, it is taken to be rectified."""
    if sample.raw is None and sample.truth is None and sample.calibration_files:
        left, right = sample.images()
        with suppress(FrameError):
            return (calibration := sample.calibration(left)) is not None and is_raw(left, right, calibration)
    return bool(sample.raw)


def compare(dataset: Dataset, models: Mapping[str, Settings], log: Callable[[str], None]) -> Iterator[Comparison]:
    if _needs_rectifying(dataset[0]):
        raise DataError(f"{dataset.root} holds raw images and no truth: `stereo-depth pack` it, and `replay` the bag.")
    with closing(BenchmarkSearch(models, log)) as search:
        for sample in dataset:
            pair = sample.load()
            try:
                estimates = search.estimates(pair.left, pair.right, pair.truth)
            except FrameError as error:
                raise DataError(f"{sample.left}: {error}") from error
            yield Comparison(
                sample.name, pair.left, pair.right, estimates, pair.rig, pair.truth, pair.labels, pair.instances
            )
