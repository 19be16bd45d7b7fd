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
from stereo_depth_ros.ros.status import READY
from test.bringup.test_plan import ROOT

pytest.importorskip("launch_ros")

from ament_index_python import has_resource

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
READ_PARAMETERS = """
import sys, rclpy
from rcl_interfaces.srv import GetParameters

rclpy.init()
node = rclpy.create_node("reader")
client = node.create_client(GetParameters, sys.argv[1] + "/get_parameters")
client.wait_for_service()
answer = client.call_async(GetParameters.Request(names=["use_sim_time", "model", "max_depth", "roi", "scale"]))
rclpy.spin_until_future_complete(node, answer)
clock, model, depth, roi, scale = answer.result().values
print(clock.bool_value, model.string_value, depth.double_value, list(roi.integer_array_value), scale.double_value)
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


def next_match(job, pattern):
    return next(found for line in job.stdout if (found := re.search(pattern, line)))


def refused(command, environment):
    """What a launch prints that must end by itself, with status 1 and with no process left."""
    limited = ["timeout", "--signal=INT", str(SECONDS), *command]
    result = subprocess.run(limited, env=environment, capture_output=True, text=True)
    printed = result.stdout + result.stderr
    assert result.returncode == 1, printed
    assert "Traceback" not in printed
    assert printed.count("process started") == len(re.findall("process has (died|finished)", printed))
    return printed


@pytest.mark.parametrize(
    ("argument", "message"),
    [("camera:=kinect", "oak-d, realsense"), ("params_file:=no.yaml", "Cannot read no.yaml"), ("roi:=[1, 2]", "roi")],
)
def test_a_wrong_argument_starts_nothing(environment, argument, message):
    printed = refused([*LAUNCH, argument], environment)
    assert message in printed
    assert "process started" not in printed


def test_without_rviz_nothing_starts(environment):
    if has_resource("packages", "rviz2"):
        pytest.skip("rviz2 is installed")
    printed = refused([*LAUNCH, "demo:=true", "rviz:=true"], environment)
    assert re.search(r"apt install ros-\w+-rviz2", printed)
    assert "process started" not in printed


def test_a_parameter_that_the_node_refuses_ends_the_launch(environment):
    printed = refused([*LAUNCH, "demo:=true", "model:=/no/such.onnx"], environment)
    assert "/no/such.onnx" in printed
    assert printed.count("process started") == 2


def test_a_node_that_has_run_is_restarted_until_it_runs_again(environment, tmp_path):
    model = write_trivial_model(tmp_path / "flat.onnx")
    with running([*LAUNCH, f"model:={model}"], environment) as job:
        pid = int(next_match(job, r"started with pid \[(\d+)")[1])
        next_match(job, READY)
        model.unlink()
        os.kill(pid, signal.SIGKILL)
        next_match(job, "exit code 1,")
        write_trivial_model(model)
        assert next_match(job, READY)


def write_parent(folder, action):
    """A robot's launch file that has a model and a params_file of its own."""
    (folder / "robot.launch.py").write_text(
        f"""
from launch import LaunchDescription
from launch.actions import DeclareLaunchArgument, ExecuteProcess, GroupAction
from launch.substitutions import LaunchConfiguration
from launch_ros.actions import PushRosNamespace, SetParameter, SetRemap
from stereo_depth_ros.bringup.actions import StereoDepth

def generate_launch_description():
    own = dict(model="robot.urdf", params_file="nav2.yaml", namespace="robot", depth="4")
    return LaunchDescription([
        *(DeclareLaunchArgument(name, default_value=value) for name, value in own.items()),
        ExecuteProcess(cmd=["sleep", "{SECONDS}"]),
        GroupAction([PushRosNamespace("robot"), SetRemap("left/image_rect", "/moved"), {action}]),
    ])
"""
    )
    return ["ros2", "launch", str(folder / "robot.launch.py")]


@pytest.mark.parametrize(
    ("setter", "arguments"), [("", ["use_sim_time:=true"]), ("SetParameter('use_sim_time', True),", [])]
)
def test_the_action_keeps_its_surroundings_but_not_their_arguments(environment, tmp_path, setter, arguments):
    action = "StereoDepth(namespace='front', max_depth=LaunchConfiguration('depth'), roi=[0, 8, 64, 32], scale=0.5)"
    read = [sys.executable, "-c", READ_PARAMETERS, "/robot/front/stereo_depth"]
    with running([*write_parent(tmp_path, setter + action), *arguments], environment) as job:
        assert "/moved, /robot/front/right/image_rect" in next_match(job, READY).string
        printed = subprocess.check_output(read, env=environment, text=True, timeout=SECONDS)
    assert printed.splitlines()[-1] == "True default 4.0 [0, 8, 64, 32] 0.5"


def test_a_wrong_argument_leaves_none_of_the_parents_processes_behind(environment, tmp_path):
    printed = refused(write_parent(tmp_path, "StereoDepth(camera='kinect')"), environment)
    assert printed.count("process started") == 1
