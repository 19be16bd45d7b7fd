"""Where the camera and the other sensors were, read a little ahead of the images."""

from __future__ import annotations

from contextlib import suppress

from stereo_depth_ros.bags.messages import ODOMETRY, TF, Record
from stereo_depth_ros.bags.poses import LONGEST_GAP, TransformTree
from stereo_depth_ros.bags.reader import Bag
from stereo_depth_ros.errors import FrameError
from stereo_depth_ros.replay.topics import named_topic

MARGIN = 2 * LONGEST_GAP


def is_static(topic: str) -> bool:
    return topic.endswith("tf_static")


class Motion:
    """Keeps in `tree` the static transforms, and the others of a few seconds around the present."""

    def __init__(self, bag: Bag, start: int, odometry: str | None = None) -> None:
        self.tree = TransformTree()
        tf = bag.topics_of(TF)
        self._children: set[str] = set()
        offered = [named_topic(bag, odometry, ODOMETRY)] if odometry else bag.topics_of(ODOMETRY)
        self._ruled = bag.first(offered[0]).child_frame_id.lstrip("/") if odometry else None
        for record in bag.records([topic for topic in tf if is_static(topic)]):
            self._add(record)
        moving = [topic for topic in tf if not is_static(topic)] + (offered if len(offered) == 1 else [])
        self._records = bag.records(moving, max(0, start - MARGIN))
        self._read_to = 0

    def advance(self, time: int, stamp: int) -> None:
        """To a frame with this `stamp`, recorded at `time`."""
        while self._read_to < time + MARGIN and (record := next(self._records, None)):
            self._read_to = record.time
            self._add(record)
        self.tree.forget_before(stamp - MARGIN)

    def _add(self, record: Record) -> None:
        """TF rules over an odometry topic, unless the user has named that topic."""
        with suppress(FrameError):
            message = record.message()
            if record.type == ODOMETRY:
                if message.child_frame_id.lstrip("/") not in self._children:
                    pose = message.pose.pose
                    self.tree.add(message.header, message.child_frame_id, pose.position, pose.orientation)
                return
            for link in message.transforms:
                if (child := link.child_frame_id.lstrip("/")) != self._ruled:
                    self._children.add(child)
                    step = link.transform
                    self.tree.add(link.header, child, step.translation, step.rotation, is_static(record.topic))
