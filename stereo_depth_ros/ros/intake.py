"""From the four input topics to calibrated pairs, and what to say when none come."""

import time
from collections.abc import Callable
from functools import partial
from typing import Any

from rclpy.node import Node

from stereo_depth_ros.ros.calibrations import Calibrations
from stereo_depth_ros.ros.faults import WARN, Faults
from stereo_depth_ros.ros.inputs import Input
from stereo_depth_ros.ros.job import Job
from stereo_depth_ros.ros.messages import CAMERA_INFO, COMPRESSED_IMAGE, IMAGE
from stereo_depth_ros.ros.tally import Tally
from stereo_depth_ros.settings import Settings
from stereo_depth_ros.sync.pairing import Pair, Pairer, Side

_SIDES: tuple[Side, ...] = ("left", "right")
_SILENCE_SECONDS = 3.0
_LATE_INFO_SECONDS = 1.0  # after the first pair
_INFO_DEPTH = 5


class Intake:
    """It runs on the executor's thread, and never looks at a pixel."""

    def __init__(self, node: Node, settings: Settings, tally: Tally, release: Callable[[Job], None]) -> None:
        self.pairer = Pairer(settings)
        self._tally = tally
        self._first_pair: float | None = None
        info_sides = () if settings.calibration_file else _SIDES
        self._calibrations = Calibrations(info_sides, release, tally.drop)
        self._infos = [
            Input(node, f"{side}/camera_info", CAMERA_INFO, _INFO_DEPTH, partial(self._calibrations.add_info, side))
            for side in info_sides
        ]
        name, kind = "image_raw" if settings.rectify else "image_rect", IMAGE
        if settings.image_transport == "compressed":
            name, kind = f"{name}/compressed", COMPRESSED_IMAGE
        self._images = [
            Input(node, _image_topic(node, f"{side}/{name}"), kind, settings.queue_size, partial(self._add_image, side))
            for side in _SIDES[: 1 if settings.side_by_side else 2]
        ]
        self._inputs = [*self._images, *self._infos]

    @property
    def topics(self) -> list[str]:
        return [source.topic for source in self._inputs]

    def poll(self) -> None:
        """Call several times a second."""
        self._calibrations.poll()
        for source in self._inputs:
            source.follow_publishers()

    def diagnose(self, faults: Faults) -> None:
        now = time.monotonic()
        silent = [source for source in self._inputs if now - source.last_heard > _SILENCE_SECONDS]
        if self._first_pair is not None and now - self._first_pair > _LATE_INFO_SECONDS:
            silent += self._infos
        silent = [source for source in silent if source in self._images or not source.received]
        for source in self._inputs:
            faults.set(source.topic, source.explain_silence(self._inputs) if source in silent else None, WARN)
        both_heard = all(source.received and source not in silent for source in self._images)
        faults.set("pairing", self.pairer.problem if both_heard else None)

    def _add_image(self, side: Side, message: Any) -> None:
        self._tally.tick(side)
        pair = self.pairer.add(side, message) if len(self._images) == 2 else Pair(message, None)
        if pair is not None:
            self._tally.tick("pair")
            self._first_pair = self._first_pair or time.monotonic()
            self._calibrations.add_job(Job(*pair))


def _image_topic(node: Node, name: str) -> str:
    """As in image_transport, remapping an image's topic takes its /compressed along."""
    base = name.removesuffix("/compressed")
    is_remapped = node.resolve_topic_name(name) != node.resolve_topic_name(name, only_expand=True)
    return name if base == name or is_remapped else f"{node.resolve_topic_name(base)}/compressed"
