"""A bag or a folder of pairs, read at any place without reading what lies before it."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple, Protocol

from stereo_depth_ros.bags.reader import NEVER, Bag
from stereo_depth_ros.camera.calibration import CameraCalibration, StereoCalibration
from stereo_depth_ros.camera.rig import StereoRig
from stereo_depth_ros.errors import DataError, FrameError, SettingsError
from stereo_depth_ros.evaluation.datasets import Sample, open_dataset
from stereo_depth_ros.evaluation.metrics import Map
from stereo_depth_ros.image.bit_depth import BitDepth
from stereo_depth_ros.image.encodings import decode_pair
from stereo_depth_ros.image.pixels import Views
from stereo_depth_ros.replay.depth_stream import DepthStream
from stereo_depth_ros.replay.depth_topics import find_truth
from stereo_depth_ros.replay.motion import Motion
from stereo_depth_ros.replay.options import ReplayOptions
from stereo_depth_ros.replay.recording import is_folder_of_pairs
from stereo_depth_ros.replay.source import Source
from stereo_depth_ros.replay.topics import find_topics
from stereo_depth_ros.settings import Settings
from stereo_depth_ros.sync.stamps import SIDES
from stereo_depth_ros.sync.synchroniser import Pair

_SECOND = 10**9
_MOST_LISTED = 600
"""In a bag with more pairs, they are taken to come evenly: listing their times would read all of it."""


class Shot(NamedTuple):
    """A pair as the camera gave it."""

    views: Views
    calibration: StereoCalibration | None
    truth: Callable[[StereoRig], Map | None]
    """x_left - x_right in the rectified left image of this rig."""


class Recording(Protocol):
    raw: bool | None
    """None leaves it to the images."""
    notes: list[str]

    def __len__(self) -> int: ...

    def shots(self, positions: range) -> Iterator[tuple[str, Callable[[], Shot]]]:
        """Consecutive pairs: each one's name, and what reads it. That raises FrameError for a damaged one."""


@contextmanager
def open_recording(path: Path, settings: Settings, options: ReplayOptions) -> Iterator[Recording]:
    if is_folder_of_pairs(path):
        yield _Folder(path, settings, options)
    else:
        with Bag(path) as bag:
            yield _BagRecording(bag, settings, options)


class _Folder:
    def __init__(self, path: Path, settings: Settings, options: ReplayOptions) -> None:
        no_truth = (options.truth or "").lower() == "none"
        if any(options.topics) or options.start or options.end is not None or (options.truth and not no_truth):
            raise SettingsError(f"Topics, --start and --end are for a bag, but {path} is a folder of images.")
        self._samples = [replace(sample, truth=None) if no_truth else sample for sample in open_dataset(path)]
        first = self._samples[0]
        self.raw, self.notes = first.raw, list[str]()
        if files := tuple(settings.calibration_paths):
            self._samples = [replace(sample, calibration_files=files, make_rig=None) for sample in self._samples]
            self.raw = first.raw or None
        if options.rectify is not None or first.truth:
            self.raw = bool(options.rectify)

    def __len__(self) -> int:
        return len(self._samples)

    def shots(self, positions: range) -> Iterator[tuple[str, Callable[[], Shot]]]:
        return ((self._samples[at].name, partial(self._read, self._samples[at])) for at in positions)

    @staticmethod
    def _read(sample: Sample) -> Shot:
        try:
            views = sample.images()
        except DataError as error:
            raise FrameError(str(error)) from error
        return Shot(views, sample.calibration(views[0]), lambda _: sample.read_truth(views[0]))


class _BagRecording:
    def __init__(self, bag: Bag, settings: Settings, options: ReplayOptions) -> None:
        self._bag, self._bit_depth, self._tolerance = bag, BitDepth(), options.truth_tolerance
        self._settings = replace(settings, rectify=bool(options.rectify))
        self._topics = find_topics(bag, options.topics, self._settings)
        self.notes = bag.damage
        self._truth = find_truth(bag, options.truth, self._topics, self.notes)
        self._source = Source(bag, self._topics, self._settings, bag.start, NEVER)
        self.raw = options.rectify
        if self.raw is None:
            self.raw = self._source.settled(self._settings).rectify
        start, stop = options.span(bag)
        times = [time for time in self._image_times() if start <= time < stop]
        self._borders = [start, *((one + other + 1) // 2 for one, other in pairwise(times)), stop][: len(times) + 1]

    def _image_times(self) -> list[int]:
        bag, topic = self._bag, self._topics.left or ""
        if (count := bag.counts[topic]) <= _MOST_LISTED:
            return [record.time for record in bag.records([topic])]
        first, last, reach = next(bag.records([topic])).time, None, _SECOND
        while last is None:
            last = max((record.time for record in bag.records([topic], max(bag.end - reach, 0))), default=None)
            reach *= 4
        return [first + (last - first) * number // (count - 1) for number in range(count)]

    def __len__(self) -> int:
        return len(self._borders) - 1

    def shots(self, positions: range) -> Iterator[tuple[str, Callable[[], Shot]]]:
        start, stop = self._borders[positions.start], self._borders[positions.stop]
        source = Source(self._bag, self._topics, self._settings, start, stop, max(start - _SECOND, 0))
        pair = None
        for pair in filter(None, source.pairs([], lambda _: None)):
            yield f"{(pair.time - self._bag.start) / _SECOND:.3f} s", partial(self._read, pair)
        if pair is None and source.problem:
            self._note(source.problem)

    def _read(self, pair: Pair) -> Shot:
        views = decode_pair(pair.left, pair.right, self._bit_depth)
        if pair.infos:
            left, right = (CameraCalibration.from_message(pair.infos[side]) for side in SIDES)
            calibration = StereoCalibration(left, right)
        else:
            calibration = self._source.calibration(self._settings)
        return Shot(views, calibration, partial(self._truth_of, pair))

    def _truth_of(self, pair: Pair, rig: StereoRig) -> Map | None:
        if self._truth is None:
            return None
        motion = Motion(self._bag, pair.time)
        motion.advance(pair.time, pair.stamp())
        stream = DepthStream(self._bag, self._truth, pair.time, self._tolerance, bool(self.raw), self.notes)
        truth = stream.disparity(pair.time, pair.left.header, rig, motion.tree)
        for reason in stream.misses:
            self._note(f"Pairs have no truth from {self._truth}: {reason}.")
        return truth

    def _note(self, note: str) -> None:
        if note not in self.notes and len(self.notes) < 10:
            self.notes.append(note)
