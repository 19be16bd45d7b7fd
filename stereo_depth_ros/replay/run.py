"""One replay, from the bag to the files."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, suppress
from dataclasses import asdict, replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from stereo_depth_ros.bags.messages import TF, Record
from stereo_depth_ros.bags.reader import Bag
from stereo_depth_ros.bags.writer import BagWriter
from stereo_depth_ros.console import once
from stereo_depth_ros.errors import CalibrationError, DataError, FrameError, SettingsError, StereoError
from stereo_depth_ros.evaluation.comparison import OURS
from stereo_depth_ros.evaluation.report.fused_map import MapPreview
from stereo_depth_ros.evaluation.results import BAG, MAP, METRICS, REPORT, write_results
from stereo_depth_ros.evaluation.scoreboard import Scoreboard
from stereo_depth_ros.replay.comparer import Comparer
from stereo_depth_ros.replay.fusion import FusedMap
from stereo_depth_ros.replay.motion import Motion, is_static
from stereo_depth_ros.replay.options import ReplayOptions
from stereo_depth_ros.replay.output_bag import copy_tf, write_frame
from stereo_depth_ros.replay.pack import BENCHMARK_TOPIC
from stereo_depth_ros.replay.source import Source
from stereo_depth_ros.replay.topics import find_topics
from stereo_depth_ros.settings import Settings
from stereo_depth_ros.sync.synchroniser import Pair


class Replay:
    """Everything that can be checked beforehand is checked on construction, which writes nothing."""

    def __init__(self, bag: Bag, settings: Settings, options: ReplayOptions, log: Callable[[str], None]) -> None:
        self._bag, self._options, self._log = bag, options, once(log)
        self._start, self._stop = options.span(bag)
        if not settings.enabled:
            raise SettingsError("enabled is false, so no pair would be matched. Pass -p enabled:=true.")
        self._notes: list[str] = []
        wanted = settings if options.rectify is None else replace(settings, rectify=options.rectify)
        topics = find_topics(bag, options.topics, wanted)
        self._source = Source(bag, topics, wanted, self._start, self._stop)
        settings = self._source.settled(wanted) if options.rectify is None else wanted
        if settings.rectify != wanted.rectify:
            self._notes.append(f"The images are {'raw, so they are rectified' if settings.rectify else 'rectified'}.")
        self._comparer = Comparer(bag, topics, settings, options, self._log)
        self._topics = {role: topic for role, topic in topics._asdict().items() if topic} | self._comparer.topics
        self._motion = Motion(bag, self._start, options.odometry)
        self._refused: Counter[str] = Counter()
        self._refusal: str | None = None
        self._warnings: dict[str, str] = {}  # the first of each kind
        self._name: str | None = None
        self._world: str | None = options.map_frame
        self.done = 0
        self.interrupted = False
        """Set it to end the replay after the present pair."""
        self.failure: str | None = None

    def run(self, out: Path, temporary: Path, progress: Callable[[float], None]) -> dict[str, Any]:
        """Writes the results, and returns the summary. Raises only if not one pair gave depth."""
        self._log("Topics: " + ", ".join(f"{role} {topic}" for role, topic in self._topics.items()))
        options = self._options
        with ExitStack() as stack:
            stack.enter_context(closing(self._comparer))
            preview = MapPreview(options.map_voxel, options.map_depth)
            board = stack.enter_context(
                Scoreboard(self._comparer.names, options.windows, score_depth=options.score_depth, map_preview=preview)
            )
            scratch = Path(stack.enter_context(TemporaryDirectory(prefix=".map-", dir=temporary)))
            fused = FusedMap(scratch, options.map_voxel, options.map_depth)
            try:
                with BagWriter(out / BAG, options.storage) as writer:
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
            summary = self._summary(board, fused)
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
            if record.type == TF:
                copy_tf(writer, record, self._start)
                return
            with suppress(FrameError):
                self._name = record.message().data

        tf = self._bag.topics_of(TF)
        for record in self._bag.records(list(filter(is_static, tf)), stop=self._start):
            pass_on(record)
        count = 0
        for pair in self._source.pairs([*tf, BENCHMARK_TOPIC], pass_on):
            if self.interrupted:
                return
            if pair is not None:
                if count % self._options.stride == 0:
                    yield pair
                count += 1
            progress((self._source.time - self._start) / max(1, min(self._stop, self._bag.end) - self._start))
        progress(1.0)

    def _process(self, pair: Pair, writer: BagWriter, board: Scoreboard, fused: FusedMap) -> None:
        camera, tree = pair.left.header.frame_id, self._motion.tree
        self._motion.advance(pair.time, pair.stamp())
        try:
            frame, comparison = self._comparer.compare(pair, self._name, tree)
        except (FrameError, CalibrationError) as error:
            self._refused["bad calibration" if isinstance(error, CalibrationError) else "refused"] += 1
            self._refusal = self._refusal or str(error)
            return
        for warning in frame.warnings:
            self._warnings.setdefault(re.sub(r"[-\d.]+", "", warning), warning)
        self._world = self._world or tree.world_of(camera)
        pose = tree.lookup(self._world, camera, pair.stamp()) if self._world else None

        write_frame(writer, pair, frame)
        board.add(replace(comparison, pose=pose))
        self.done += 1
        if pose is not None:
            fused.add(frame, pose)

    def _summary(self, board: Scoreboard, fused: FusedMap) -> dict[str, Any]:
        drops, node, scores = self._source.drops + self._refused, self._comparer.pipelines[OURS], board.summary()
        notes = [*self._bag.damage, *self._notes, *self._comparer.notes(), *self._closing_notes(fused)]
        return {
            "command": "replay",
            "source": str(self._bag.path),
            "complete": not (self.interrupted or self.failure or self._bag.damage),
            "topics": self._topics,
            "settings": {**asdict(node.settings), "backend": node.backend},
            "dropped": sum(drops.values()),
            "dropped_by_cause": dict(drops),
            "map": None,
            **scores,
            "notes": notes + scores["notes"],
        }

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
        if self._world and fused.clouds < self.done:
            yield f"{self.done - fused.clouds} clouds have no pose in the frame {self._world}, and are not in the map."
        if fused.origin.any():
            yield f"The map's origin lies at {fused.origin.tolist()} in the frame {self._world}."
