"""The bag that a replay writes: what the node would publish, and the input's TF."""

from __future__ import annotations

from contextlib import suppress

from rosbags.serde import SerdeError

from stereo_depth_ros.bags.messages import TF, Record
from stereo_depth_ros.bags.writer import BagWriter
from stereo_depth_ros.errors import FrameError
from stereo_depth_ros.messages import outputs
from stereo_depth_ros.pipeline import Frame
from stereo_depth_ros.sync.synchroniser import Pair

WRITTEN = (outputs.DEPTH_INFO, outputs.DISPARITY, outputs.DEPTH, outputs.CONFIDENCE, outputs.LABELS, outputs.POINTS)


def write_frame(writer: BagWriter, pair: Pair, frame: Frame) -> None:
    for topic in WRITTEN:
        if outputs.has_output(topic, frame):
            fields = outputs.message_fields(topic, frame, pair.left.header)
            writer.write(f"/{topic}", outputs.TOPICS[topic], pair.time, fields)
    writer.flush()


def copy_tf(writer: BagWriter, record: Record, start: int) -> None:
    """One that was latched before the start moves up to it."""
    with suppress(SerdeError, FrameError):
        writer.write_cdr(f"/{record.topic.lstrip('/')}", TF, max(record.time, start), record.cdr())
