"""The pairs of a bag, as the node would have received them."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import replace
from itertools import pairwise
from typing import Any

from stereo_depth_ros.alignment.raw_or_rectified import is_raw
from stereo_depth_ros.bags.messages import Record
from stereo_depth_ros.bags.reader import Bag
from stereo_depth_ros.camera.calibration import CameraCalibration, StereoCalibration, load_calibration
from stereo_depth_ros.errors import FrameError, StereoError
from stereo_depth_ros.image.encodings import decode
from stereo_depth_ros.image.pixels import split_views
from stereo_depth_ros.replay.topics import StereoTopics, is_rectified
from stereo_depth_ros.settings import Settings
from stereo_depth_ros.sync.pairing import Pair, Pairer, Side, stamp_of

SIDES: tuple[Side, Side] = ("left", "right")


class _Losses:
    """Counts the instants that gave no pair: two images that missed each other are one, and so is a lone image."""

    def __init__(self) -> None:
        self._lost = 0
        self._waiting: list[tuple[int, Side]] = []
        self._latest: dict[Side, int] = {}
        self._period = math.inf

    def add(self, side: Side, stamp: int, pair: Pair | None) -> None:
        if stamp > self._latest.get(side, stamp):
            self._period = min(self._period, stamp - self._latest[side])
        self._latest[side] = stamp
        self._waiting.append((stamp, side))
        if pair is not None:
            paired = [(stamp_of(image), each) for image, each in zip(pair, SIDES, strict=True) if image is not None]
            for image in paired:
                with suppress(ValueError):
                    self._waiting.remove(image)
            self._lost += self._instants([image for image in self._waiting if image < min(paired)])
            self._waiting = [image for image in self._waiting if image >= min(paired)]

    def _instants(self, images: list[tuple[int, Side]]) -> int:
        close = sum(a[1] != b[1] and b[0] - a[0] < self._period / 2 for a, b in pairwise(sorted(images)))
        return len(images) - close

    @property
    def count(self) -> int:
        return self._lost + self._instants(self._waiting)


class Source:
    """`infos` has each side's latest CameraInfo: before the span if there is one, else the first of the bag."""

    def __init__(self, bag: Bag, topics: StereoTopics, settings: Settings, start: int, stop: int) -> None:
        self._bag, self._topics, self._start, self._stop = bag, topics, start, stop
        self._images = {topic: side for topic, side in zip(topics[:2], SIDES, strict=True) if topic}
        self._info_sides = {topic: side for topic, side in zip(topics[2:], SIDES, strict=True) if topic}
        self._pairer = Pairer(settings)
        self._losses = _Losses()
        self._damaged = 0
        self.problem: str | None = None
        self.infos: dict[Side, Any] = {side: bag.first(topic) for topic, side in self._info_sides.items()}
        for record in bag.records(self._info_sides, stop=start):
            with suppress(FrameError):
                self.infos[self._info_sides[record.topic]] = record.message()

    def _calibration(self, settings: Settings) -> StereoCalibration:
        if settings.calibration_file:
            return load_calibration(settings.calibration_paths)
        left, right = (CameraCalibration.from_message(self.infos[side]) for side in SIDES)
        return StereoCalibration(left, right)

    def settled(self, settings: Settings) -> Settings:
        """With `rectify` as these topics need it: their names tell or, failing that, the rows of the first images."""
        left, right = (topic and self._bag.first(topic) for topic in self._topics[:2])
        name = self._topics.left or ""
        if is_rectified(name) or settings.rectify:
            return replace(settings, rectify=not is_rectified(name))
        calibration = self._calibration(settings)
        try:
            views: Any = (decode(left), decode(right)) if right else split_views(decode(left))
            return replace(settings, rectify=is_raw(views[0], views[1], calibration, settings.baseline))
        except StereoError:
            return replace(settings, rectify=not calibration.is_ideal)

    def pairs(self, others: list[str], on_other: Callable[[Record], None]) -> Iterator[tuple[int, Pair | None]]:
        """For each image: when it was recorded, and the pair that it completes. `others` go to `on_other`."""
        for record in self._bag.records([*self._images, *self._info_sides, *others], self._start, self._stop):
            if record.topic in others:
                on_other(record)
                continue
            try:
                message = record.message()
            except FrameError as error:
                self._damaged += 1
                self.problem = str(error)
                continue
            if record.topic in self._info_sides:
                self.infos[self._info_sides[record.topic]] = message
                continue
            side = self._images[record.topic]
            pair = self._pairer.add(side, message) if self._topics.right else Pair(message, None)
            self._losses.add(side, stamp_of(message), pair)
            self.problem = self._pairer.problem or self.problem
            yield record.time, pair

    @property
    def drops(self) -> Counter[str]:
        return +Counter({"unpaired": self._losses.count, "damaged message": self._damaged})
