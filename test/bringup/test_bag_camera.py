import json
import subprocess
import sys
from itertools import takewhile

import pytest

from stereo_depth_ros.bringup.bag_camera import survey
from stereo_depth_ros.errors import DataError
from stereo_depth_ros.inference.trivial import write_trivial_model
from stereo_depth_ros.ros.status import READY
from test import wall
from test.bringup.test_plan import PRESETS, ROOT, plan
from test.evaluation.recordings import lidar, record, stereo

FRONT = "/front/left/image_rect", "/front/right/image_rect"
OAK = "/oak/left/image_rect", "/oak/right/image_rect"


def inputs(found, **arguments):
    """What the node would subscribe to."""
    return [target for _, target in plan(**arguments | found["arguments"]).remappings]


@pytest.mark.parametrize("ending", ["image_rect", "image_rect/compressed"])
def test_the_node_gets_the_bags_topics_in_any_namespace(tmp_path, ending):
    bag = record(tmp_path / "my bag", stereo(1, f"/cam0/{ending}", f"/cam1/{ending}"))
    found = survey(str(bag), {"namespace": "stereo"}, str(PRESETS))
    expected = [f"/cam0/{ending}", "/cam0/camera_info", f"/cam1/{ending}", "/cam1/camera_info"]
    assert inputs(found, namespace="stereo") == expected
    assert found["play"] == [str(bag)]


def test_raw_images_are_rectified(tmp_path):
    images, infos = wall.raw_wall()
    changes = [{name: getattr(info, name) for name in "dkr"} for info in infos]
    rows = stereo(1, "/left/image_raw", "/right/image_raw", images=lambda _: images, infos=changes)
    found = survey(str(record(tmp_path / "bag", rows)), {}, str(PRESETS))
    assert plan(**found["arguments"]).settings.rectify is True


def test_a_recorded_cloud_is_not_played_over_the_nodes(tmp_path):
    rows = [*stereo(1), lidar("/points2", [[0, 0, 1]]), lidar("/lidar", [[0, 0, 1]])]
    found = survey(str(record(tmp_path / "bag", rows)), {}, str(PRESETS))
    camera = [f"/{side}/{name}" for side in ("left", "right") for name in ("camera_info", "image_rect")]
    assert found["play"][1:] == ["--topics", *sorted([*camera, "/lidar"])]


@pytest.fixture
def two_cameras(tmp_path):
    return str(record(tmp_path / "bag", [*stereo(1, *FRONT), *stereo(1, *OAK)]))


@pytest.mark.parametrize(
    ("arguments", "camera"),
    [({"camera": "oak-d"}, OAK), ({"left_image": OAK[0]}, OAK), ({"left_namespace": "/front/left"}, FRONT)],
)
def test_the_user_chooses_between_cameras(two_cameras, arguments, camera):
    assert tuple(inputs(survey(two_cameras, arguments, str(PRESETS)), **arguments)[::2]) == camera


def test_a_choice_is_offered_as_launch_arguments(two_cameras):
    request = json.dumps({"bag_path": two_cameras, "arguments": {}, "presets": str(PRESETS)})
    command = [sys.executable, "-c", "from stereo_depth_ros.bringup.bag_camera import main; main()"]
    result = subprocess.run(command, input=request, cwd=ROOT, capture_output=True, text=True)
    assert result.returncode == 1
    assert f"left_image:={OAK[0]} right_image:={OAK[1]}" in result.stderr


def test_a_ros_1_bag_is_sent_to_replay(tmp_path):
    with pytest.raises(DataError, match=r"ROS 1 bag.*stereo-depth replay"):
        survey(str(record(tmp_path / "old", stereo(1), "ros1")), {}, str(PRESETS))


def test_the_node_matches_a_pair_of_the_bag_before_it_is_ready(tmp_path, localhost):
    pytest.importorskip("rclpy")
    found = survey(str(record(tmp_path / "my bag", stereo(2, *OAK))), {}, str(PRESETS))
    model = write_trivial_model(tmp_path / "flat.onnx")
    command = [sys.executable, "-c", "from stereo_depth_ros.bringup.executables import bag_node; bag_node()"]
    command += [json.dumps(found["camera"]), "--ros-args", "-p", f"model:={model}", "-p", "scale:=0.5"]
    with subprocess.Popen(command, cwd=ROOT, stderr=subprocess.PIPE, text=True) as node:
        before = "".join(takewhile(lambda line: READY not in line, node.stderr))
        node.terminate()
    assert "96x48, fx 250.0 px" in before
    assert node.returncode == 0
