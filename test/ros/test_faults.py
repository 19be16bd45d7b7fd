"""A fault gives one error and no cloud, and the node goes on."""

import numpy as np
import pytest

pytest.importorskip("rclpy")

from sensor_msgs.msg import CompressedImage, Image

from stereo_depth_ros import StereoMatcher
from stereo_depth_ros.errors import BackendError
from test import wall
from test.inference.conftest import fakes, gpu, machine  # noqa: F401
from test.ros.probe import VIEWS, depth_of, values_of

ERROR = 40  # rcl_interfaces/Log


def damaged(**changes):
    def make(view, stamp):
        message = wall.image_message(view, stamp=stamp)
        vars(message).update(changes)
        return message

    return make


def test_each_bad_frame_is_one_error_and_the_next_frame_works(probe):
    probe.ready()
    faults = {
        "truncated": {"make": damaged(data=wall.image_message(VIEWS[0][:50]).data)},
        "'hsv8'": {"make": damaged(encoding="hsv8")},
        "megapixels": {"make": damaged(width=5000, height=4000, step=15000)},
    }
    for number, (cause, pair) in enumerate(faults.items(), 1):
        assert probe.status(cause, lambda pair=pair: probe.send_pair(**pair)).level == b"\2"
        assert not probe.clouds
        assert depth_of(probe.settle()) == pytest.approx(2)
        probe.wait(lambda number=number: len(probe.logged(ERROR)) >= number)
    status = probe.status("Publishing.", probe.send_pair)
    assert status.level == b"\0" and int(values_of(status)["dropped: bad frame"]) >= 3
    assert [[cause in line for cause in faults] for line in probe.logged(ERROR)] == np.eye(3, dtype=bool).tolist()


def test_swapped_images_withhold_clouds_while_it_lasts(probe):
    probe.camera()
    probe.listen()
    probe.start()
    status = probe.status("swapped", lambda: (probe.send_infos(), probe.send_pair(VIEWS[::-1])))
    probe.wait(lambda: "dropped: bad frame" in values_of(probe.statuses[-1]), lambda: probe.send_pair(VIEWS[::-1]))
    assert status.level == b"\2" and not probe.clouds
    assert depth_of(probe.settle()) == pytest.approx(2)


def test_a_knocked_rig_is_corrected_with_a_warning(probe):
    probe.ready()
    knocked = VIEWS[0], np.roll(VIEWS[1], 4, 0)
    status = probe.status("drifted by 4 px", lambda: probe.send_pair(knocked))
    assert status.level == b"\1" and "correction: offset (px)" in values_of(status)
    assert depth_of(probe.settle(views=knocked)) == pytest.approx(2)


def test_a_zero_baseline_is_named_and_the_parameter_mends_it(probe):
    probe.camera()
    probe.listen()
    probe.start()
    status = probe.status("P[3]", lambda: probe.send_frame(baseline=0.0))
    probe.wait(lambda: "dropped: bad calibration" in values_of(probe.statuses[-1]), probe.send_pair)
    assert status.level == b"\2" and not probe.clouds
    assert probe.set("baseline", 0.1).successful
    assert depth_of(probe.settle()) == pytest.approx(2)
    assert len(probe.wait(lambda: probe.logged(ERROR))) == 1


def test_faults_are_named_with_no_subscriber_and_no_inference(probe, monkeypatch):
    matched = []
    monkeypatch.setattr(StereoMatcher, "reconstruct", lambda *arguments, **_: matched.append(arguments))
    probe.camera()
    probe.start()
    for cause, baseline, pair in (
        ("P[3]", 0.0, {}),
        ("'hsv8'", 0.1, {"make": damaged(encoding="hsv8")}),
        ("swapped", 0.1, {"views": VIEWS[::-1]}),
    ):

        def send(baseline=baseline, pair=pair):
            probe.send_infos(baseline=baseline)
            probe.send_pair(**pair)

        assert probe.status(cause, send).level == b"\2"
        probe.wait(lambda cause=cause: any(cause in line for line in probe.logged(ERROR)))
        assert probe.status("Idle", probe.send_frame).level == b"\0"
    assert not matched


def test_silent_topics_are_named_beside_similar_ones(probe):
    probe.node.create_publisher(Image, "left/image_raw", 1)
    probe.node.create_publisher(CompressedImage, "right/image_rect/compressed", 1)
    probe.node.create_publisher(Image, "left/camera_info", 1)
    probe.start()
    probe.status("needs image_transport")
    status = probe.status("it carries")
    name = probe.namespace
    assert status.level == b"\1"
    assert (
        f"Nothing arrives on {name}/left/image_rect: it has no publisher. "
        f"Similar topics: {name}/left/image_raw (needs rectify:=true)"
    ) in status.message
    assert f"Similar topics: {name}/right/image_rect/compressed (needs image_transport:=compressed)" in status.message
    assert f"{name}/left/camera_info: it carries sensor_msgs/msg/Image" in status.message
    assert f"{name}/depth" not in status.message
    probe.wait(lambda: any("left/image_raw" in line for line in probe.logged(30)))


def test_a_failing_gpu_is_retried_and_the_node_goes_on(probe, gpu, fakes, tmp_path, monkeypatch):  # noqa: F811
    monkeypatch.setenv("STEREO_DEPTH_CACHE", str(tmp_path))
    probe.ready(backend="tensorrt")
    gpu.cuda.failing = {"cudaEventSynchronize": fakes.Status.cudaErrorMemoryAllocation}
    status = probe.status("tensorrt backend failed", probe.send_pair)
    assert (status.level, values_of(status)["backend"]) == (b"\2", "tensorrt")
    gpu.cuda.failing = {}
    probe.stream_until(lambda: probe.clouds)
    assert depth_of(probe.clouds[0]) == pytest.approx(2)


def test_a_failed_build_is_reported_and_neither_repeated_nor_ends_the_node(probe, gpu, tmp_path, monkeypatch):  # noqa: F811
    builds = []

    def build(*_):
        builds.append(1)
        raise BackendError("no kernel fits")

    monkeypatch.setenv("STEREO_DEPTH_CACHE", str(tmp_path))
    monkeypatch.setattr("stereo_depth_ros.inference.tensorrt.builder.Builder.build", build)
    probe.camera()
    probe.listen()
    probe.start(backend="tensorrt")
    assert probe.status("no kernel fits", probe.send_frame).level == b"\2"
    probe.stream_until(lambda: int(values_of(probe.statuses[-1])["dropped: backend failure"]) > 5)
    assert len(builds) == 1 and not probe.clouds


def test_a_bug_is_named_as_one_and_costs_one_pair(probe, monkeypatch):
    probe.ready()
    with monkeypatch.context() as broken:
        broken.setattr(StereoMatcher, "reconstruct", lambda *_, **__: 1 / 0)
        status = probe.status("ZeroDivisionError", probe.send_pair)
    assert status.message.startswith("Internal error") and "backend" not in status.message
    assert depth_of(probe.settle()) == pytest.approx(2)
