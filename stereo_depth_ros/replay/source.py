"""The pairs of a bag, as the node would have received them."""

from __future__ import annotations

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
from stereo_depth_ros.image.bit_depth import BitDepth
from stereo_depth_ros.image.encodings import decode_pair
from stereo_depth_ros.replay.topics import StereoTopics, is_rectified
from stereo_depth_ros.settings import Settings
from stereo_depth_ros.sync.stamps import SIDES, Side
from stereo_depth_ros.sync.synchroniser import Pair, Synchroniser


class Source:
    """`infos` has each side's CameraInfo at the start: the last before the span, or else the first of the bag."""

    def __init__(
        self, bag: Bag, topics: StereoTopics, settings: Settings, start: int, stop: int, infos_from: int = 0
    ) -> None:
        """CameraInfo is looked for from `infos_from` on, which spares a short span the reading of all before it."""
        self._bag, self._topics, self._start, self._stop = bag, topics, start, stop
        self._images = {topic: side for topic, side in zip(topics[:2], SIDES, strict=True) if topic}
        self._info_sides = {topic: side for topic, side in zip(topics[2:], SIDES, strict=True) if topic}
        self.time = start
        """When the latest message was recorded."""
        self._lost: list[tuple[int, Side]] = []
        self._synchroniser = Synchroniser(
            replace(settings, side_by_side=not topics.right),
            lambda: self.time,
            lambda _, side, stamp: self._lost.append((stamp, side)),
        )
        self._damaged = 0
        self.problem: str | None = None
        self.warning: str | None = None
        self.infos: dict[Side, Any] = {side: bag.first(topic) for topic, side in self._info_sides.items()}
        for record in bag.records(self._info_sides, infos_from, start):
            with suppress(FrameError):
                self.infos[self._info_sides[record.topic]] = record.message()

    def calibration(self, settings: Settings) -> StereoCalibration:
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
        calibration = self.calibration(settings)
        try:
            views = decode_pair(left, right or None, BitDepth(), settings.bit_depth)
            return replace(settings, rectify=is_raw(*views, calibration, settings.baseline))
        except StereoError:
            return replace(settings, rectify=not calibration.is_ideal)

    def pairs(self, others: list[str], on_other: Callable[[Record], None]) -> Iterator[Pair | None]:
        """None after each image, so that a bag without pairs still shows progress. `others` go to `on_other`."""
        synchroniser = self._synchroniser
        for side, info in self.infos.items():
            synchroniser.add_info(side, info)
        for record in self._bag.records([*self._images, *self._info_sides, *others], self._start, self._stop):
            self.time = record.time
            yield from synchroniser.poll()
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
                yield from synchroniser.add_info(self._info_sides[record.topic], message)
            else:
                yield from synchroniser.add_image(self._images[record.topic], message)
                self.problem = synchroniser.pairer.problem or self.problem
                self.warning = self.warning or synchroniser.pairer.warning
                yield None
        yield from synchroniser.flush()

    @property
    def drops(self) -> Counter[str]:
        """Two images that missed each other count as one lost pair, and so does a lone image."""
        reach = self._synchroniser.pairer.period / 2
        missed = sum(a[1] != b[1] and b[0] - a[0] < reach for a, b in pairwise(sorted(self._lost)))
        return +Counter({"unpaired": len(self._lost) - missed, "damaged message": self._damaged})
