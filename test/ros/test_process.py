"""The node as a process: the demo, signals, a failed start, and memory."""

import json
import re
import signal
import subprocess
import sys
from pathlib import Path

import cv2
import numpy as np
import pytest

pytest.importorskip("rclpy")

from stereo_depth_ros.ros.child import child
from stereo_depth_ros.ros.demo.motorcycle import load_scene
from stereo_depth_ros.ros.messages import points_of
from test import wall
from test.ros.probe import PATIENCE, SIDES, depth_of, values_of

COMMAND = [sys.executable, "-m", "stereo_depth_ros.cli.main"]


def stereo_depth(*arguments):
    return subprocess.run([*COMMAND, *arguments], capture_output=True, text=True, timeout=3 * PATIENCE)


def test_the_motorcycle_comes_back_within_two_per_cent_and_ctrl_c_exits_with_zero(probe):
    probe.listen()
    node = probe.launch(model="default")
    with child("stereo_depth_ros.ros.demo.camera", probe.namespace, {"rate": 2}) as camera:
        probe.wait(lambda: probe.clouds)
        for process in (node, camera):  # the node is at work on the next pair
            process.send_signal(signal.SIGINT)
            process.send_signal(signal.SIGINT)
        assert (node.wait(PATIENCE), camera.wait(PATIENCE)) == (0, 0)
    depth = points_of(probe.clouds[0])[..., 2]
    assert depth.shape == (500, 741)
    assert np.isfinite(depth).mean() > 0.5
    assert load_scene().median_error(depth) < 0.02


def test_the_demo_saves_its_cloud_beside_an_earlier_one(tmp_path, trivial):
    (tmp_path / "cloud.ply").write_text("earlier")
    done = stereo_depth("demo", "--out", str(tmp_path), "--model", trivial, "--backend", "cpu")
    assert done.returncode == 0, done.stderr
    assert (tmp_path / "cloud.ply").read_text() == "earlier"
    vertices = (tmp_path / "cloud-2.ply").read_bytes().partition(b"end_header\n")[2]
    depth = np.frombuffer(vertices, [("xyz", "<f4", 3), ("rgb", "u1", 3)])["xyz"][:, 2]
    # The model answers 25 after the right image has moved by 32 whole pixels, where infinity is at 31.086.
    assert len(depth) > 300_000 and np.allclose(depth, 994.978 * 0.193001 / (25 - 32 + 31.086), rtol=1e-4)
    assert cv2.imread(str(tmp_path / "cloud-2.png")).std() > 20


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["--ros-args", "-p", "model:=missing.onnx"], "missing.onnx"),
        (["--ros-args", "-p", "backend:=gpu"], "backend must be one of auto, tensorrt, cpu"),
        (["--ros-args", "--params-file", "missing.yaml"], "missing.yaml"),
        (["-p", "max_depth:=3"], "follow --ros-args"),
    ],
)
def test_an_unusable_start_is_one_clear_error(contexts, arguments, cause):
    done = stereo_depth("node", *arguments)
    assert done.returncode == 1 and "Traceback" not in done.stderr
    assert cause in re.search(r"^Error: .*", done.stderr, re.MULTILINE)[0]


@pytest.mark.parametrize(
    ("failure", "last_line"),
    [("BackendError", "Gave up after 1 retries."), ("FatalBackendError", "the device is lost."), ("bug", "'a bug'")],
)
def test_a_node_that_cannot_go_on_exits_to_be_restarted(probe, monkeypatch, capfd, failure, last_line):
    monkeypatch.setenv("FAILURE", failure)
    probe.camera()
    probe.listen()
    node = probe.launch("test.ros.failing_node")
    probe.stream_until(lambda: node.poll() is not None)
    assert node.returncode == 3
    assert capfd.readouterr().err.rstrip().endswith(last_line)


def test_the_benchmark_measures_every_figure(contexts, trivial):
    script = f"""
import json
from stereo_depth_ros.ros.benchmark import run as benchmark
benchmark.LARGE = benchmark.SMALL = (96, 48)
print(json.dumps(benchmark.run({trivial!r}, "cpu", scale=0.1)))
"""
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, timeout=6 * PATIENCE)
    assert done.returncode == 0, done.stderr
    figures = json.loads(done.stdout)
    spans = figures["overhead_1280x720"]
    for who in ("node_ms", "bare_ms"):
        assert 0 < spans["callback_to_published"][who] <= spans["sent_to_published"][who]
    for name, pairs in (("delivery_1280x720_15_hz", 12), ("delivery_640x480_30_hz", 18)):
        assert figures[name]["pairs_sent"] == pairs and figures[name]["clouds_received"] > 0
    assert figures["fast_camera_640x480"]["median_age_in_inference_times"] > 1
    assert figures["first_cloud_640x480_s"] > 0
    latencies = figures["callback_to_published_ms"]
    assert {name.partition("_")[0] for name in latencies} == {"rectified", "jpeg", "fisheye"}
    assert len(latencies) == 6 and min(latencies.values()) > 0


def resident_kilobytes(process):
    return int(re.search(r"VmRSS:\s*(\d+)", Path(f"/proc/{process.pid}/status").read_text())[1])


def test_ten_thousand_frames_with_faults_leave_memory_as_it_was(probe):
    size = {"width": 48, "height": 16}
    good = [wall.image_message(view) for view in wall.wall(**size)]
    faults = [wall.image_message(wall.wall(**size)[0]) for _ in range(3)]
    faults[0].encoding, faults[1].step, faults[2].height = "hsv8", 3, 32
    probe.camera()
    good, faults = ([wall.as_ros(m, probe.images["left"].msg_type()) for m in some] for some in (good, faults))
    probe.listen()
    node = probe.launch()

    def send(images=good):
        stamp = wall.header(probe.tick()).stamp
        for side, image in zip(SIDES, images, strict=False):
            wall.as_ros(stamp, image.header.stamp)
            probe.images[side].publish(image)
        return probe.time

    def recover():
        probe.clouds.clear()
        begin = probe.time
        probe.stream_until(lambda: probe.clouds, lambda: (probe.send_infos(**size), send()))
        assert probe.time > begin

    recover()
    for frame in range(10_000):
        if frame == 1000:
            warm = resident_kilobytes(node)
        if frame % 1000 == 500:
            probe.send_infos(**size, baseline=float("nan"))
            if frame == 500:
                probe.status("baseline", send)
            send()
            probe.send_infos(**size)
            probe.time -= 50  # the bag loops
            recover()
        elif frame % 10 == 3:
            send([faults[frame % 3], good[1]])
        elif frame % 100 == 7:
            send(good[:1])
        else:
            cloud = probe.cloud_at(send())
            probe.clouds.clear()

    assert resident_kilobytes(node) < 1.05 * warm
    assert depth_of(cloud) == pytest.approx(2)
    values = values_of(probe.status())
    assert int(values["pairs published"]) >= 8800
    assert all(int(values[f"dropped: {cause}"]) for cause in ("bad frame", "bad calibration", "unpaired"))
    node.terminate()
    assert node.wait(PATIENCE) == 0
