"""What each topic carries, and that none is computed unasked."""

import numpy as np
import pytest

pytest.importorskip("rclpy")

from sensor_msgs.msg import CameraInfo

from stereo_depth_ros.cloud.points import colours_of
from stereo_depth_ros.inference.trivial import write_trivial_model
from stereo_depth_ros.messages import outputs
from stereo_depth_ros.ros import publishers
from stereo_depth_ros.ros.messages import points_of
from test import wall
from test.ros.probe import VIEWS, depth_of, seconds, values_of

PLAIN_TOPICS = [topic for topic in outputs.TOPICS if topic not in (outputs.LABELS, outputs.RECTIFIED_LEFT)]
SEEN = np.s_[:, wall.DISPARITY :]


def pixels(image, dtype):
    assert len(image.data) == image.step * image.height
    return np.frombuffer(image.data, dtype).reshape(image.height, image.width, -1).squeeze()


def receive(probe, topics, send=None, **parameters):
    probe.listen(*topics)
    probe.start(**parameters)
    probe.stream_until(lambda: all(probe.got[topic] for topic in topics), send)
    return {topic: probe.got[topic][0] for topic in topics}


def test_every_topic_shows_the_wall_at_two_metres(probe):
    probe.camera()
    got = receive(probe, PLAIN_TOPICS)
    assert {message.header.frame_id for message in got.values()} == {"left_optical"}

    cloud = got["points2"]
    assert (cloud.width, cloud.height, cloud.point_step, cloud.row_step) == (192, 96, 16, 192 * 16)
    layout = [(field.name, field.offset, field.datatype) for field in cloud.fields]
    assert layout == [("x", 0, 7), ("y", 4, 7), ("z", 8, 7), ("rgb", 12, 7)]
    points = points_of(cloud)
    assert np.isnan(points[:, : wall.DISPARITY, :3]).all() and not cloud.is_dense
    assert points[0, -1, :3] == pytest.approx([95.5 / 250, -47.5 / 250, 2])
    assert np.array_equal(colours_of(points.reshape(-1, 4)), VIEWS[0].reshape(-1, 3))

    disparity = got["disparity"]
    values = pixels(disparity.image, np.float32)
    assert np.allclose(disparity.f * disparity.t / values[SEEN], 2)
    assert (values[:, : wall.DISPARITY] < disparity.min_disparity).all()
    assert (disparity.max_disparity, disparity.valid_window.width, disparity.valid_window.height) == (63, 192, 96)

    assert got["depth/image_rect"].encoding == "32FC1"
    assert np.array_equal(pixels(got["depth/image_rect"], np.float32), points[..., 2], equal_nan=True)
    millimetres = pixels(got["depth/image_rect_raw"], np.uint16)
    assert (millimetres[SEEN] == 2000).all() and not millimetres[:, : wall.DISPARITY].any()
    assert list(got["depth/camera_info"].p) == wall.camera_info("left").p
    assert (pixels(got["confidence"], np.float32) == 1).all()

    thinned = points_of(got["points2_thinned"])[0]
    assert len(thinned) == len(np.unique(np.floor(points[SEEN][..., :2].reshape(-1, 2) / 0.05), axis=0))
    assert {point.tobytes() for point in thinned} <= {point.tobytes() for point in points.reshape(-1, 4)}

    values = values_of(probe.status("Publishing.", probe.send_frame))
    assert values["backend"] == "cpu"
    assert float(values["valid share"]) == pytest.approx(1 - 25 / 192, abs=0.02)
    assert float(values["latency (ms)"]) >= float(values["inference (ms)"]) > 0
    assert float(values["left rate (Hz)"]) > 0
    probe.wait(lambda: any("nearest depth is 0.79 m and the farthest 25.00 m" in line for line in probe.logged(20)))


def test_a_model_with_labels_labels_its_points(probe, tmp_path):
    probe.camera()
    model = str(write_trivial_model(tmp_path / "labels.onnx", labels=True))
    got = receive(probe, ["labels", "points2", "points2_thinned"], model=model)
    assert got["labels"].encoding == "mono8" and (pixels(got["labels"], np.uint8) == 1).all()
    for cloud in (got["points2"], got["points2_thinned"]):
        label = cloud.fields[-1]
        assert (label.name, label.offset, label.datatype, cloud.point_step) == ("label", 16, 6, 20)
        assert (points_of(cloud)[..., 4].view(np.uint32) == 1).all()
        assert depth_of(cloud) == pytest.approx(2)


