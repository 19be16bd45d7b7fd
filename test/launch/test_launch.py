"""The real `ros2 launch`, on this checkout laid out as colcon installs it."""

import os
import re
import shutil
import signal
import subprocess
import sys
from contextlib import contextmanager

import pytest

from stereo_depth_ros.inference.trivial import write_trivial_model
from test.launch.test_plan import ROOT

pytest.importorskip("launch_ros")

PACKAGE = "stereo_depth_ros"
LAUNCH = ("ros2", "launch", PACKAGE, "stereo.launch.py")
SECONDS = 120
READ_CLOUD = f"""
import numpy as np, rclpy
from sensor_msgs.msg import PointCloud2
from sensor_msgs_py.point_cloud2 import read_points
from stereo_depth_ros.ros.demo.motorcycle import load_scene

rclpy.init()
node, cloud = rclpy.create_node("reader"), rclpy.Future()
node.create_subscription(PointCloud2, "points2", cloud.set_result, 1)
rclpy.spin_until_future_complete(node, cloud, timeout_sec={SECONDS})
depth = read_points(cloud.result())["z"].reshape(500, 741)
print(np.isfinite(depth).mean(), load_scene().median_error(depth))
"""


@pytest.fixture(scope="module")
def environment(localhost, tmp_path_factory):
    prefix = tmp_path_factory.mktemp("install")
    index, share, lib = prefix / "share/ament_index/resource_index/packages", prefix / "share" / PACKAGE, prefix / "lib"
    for folder in (index, share, lib / PACKAGE):
        folder.mkdir(parents=True)
    (index / PACKAGE).touch()
    for name in ("launch", "config"):
        shutil.copytree(ROOT / name, share / name)
    for name, module in (("stereo_depth", "node"), ("demo_camera", "demo.camera")):
        (lib / PACKAGE / name).write_text(f"#!{sys.executable}\nfrom {PACKAGE}.ros.{module} import main\nmain()\n")
        (lib / PACKAGE / name).chmod(0o755)
    return {
        **os.environ,
        "AMENT_PREFIX_PATH": os.pathsep.join([str(prefix), os.environ["AMENT_PREFIX_PATH"]]),
        "PYTHONPATH": os.pathsep.join([str(ROOT), os.environ.get("PYTHONPATH", "")]),
        "ROS_HOME": str(prefix),
    }


@contextmanager
def running(command, environment):
    """Ends it with Ctrl-C, which it must take well."""
    with subprocess.Popen(command, env=environment, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True) as job:
        try:
            yield job
        finally:
            job.send_signal(signal.SIGINT)
            rest = job.communicate(timeout=SECONDS)[0]
    assert job.returncode == 0, rest
    assert "Traceback" not in rest


def test_the_demo_gives_the_true_depth(environment):
    pytest.importorskip("sensor_msgs_py")
    with running([*LAUNCH, "demo:=true"], environment):
        printed = subprocess.check_output([sys.executable, "-c", READ_CLOUD], env=environment, text=True)
    density, error = map(float, printed.split()[-2:])
    assert density > 0.6
    assert error < 0.02


def test_the_example_reads_a_node_with_a_preset_a_file_and_a_namespace(environment, tmp_path):
    pytest.importorskip("cv_bridge")
    write_trivial_model(tmp_path / "flat.onnx", disparity=64.0, labels=True)
    (tmp_path / "my file.yaml").write_text(f"stereo_depth: {{ros__parameters: {{model: {tmp_path}/flat.onnx}}}}")
    arguments = [
        "demo:=true",
        "camera:=oak-d",
        "namespace:=a",
        f"params_file:={tmp_path}/my file.yaml",
        "baseline:=0.1",
    ]
    example = [sys.executable, ROOT / "examples" / "nearest_point.py", "--ros-args", "-r", "__ns:=/a"]
    with running([*LAUNCH, *arguments], environment), running(["timeout", str(SECONDS), *example], environment) as job:
        depths = {}
        for line in job.stdout:
            if found := re.search(r"(median depth|nearest point).*?([\d.]+)\)? m ", line):
                depths[found[1]] = float(found[2])
            if len(depths) == 2:
                break
    depth = pytest.approx(994.978 * 0.1 / 64, rel=0.02)  # the principal points move it by under a pixel
    assert depths == {"median depth": depth, "nearest point": depth}


@pytest.mark.parametrize(
    ("argument", "message"), [("camera:=kinect", "oak-d, realsense"), ("params_file:=no.yaml", "Cannot read no.yaml")]
)
def test_a_wrong_argument_starts_nothing(environment, argument, message):
    result = subprocess.run([*LAUNCH, argument], env=environment, capture_output=True, text=True, timeout=SECONDS)
    assert result.returncode == 1
    assert message in result.stdout + result.stderr
    assert "process started" not in result.stdout
