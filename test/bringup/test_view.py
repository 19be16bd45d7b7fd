import numpy as np
import pytest
import yaml

from stereo_depth_ros.bags.poses import pose_matrix
from stereo_depth_ros.bringup.view import frame_command, transform_arguments, view_frame
from stereo_depth_ros.errors import SettingsError
from stereo_depth_ros.messages.outputs import TOPICS
from test.bringup.test_plan import ROOT

VIEW = yaml.safe_load((ROOT / "config" / "stereo_depth.rviz").read_text())["Visualization Manager"]


def options(printed="optical\n---\n", namespace="/"):
    words = transform_arguments(printed, namespace)
    return dict(zip(words[::2], words[1::2], strict=True))


def test_the_view_shows_outputs_of_the_node_in_any_namespace():
    shown = {each["Topic"]["Value"]: each["Class"] for each in VIEW["Displays"] if "Topic" in each and each["Enabled"]}
    assert set(shown) == {"points2", "depth/image_rect", "confidence"}
    for topic, display in shown.items():
        assert TOPICS[topic].rpartition("/")[2] == display.rpartition("/")[2]
    assert VIEW["Global Options"]["Fixed Frame"] == view_frame("/") == options()["--child-frame-id"]


def test_the_screen_shows_the_scene_as_the_camera_sees_it():
    optical_from_view = pose_matrix([0, 0, 0], [float(options()[f"--q{axis}"]) for axis in "xyzw"])[:3, :3]
    yaw, pitch = (VIEW["Views"]["Current"][angle] for angle in ("Yaw", "Pitch"))
    ahead = -np.array([np.cos(yaw) * np.cos(pitch), np.sin(yaw) * np.cos(pitch), np.sin(pitch)])
    right = np.cross(ahead, [0, 0, 1])
    screen = np.column_stack([right, np.cross(ahead, right), ahead])
    assert np.diag(optical_from_view @ screen).min() > 0.9


@pytest.mark.parametrize("printed", ["cam/left\n---\n", "/cam/left\n---\n", "a warning from DDS\ncam/left\n---\n"])
def test_the_fixed_frame_is_a_child_of_the_cameras(printed):
    found = options(printed, "/front/stereo")
    assert (found["--frame-id"], found["--child-frame-id"]) == ("cam/left", "front/stereo/stereo_depth_view")


@pytest.mark.parametrize(
    ("remappings", "topic"),
    [
        ([("/tf", "tf")], "/a/depth/camera_info"),
        ([("depth/camera_info", "info"), ("/a/depth/camera_info", "/later")], "/a/info"),
    ],
)
def test_the_cameras_frame_is_read_where_the_node_publishes_it(remappings, topic):
    assert frame_command("/a", remappings)[-2] == topic


def test_a_camera_without_a_frame_is_named():
    with pytest.raises(SettingsError, match="no frame_id"):
        options("\n---\n")