def test_raw_images_are_rectified_and_the_left_one_is_published(probe):
    views, infos = wall.raw_wall()
    probe.camera(name="image_raw")
    got = receive(
        probe, ["left/image_rect", "points2"], lambda: (probe.send_infos(infos), probe.send_pair(views)), rectify=True
    )
    centre = np.s_[20:-20, 40:-40]
    truth = wall.wall(192 + 120, 96 + 120)[0][60:-60, 60:-60]
    assert np.abs(pixels(got["left/image_rect"], np.uint8)[centre] - truth[centre].astype(int)).mean() < 3
    assert depth_of(got["points2"]) == pytest.approx(2)


def test_raw_images_take_camera_info_raw_where_the_driver_has_it(probe):
    views, raw_infos = wall.raw_wall()
    probe.camera(name="image_raw")
    raw = [probe.node.create_publisher(CameraInfo, f"{side}/camera_info_raw", 10) for side in ("left", "right")]
    probe.listen()
    probe.start(rectify=True, check_alignment=False)

    def send():
        for publisher, info in zip(raw, raw_infos, strict=True):
            publisher.publish(wall.as_ros(info, CameraInfo()))
        probe.send_infos(baseline=0.3)
        probe.send_pair(views)

    probe.stream_until(lambda: len(probe.clouds) >= 3, send)
    assert [depth_of(cloud) for cloud in probe.clouds[:3]] == pytest.approx([2] * 3)


def test_compressed_images_follow_the_remapping_of_their_base_topic(probe):
    probe.camera(name="picture/compressed")
    probe.listen()
    remappings = [word for side in ("left", "right") for word in ("-r", f"{side}/image_rect:={side}/picture")]
    probe.start(*remappings, image_transport="compressed")
    probe.stream_until(
        lambda: probe.clouds, lambda: (probe.send_infos(), probe.send_pair(make=wall.compressed_message))
    )
    assert np.array_equal(colours_of(points_of(probe.clouds[0]).reshape(-1, 4)), VIEWS[0].reshape(-1, 3))


def test_side_by_side_frames_with_a_calibration_file_need_one_topic(probe, tmp_path):
    probe.camera(info_qos=None, sides=["left"])
    files = ",".join(map(str, wall.write_calibration(tmp_path)))
    got = receive(
        probe, ["points2"], lambda: probe.send_pair([np.hstack(VIEWS)]), side_by_side=True, calibration_file=files
    )
    assert (got["points2"].width, depth_of(got["points2"])) == (192, pytest.approx(2))


def test_nothing_is_computed_or_built_without_a_subscriber(probe, monkeypatch):
    built = []

    def note(topic, *rest):
        built.append(topic)
        return outputs.message_fields(topic, *rest)

    monkeypatch.setattr(publishers, "message_fields", note)
    probe.camera()
    probe.start()
    probe.stream_until(lambda: probe.statuses and int(values_of(probe.statuses[-1])["pairs received"]) >= 5)
    assert "Idle" in probe.statuses[-1].message and values_of(probe.statuses[-1])["pairs computed"] == "0"

    (subscription,) = probe.listen()
    probe.stream_until(lambda: probe.clouds)
    assert seconds(probe.settle()) == probe.time
    assert set(built) == {"points2"}

    probe.node.destroy_subscription(subscription)
    probe.status("Idle")
    before = values_of(probe.status("Idle"))
    for _ in range(3):
        probe.send_frame()
    after = probe.status(pairs_received=int(before["pairs received"]) + 3)
    assert values_of(after)["pairs computed"] == before["pairs computed"]


def test_sensor_msgs_py_reads_the_cloud(probe):
    point_cloud2 = pytest.importorskip("sensor_msgs_py.point_cloud2")
    probe.camera()
    for cloud in receive(probe, ["points2", "points2_thinned"]).values():
        points = point_cloud2.read_points(cloud, field_names=("x", "y", "z"), skip_nans=True)
        assert len(points) == np.isfinite(points_of(cloud)[..., 2]).sum()
        assert np.allclose(points["z"], 2)


def test_cv_bridge_reads_the_images(probe):
    bridge = pytest.importorskip("cv_bridge").CvBridge()
    probe.camera()
    got = receive(probe, PLAIN_TOPICS)
    assert np.allclose(bridge.imgmsg_to_cv2(got["depth/image_rect"])[SEEN], 2)
    assert (bridge.imgmsg_to_cv2(got["depth/image_rect_raw"])[SEEN] == 2000).all()
    assert (bridge.imgmsg_to_cv2(got["disparity"].image)[SEEN] == 25).all()
    assert (bridge.imgmsg_to_cv2(got["confidence"]) == 1).all()
