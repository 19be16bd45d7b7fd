import numpy as np
import pytest

pytest.importorskip("rclpy")

from rclpy.serialization import deserialize_message

from stereo_depth_ros.bags.reader import Bag
from stereo_depth_ros.messages import outputs
from stereo_depth_ros.ros.messages import message_class
from stereo_depth_ros.sync.stamps import stamp_of
from test import wall
from test.evaluation.recordings import START, floats, record, replay, stereo
from test.ros.conftest import contexts, new_probe, probe, trivial  # noqa: F401

TOPICS = (outputs.DISPARITY, outputs.DEPTH, outputs.POINTS)


def box_before_the_wall(index):
    left, right = wall.wall(seed=index)
    box = wall.texture(50, 40, seed=9)
    left[30:70, 100:150], right[30:70, 60 - index : 110 - index] = box, box
    return left, right


def test_replay_and_the_live_node_give_the_same_bytes(tmp_path, probe):  # noqa: F811
    """The replayed messages are read by rclpy, as a subscriber to `ros2 bag play` would read them."""
    parameters = tmp_path / "node.yaml"
    parameters.write_text("/**:\n  ros__parameters:\n    threads: 1\n    confidence_threshold: 0.3\n")
    replay(
        record(tmp_path / "in", stereo(3, images=box_before_the_wall)), tmp_path, "fast", "--params-file", parameters
    )

    probe.camera()
    probe.listen(*TOPICS)
    probe.start("--params-file", str(parameters), model="fast")
    probe.time = 1.0
    probe.stream_until(lambda: all(probe.got[topic] for topic in TOPICS))
    probe.settle()
    probe.time = START - 0.1
    for index in range(3):
        probe.cloud_at(probe.send_pair(box_before_the_wall(index)))

    with Bag(tmp_path / "bag") as bag:
        for topic in TOPICS:
            kind = message_class(outputs.TOPICS[topic])
            replayed = [deserialize_message(each.data, kind) for each in bag.records([f"/{topic}"])]
            probe.wait(lambda: stamp_of(probe.got[topic][-1]) == stamp_of(replayed[-1]))  # noqa: B023
            assert len(replayed) == 3
            assert probe.got[topic][-3:] == replayed
    maps = [floats(message.image) for message in probe.got[outputs.DISPARITY][-3:]]
    assert [np.median(each) for each in maps] == pytest.approx([wall.DISPARITY] * 3, abs=1)
    assert len({each.tobytes() for each in maps}) == 3
