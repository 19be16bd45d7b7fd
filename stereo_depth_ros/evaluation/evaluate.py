"""Compares models and SGBM on pairs that are rectified already, such as a dataset's."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import ExitStack, closing, suppress
from dataclasses import asdict, replace
from functools import partial
from typing import Any

import numpy as np

from stereo_depth_ros.alignment.raw_or_rectified import is_raw
from stereo_depth_ros.errors import DataError, FrameError
from stereo_depth_ros.evaluation.comparison import CAMERA, OURS, SGBM, Comparison, Estimate
from stereo_depth_ros.evaluation.datasets import Dataset, Sample, StereoSample
from stereo_depth_ros.evaluation.methods import BenchmarkSearch, estimate_with_holes, node_estimates, sgbm_estimate
from stereo_depth_ros.evaluation.metrics import disparity_range
from stereo_depth_ros.evaluation.reprojection import resample
from stereo_depth_ros.evaluation.scoreboard import Scoreboard
from stereo_depth_ros.matcher import default_range
from stereo_depth_ros.pipeline import Pipeline
from stereo_depth_ros.settings import Settings

_OPTIONS = ("model", "backend", "threads", "disparity_range", "confidence_threshold")


def load_pairs(dataset: Dataset) -> Iterator[tuple[str, StereoSample]]:
    """Pairs of one size and range come together: each change compiles the models, which takes longer than a pair."""
    if _needs_rectifying(dataset[0]):
        raise DataError(f"{dataset.root} holds raw images and no truth: `stereo-depth pack` it, and `replay` the bag.")
    return ((sample.name, sample.load(keep_grey=True)) for sample in sorted(dataset, key=_search_size))


def _search_size(sample: Sample) -> tuple[int, ...]:
    if sample.truth is None:
        return ()
    truth = sample.truth.read(sample.truth.path)
    return *truth.shape, disparity_range(truth)


def _needs_rectifying(sample: Sample) -> bool:
    """A user's folder does not say. With truth, or with rows that do not tell, it is taken to be rectified."""
    if sample.raw is None and sample.truth is None and sample.calibration_files:
        left, right = sample.images()
        with suppress(FrameError):
            return (calibration := sample.calibration(left)) is not None and is_raw(left, right, calibration)
    return bool(sample.raw)


def dataset_notes(dataset: Dataset) -> list[str]:
    truth = dataset[0].truth
    if truth is None:
        return ["No truth was found."]
    if dataset.kind.startswith("kitti"):
        occluded = "with" if "occ" in truth.path.parent.name else "without"
        return [f"The truth is {truth.path.parent.name}, {occluded} the occluded pixels."]
    return []


def evaluate(
    pairs: Iterable[tuple[str, StereoSample]],
    models: Mapping[str, Settings],
    board: Scoreboard,
    log: Callable[[str], None],
    progress: Callable[[int], None] = lambda _: None,
) -> dict[str, Any]:
    """Scores the named pairs on `board`, and returns the summary. `progress` is told how many are done."""
    refusals: list[str] = []
    with ExitStack() as stack:
        benchmark = stack.enter_context(closing(BenchmarkSearch(models, log)))
        pipelines = {method: stack.enter_context(closing(Pipeline(each, log))) for method, each in models.items()}
        for name, pair in pairs:
            try:
                comparison = _by_benchmark(name, pair, benchmark)
            except FrameError as error:
                raise DataError(f"{name}: {error}") from error
            if comparison.true_depth is not None:
                comparison = replace(comparison, by_node=_by_node(comparison, pipelines, refusals))
            board.add(comparison)
            progress(board.pairs)
    summary = board.summary()
    if refusals:
        summary["notes"].append(f"The node gives no cloud for {len(refusals)} pairs. The first is {refusals[0]}")
    settings = {name: value for name, value in asdict(models[OURS]).items() if name in _OPTIONS}
    return {"settings": settings, **summary}


def _by_benchmark(name: str, pair: StereoSample, search: BenchmarkSearch) -> Comparison:
    estimates = search.estimates(pair.left, pair.right, pair.truth, pair.rig)
    if pair.camera_disparity is not None:
        estimates[CAMERA] = estimate_with_holes(pair.camera_disparity)
    again = partial(search.estimates, rig=pair.rig) if pair.truth is None else None
    return Comparison(
        name, pair.left, pair.right, estimates, pair.rig, pair.truth, pair.labels, pair.instances, match_again=again
    )


def _by_node(pair: Comparison, pipelines: Mapping[str, Pipeline], refusals: list[str]) -> Comparison:
    """A pair that the node refuses counts as an empty cloud."""
    assert pair.rig and pair.truth is not None
    settings = pipelines[OURS].settings
    try:
        frames = {method: each.process_images(pair.left, pair.right, pair.rig) for method, each in pipelines.items()}
    except FrameError as error:
        refusals.append(f"{pair.name}: {error}")
        empty = Estimate(pair.truth, np.zeros(pair.truth.shape, bool))
        search = settings.disparity_range or default_range(pair.rig.width)
        baseline = sgbm_estimate(pair.left, pair.right, search, round(pair.rig.offset))
        return replace(pair, estimates={**pair.estimates, **dict.fromkeys(pipelines, empty), SGBM: baseline})
    frame, estimates = frames[OURS], node_estimates(frames, settings)
    if camera := pair.estimates.get(CAMERA):
        estimates[CAMERA] = estimate_with_holes(resample(camera.published, pair.rig, frame.rig))
    return Comparison(
        pair.name, frame.left, frame.right, estimates, frame.rig, resample(pair.truth, pair.rig, frame.rig)
    )
