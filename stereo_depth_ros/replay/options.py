"""What a replay is asked for, beyond the node's settings."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

from stereo_depth_ros.bags.reader import NEVER, Bag
from stereo_depth_ros.errors import SettingsError
from stereo_depth_ros.evaluation.cloud_metrics import SCORE_DEPTH
from stereo_depth_ros.replay.topics import StereoTopics


@dataclass(frozen=True)
class ReplayOptions:
    """Times are seconds since the start of the bag."""

    topics: StereoTopics = StereoTopics()  # noqa: RUF009
    rectify: bool | None = None
    start: float = 0.0
    end: float | None = None
    stride: int = 1
    second_model: str | None = None
    truth: str | None = None
    truth_tolerance: float | None = None
    camera_depth: str | None = None
    score_depth: float = SCORE_DEPTH
    benchmark: bool = True
    odometry: str | None = None
    map_frame: str | None = None
    map_voxel: float = 0.05
    map_depth: float | None = None
    storage: str = "sqlite3"
    windows: Sequence[int] = ()

    def span(self, bag: Bag) -> tuple[int, int]:
        """The start and the stop, in the bag's nanoseconds."""
        start = bag.start + round(self.start * 1e9)
        stop = NEVER if self.end is None else bag.start + round(self.end * 1e9)
        if start > bag.end or stop <= start:
            length = (bag.end - bag.start) / 1e9
            raise SettingsError(
                f"The time span is empty. It counts seconds into the bag, which is {length:.2f} s long."
            )
        return start, stop
