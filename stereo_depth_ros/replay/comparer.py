"""Runs each method on a bag's pairs, and puts the truth and the camera's own depth beside them."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial

from stereo_depth_ros.alignment.aligner import VERTICAL_ERROR
from stereo_depth_ros.bags.poses import TransformTree
from stereo_depth_ros.bags.reader import Bag
from stereo_depth_ros.evaluation.comparison import CAMERA, NODE, OURS, Comparison
from stereo_depth_ros.evaluation.methods import (
    BenchmarkSearch,
    display_names,
    estimate_with_holes,
    model_settings,
    node_estimates,
)
from stereo_depth_ros.evaluation.metrics import Map
from stereo_depth_ros.evaluation.reprojection import resample
from stereo_depth_ros.pipeline import Frame, Pipeline
from stereo_depth_ros.replay.depth_stream import DepthStream
from stereo_depth_ros.replay.depth_topics import find_camera_depth, find_truth
from stereo_depth_ros.replay.options import ReplayOptions
from stereo_depth_ros.replay.pack import BENCHMARK_TOPIC
from stereo_depth_ros.replay.topics import StereoTopics
from stereo_depth_ros.settings import Settings
from stereo_depth_ros.sync.synchroniser import Pair

TRUTH, CAMERA_DEPTH = "truth", "camera_depth"


class Comparer:
    """`topics` has the depth topics that are read, by role."""

    def __init__(
        self, bag: Bag, camera: StereoTopics, settings: Settings, options: ReplayOptions, log: Callable[[str], None]
    ) -> None:
        self._bag_start, self._settings = bag.start, settings
        self._notes: list[str] = []
        truth = find_truth(bag, options.truth, camera, self._notes)
        camera_depth = find_camera_depth(bag, options.camera_depth, camera, truth, self._notes)
        self.topics = {role: topic for role, topic in ((TRUTH, truth), (CAMERA_DEPTH, camera_depth)) if topic}
        start, _ = options.span(bag)
        self._streams = {
            role: DepthStream(bag, topic, start, options.truth_tolerance, settings.rectify, self._notes)
            for role, topic in self.topics.items()
        }
        models = model_settings(settings, options.second_model)
        self.names = display_names(models)
        self._search = BenchmarkSearch(models, log)
        self._is_first = True
        self._is_benchmark = options.benchmark and truth and BENCHMARK_TOPIC in bag.types and _evaluate_has(settings)
        if self._is_benchmark:
            self._notes.append(
                "This is a packed dataset, so the models and SGBM are scored as `evaluate` does. The column `node` "
                "scores the node's own search, whose results are in the bag."
            )
        if settings.roi:
            self._notes.append("SGBM sees only the roi of the right image, so it lacks points at the roi's left edge.")
        self.pipelines = {method: Pipeline(each, log) for method, each in models.items()}

    def compare(self, pair: Pair, name: str | None, tree: TransformTree) -> tuple[Frame, Comparison]:
        """What the node would publish, and all methods' estimates. Raises what the pipeline raises."""
        frames = {method: pipeline.process(pair) for method, pipeline in self.pipelines.items()}
        frame, estimates = frames[OURS], node_estimates(frames, self._settings)
        if (camera := self._disparity(CAMERA_DEPTH, pair, frame, tree)) is not None:
            estimates[CAMERA] = estimate_with_holes(camera)
        seconds = (pair.time - self._bag_start) / 1e9
        by_node = Comparison(
            name or f"{seconds:.2f} s",
            frame.left,
            frame.right,
            estimates,
            frame.rig,
            self._disparity(TRUTH, pair, frame, tree),
            vertical_error=frame.measures.get(VERTICAL_ERROR),
            time=seconds,
        )
        if TRUTH not in self._streams and not self._is_first:
            by_node = replace(by_node, match_again=partial(self._search.estimates, rig=frame.rig))
        self._is_first = False
        if not self._is_benchmark:
            return frame, by_node
        searched = self._search.estimates(frame.left, frame.right, by_node.truth)
        return frame, replace(by_node, estimates={**estimates, **searched, NODE: estimates[OURS]}, by_node=by_node)

    def _disparity(self, role: str, pair: Pair, frame: Frame, tree: TransformTree) -> Map | None:
        if role not in self._streams:
            return None
        whole = self._streams[role].disparity(pair.time, pair.left.header, frame.full_rig, tree)
        return None if whole is None else resample(whole, frame.full_rig, frame.rig)

    def notes(self) -> Iterator[str]:
        yield from self._notes
        for role, stream in self._streams.items():
            for reason, count in stream.misses.items():
                yield f"{count} pairs have no {role.replace('_', ' ')} from {stream.topic}: {reason}."

    def close(self) -> None:
        for pipeline in self.pipelines.values():
            pipeline.close()
        self._search.close()


def _evaluate_has(settings: Settings) -> bool:
    """Whether `evaluate` could be run with these settings."""
    geometry = settings.rectify, settings.calibration_file, settings.baseline, settings.scale, settings.roi
    return not any((*geometry, settings.min_depth, settings.max_depth, settings.mask_file))
