"""One replay, from the bag to the files."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, suppress
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from rosbags.serde import SerdeError

from stereo_depth_ros.alignment.rows import measure_alignment
from stereo_depth_ros.bags.messages import TF, Record
from stereo_depth_ros.bags.pack import BENCHMARK_TOPIC
from stereo_depth_ros.bags.reader import NEVER, Bag
from stereo_depth_ros.bags.writer import BagWriter
from stereo_depth_ros.errors import CalibrationError, DataError, FrameError, SettingsError, StereoError
from stereo_depth_ros.evaluation.comparison import NODE, OURS, SGBM, Comparison, Estimate, sgbm_estimate
from stereo_depth_ros.evaluation.evaluate import BenchmarkSearch, contenders, display_names, estimate_of, once
from stereo_depth_ros.evaluation.metrics import Map
from stereo_depth_ros.evaluation.results import BAG, MAP, METRICS, REPORT, write_results
from stereo_depth_ros.evaluation.scoreboard import Scoreboard
from stereo_depth_ros.messages import outputs
from stereo_depth_ros.pipeline import Frame, Pipeline
from stereo_depth_ros.replay.fusion import FusedMap
from stereo_depth_ros.replay.motion import Motion, is_static
from stereo_depth_ros.replay.source import Source
from stereo_depth_ros.replay.topics import StereoTopics, find_topics
from stereo_depth_ros.replay.truth import Truth, find_truth
from stereo_depth_ros.settings import Settings
from stereo_depth_ros.sync.synchroniser import Pair

WRITTEN = (outputs.DEPTH_INFO, outputs.DISPARITY, outputs.DEPTH, outputs.CONFIDENCE, outputs.LABELS, outputs.POINTS)


@dataclass(frozen=True)
class Plan:
    """What is asked for beyond the node's settings. Times are seconds since the start of the bag."""

    topics: StereoTopics = StereoTopics()  # noqa: RUF009
    rectify: bool | None = None
    start: float = 0.0
    end: float | None = None
    stride: int = 1
    second_model: str | None = None
    truth: str | None = None
    truth_tolerance: float | None = None
    benchmark: bool = True
    odometry: str | None = None
    map_frame: str | None = None
    map_voxel: float = 0.05
    map_depth: float | None = None
    storage: str = "sqlite3"
    windows: Sequence[int] = ()


def _evaluate_has(settings: Settings) -> bool:
    """Whether `evaluate` could be run with these settings."""
    geometry = settings.rectify, settings.calibration_file, settings.baseline, settings.scale, settings.roi
    return not any((*geometry, settings.min_depth, settings.max_depth, settings.mask_file))


class Replay:
    """Everything that can be checked beforehand is checked on construction, which writes nothing."""

    def __init__(self, bag: Bag, settings: Settings, plan: Plan, log: Callable[[str], None]) -> None:
        self._bag, self._plan, self._log = bag, plan, once(log)
        self._start = bag.start + round(plan.start * 1e9)
        self._stop = NEVER if plan.end is None else bag.start + round(plan.end * 1e9)
        if self._start > bag.end or self._stop <= self._start:
            length = (bag.end - bag.start) / 1e9
            raise SettingsError(
                f"The time span is empty. It counts seconds into the bag, which is {length:.2f} s long."
            )
        if not settings.enabled:
            raise SettingsError("enabled is false, so no pair would be matched. Pass -p enabled:=true.")
        self._notes: list[str] = []
        wanted = settings if plan.rectify is None else replace(settings, rectify=plan.rectify)
        self._topics = find_topics(bag, plan.topics, wanted)
        self._source = Source(bag, self._topics, wanted, self._start, self._stop)
        settings = self._source.settled(wanted) if plan.rectify is None else wanted
        if settings.rectify != wanted.rectify:
            self._notes.append(f"The images are {'raw, so they are rectified' if settings.rectify else 'rectified'}.")
        topic = find_truth(bag, plan.truth, self._topics, self._notes)
        self._truth = None
        if topic:
            self._truth = Truth(bag, topic, self._start, plan.truth_tolerance, settings.rectify, self._notes)
        self._motion = Motion(bag, self._start, plan.odometry)
        self._models = contenders(settings, plan.second_model)
        self._names = display_names(self._models)
        self._benchmark = None
        if plan.benchmark and topic and BENCHMARK_TOPIC in bag.types and _evaluate_has(settings):
            self._benchmark = BenchmarkSearch(self._models, self._log)
            self._names[NODE] = "node"
            self._notes.append(
                "This is a packed dataset, so the models and SGBM are scored as `evaluate` does. The column `node` "
                "scores the node's own search, whose results are in the bag."
            )
        piped = [OURS] if self._benchmark else self._models
        self._pipelines = {method: Pipeline(self._models[method], self._log) for method in piped}
        self._refused: Counter[str] = Counter()
        self._refusal: str | None = None
        self._warnings: dict[str, str] = {}  # the first of each kind
        self._name: str | None = None
        self._world: str | None = plan.map_frame
        self.done = 0
        self.interrupted = False
        """Set it to end the replay after the present pair."""
        self.failure: str | None = None

    def run(self, out: Path, progress: Callable[[float], None]) -> dict[str, Any]:
        """Writes the results, and returns the summary. Raises only if not one pair gave depth."""
        topics = {**self._topics._asdict(), "truth": self._truth and self._truth.topic}
        topics = {role: topic for role, topic in topics.items() if topic}
        self._log("Topics: " + ", ".join(f"{role} {topic}" for role, topic in topics.items()))
        with ExitStack() as stack:
            for each in (*self._pipelines.values(), self._benchmark):
                if each:
                    stack.callback(each.close)
            board = stack.enter_context(Scoreboard(self._names, self._plan.windows))
            scratch = Path(stack.enter_context(TemporaryDirectory(prefix=".map-", dir=out)))
            fused = FusedMap(scratch, self._plan.map_voxel, self._plan.map_depth)
            try:
                with BagWriter(out / BAG, self._plan.storage) as writer:
                    for pair in self._pairs(writer, progress):
                        self._process(pair, writer, board, fused)
            except (StereoError, OSError) as error:
                if not self.done:
                    raise
                self.failure = f"The replay failed after {self.done} pairs: {error}"
            if not self.done:
                cause = (
                    self._refusal
                    or self._source.problem
                    or "The time span holds no left and right image of one instant."
                )
                raise DataError(" ".join(["No pair gave depth.", cause, *self._bag.damage]))
            drops = self._source.drops + self._refused
            summary = {
                "command": "replay",
                "source": str(self._bag.path),
                "complete": not (self.interrupted or self.failure or self._bag.damage),
                "notes": [*self._bag.damage, *self._notes, *self._closing_notes(fused)],
                "topics": topics,
                "settings": {**asdict(self._models[OURS]), "backend": self._pipelines[OURS].backend},
                "dropped": sum(drops.values()),
                "dropped_by_cause": dict(drops),
                "map": None,
                **board.summary(),
            }
            try:
                if fused.clouds:
                    summary["map"] = {"frame": self._world, "points": fused.write(out / MAP)}
                write_results(out, summary, board)
            except OSError as error:  # a full disk must not cost the bag too
                for name in (MAP, METRICS, REPORT):
                    (out / name).unlink(missing_ok=True)
                self.failure = f"The bag holds {self.done} pairs, but the other results cannot be written: {error}"
        return summary

    def _pairs(self, writer: BagWriter, progress: Callable[[float], None]) -> Iterator[Pair]:
        """The pairs that the stride picks. TF is copied on the way."""

        def pass_on(record: Record) -> None:
            with suppress(SerdeError, FrameError):
                if record.type == TF:
                    writer.write_cdr(f"/{record.topic.lstrip('/')}", TF, max(record.time, self._start), record.cdr())
                else:
                    self._name = record.message().data

        tf = self._bag.topics_of(TF)
        for record in self._bag.records(list(filter(is_static, tf)), stop=self._start):
            pass_on(record)
        count = 0
        for pair in self._source.pairs([*tf, BENCHMARK_TOPIC], pass_on):
            if self.interrupted:
                return
            if pair is not None:
                if count % self._plan.stride == 0:
                    yield pair
                count += 1
            progress((self._source.time - self._start) / max(1, min(self._stop, self._bag.end) - self._start))
        progress(1.0)

    def _match(self, pair: Pair) -> tuple[Frame, dict[str, Estimate], Map | None]:
        """What the node would publish, each method's estimate, and the truth."""
        frames = {method: pipeline.process(pair) for method, pipeline in self._pipelines.items()}
        frame, rig = frames[OURS], frames[OURS].rig
        truth = self._truth.disparity(pair.time, pair.left.header, rig, self._motion.tree) if self._truth else None
        estimates = {method: estimate_of(each.result) for method, each in frames.items()}
        if self._benchmark:
            return frame, {**self._benchmark.estimates(frame.left, frame.right, truth), NODE: estimates[OURS]}, truth
        search = self._models[OURS].disparity_range or frame.result.disparity_range
        return frame, {**estimates, SGBM: sgbm_estimate(frame.left, frame.right, search, round(rig.offset))}, truth

    def _process(self, pair: Pair, writer: BagWriter, board: Scoreboard, fused: FusedMap) -> None:
        header, stamp, time = pair.left.header, pair.stamp(), pair.time
        self._motion.advance(time, stamp)
        try:
            frame, estimates, truth = self._match(pair)
        except (FrameError, CalibrationError) as error:
            self._refused["bad calibration" if isinstance(error, CalibrationError) else "refused"] += 1
            self._refusal = self._refusal or str(error)
            return
        rig = frame.rig
        for warning in frame.warnings:
            self._warnings.setdefault(re.sub(r"[-\d.]+", "", warning), warning)
        for topic in WRITTEN:
            if outputs.has_output(topic, frame):
                fields = outputs.message_fields(topic, frame, header)
                writer.write(f"/{topic}", outputs.TOPICS[topic], time, fields)
        writer.flush()

        alignment = measure_alignment(frame.left, frame.right, rig.offset)
        seconds = (time - self._bag.start) / 1e9
        pair_name, vertical_error = self._name or f"{seconds:.2f} s", alignment.vertical_error if alignment else None
        board.add(
            Comparison(
                pair_name, frame.left, frame.right, estimates, rig, truth, vertical_error=vertical_error, time=seconds
            )
        )
        self.done += 1

        self._world = self._world or self._motion.tree.world_of(header.frame_id)
        if self._world and (pose := self._motion.tree.lookup(self._world, header.frame_id, stamp)) is not None:
            fused.add(frame, pose)

    def _closing_notes(self, fused: FusedMap) -> Iterator[str]:
        if self.interrupted:
            yield f"The replay was interrupted after {self.done} pairs."
        if self.failure:
            yield self.failure
        if self._refusal:
            yield f"{sum(self._refused.values())} pairs gave no depth. The first: {self._refusal}"
        yield from self._warnings.values()
        if self._source.warning:
            yield self._source.warning
        if self._source.problem:
            yield f"For a time, pairs were lost. {self._source.problem}"
        for reason, count in self._truth.misses.items() if self._truth else ():
            yield f"{count} pairs have no truth from {self._truth and self._truth.topic}: {reason}."
        if self._world and fused.clouds < self.done:
            yield f"{self.done - fused.clouds} clouds have no pose in the frame {self._world}, and are not in the map."
        if fused.origin.any():
            yield f"The map's origin lies at {fused.origin.tolist()} in the frame {self._world}."
