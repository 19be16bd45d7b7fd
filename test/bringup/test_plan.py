import subprocess
import sys
from itertools import product
from pathlib import Path

import pytest

from stereo_depth_ros.bringup.plan import (
    ARGUMENTS,
    PARAMETERS,
    given_arguments,
    make_plan,
    misspelt_arguments,
    refuse_unknown_arguments,
)
from stereo_depth_ros.errors import SettingsError

ROOT = Path(__file__).parents[2]
PRESETS = ROOT / "config" / "cameras"


def plan(outer_namespace="", **arguments):
    """As launch gives them: every argument is there, and empty unless the user set it."""
    return make_plan(given_arguments(dict.fromkeys(ARGUMENTS, "") | arguments), PRESETS, outer_namespace)


@pytest.fixture
def write(tmp_path):
    def write(text, name="my file.yaml"):
        (tmp_path / name).write_text(text, encoding="utf-8")
        return str(tmp_path / name)

    return write


def test_no_arguments_set_no_parameter_and_move_no_topic():
    assert plan().parameters == {}
    assert [target for source, target in plan().remappings if source != target] == []


def test_arguments_get_the_types_that_the_node_declares():
    values = plan(max_depth="5", disparity_range="128", use_color="False", model="007", use_sim_time="True").parameters
    assert values == {"max_depth": 5, "disparity_range": 128, "use_color": False, "model": "007", "use_sim_time": True}
    assert (type(values["max_depth"]), type(values["disparity_range"])) == (float, int)


@pytest.mark.parametrize("text", ["[0, 80, 640, 320]", "[0,80,640,320]", "0,80,640,320", "'[0, 80, 640, 320]'"])
def test_a_roi_becomes_a_list_of_whole_numbers(text):
    values = plan(roi=text, scale="1", max_rate="5", enabled="false").parameters
    assert repr(sorted(values.items())) == repr(
        [("enabled", False), ("max_rate", 5.0), ("roi", [0, 80, 640, 320]), ("scale", 1.0)]
    )


@pytest.mark.parametrize("text", ["[]", "none"])
def test_an_argument_takes_away_the_presets_roi_without_an_empty_list_which_launch_refuses(write, text):
    assert plan(camera=write("roi: [0, 80, 640, 320]"), roi=text).parameters == {"roi": [0, 0, 0, 0]}


@pytest.mark.parametrize(("preset", "file", "argument"), list(product([False, True], repeat=3)))
def test_an_argument_overrides_the_file_which_overrides_the_preset(write, preset, file, argument):
    text = "stereo_depth: {ros__parameters: {queue_size: 9" + ", max_depth: 7" * file + "}}"
    values = plan(camera="realsense" * preset, params_file=write(text), max_depth="8" * argument).parameters
    assert values.get("max_depth") == (8 if argument else 7 if file else 6 if preset else None)
    assert values["queue_size"] == 9


@pytest.mark.parametrize(("namespace", "depth", "queue"), [("", 2, 5), ("front", 3, 6), ("a/b", 2, 5), ("rear", 4, 6)])
def test_each_node_takes_its_own_sections(write, namespace, depth, queue):
    file = write(
        "\ufeff/front/stereo_depth: {ros__parameters: {max_depth: 3}}\r\n"
        "rear: {stereo_depth: {ros__parameters: {max_depth: 4}}}\r\n"
        "stereo_depth: {ros__parameters: {max_depth: 2}}\r\n"
        "/**: {ros__parameters: {max_depth: 1, queue_size: 5, use_sim_time: true}}\r\n"
        "/*/stereo_depth: {ros__parameters: {queue_size: 6}}\r\n"
        "amcl: {ros__parameters: {max_depth: 9, alpha1: 0.2}}\r\n"
    )
    expected = {"max_depth": depth, "queue_size": queue, "use_sim_time": True}
    assert plan(params_file=file, namespace=namespace).parameters == expected


@pytest.mark.parametrize(
    ("outer", "given", "namespace"),
    [("", "", "/"), ("", "a/", "/a"), ("/robot", "", "/robot"), ("/robot", "a", "/robot/a"), ("/robot", "/a", "/a")],
)
def test_the_namespace_lies_within_a_pushed_one(outer, given, namespace):
    assert plan(outer, namespace=given).namespace == namespace


@pytest.mark.parametrize(
    ("arguments", "source", "image", "info"),
    [
        ({"left_namespace": "/cam0/"}, "left/image_rect", "/cam0/image_rect", "/cam0/camera_info"),
        ({"left_image": "/a/b"}, "left/image_rect", "/a/b", "/a/camera_info"),
        ({"left_image": "/a/l", "right_image": "/a/r"}, "left/image_rect", "/a/l", "left/camera_info"),
        ({"left_image": "b", "left_info": "/c"}, "left/image_rect", "b", "/c"),
        ({"left_image": "/a/b", "rectify": "true"}, "left/image_raw", "/a/b", "/a/camera_info"),
        ({"left_namespace": "a", "launch_image_proc": "True"}, "left/image_raw", "a/image_raw", "a/camera_info"),
        ({"left_image": "/a/b/compressed"}, "left/image_rect/compressed", "/a/b/compressed", "/a/camera_info"),
        (
            {"left_image": "/a/b", "image_transport": "compressed"},
            "left/image_rect/compressed",
            "/a/b/compressed",
            "/a/camera_info",
        ),
        ({"camera": "ZED", "left_image": "/a/b"}, "left/image_rect", "/a/b", "/a/camera_info"),
        ({"camera": "oak-d", "left_info": "/c"}, "left/image_rect", "/oak/left/image_rect", "/c"),
    ],
)
def test_topics(arguments, source, image, info):
    assert plan(**arguments).remappings[:2] == [(source, image), ("left/camera_info", info)]


@pytest.mark.parametrize("path", sorted(PRESETS.glob("*.yaml")), ids=lambda path: path.stem)
def test_a_preset_names_one_stream_of_each_camera(path):
    topics = plan(camera=path.stem).topics
    for kind in ("image", "info"):
        assert topics[f"right_{kind}"] == topics[f"left_{kind}"].replace("left", "right").replace("infra1", "infra2")
    assert len(set(topics.values())) == 4


def test_the_shipped_parameter_file_serves_any_namespace():
    shipped = plan(params_file=str(ROOT / "config" / "stereo_depth.yaml"), namespace="a/b")
    assert shipped.parameters.keys() == PARAMETERS.keys()
    assert shipped.settings == plan().settings


def test_a_preset_of_the_users_own(write):
    own = plan(camera=write("left_namespace: /a\nright_namespace: /b\nrectify: true\n"))
    assert dict(own.remappings)["right/image_raw"] == "/b/image_raw"
    assert own.parameters == {"rectify": True}
    with pytest.raises(SettingsError, match=r"my file\.yaml.*Did you mean max_depth"):
        plan(camera=write("max_dept: 3"))


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"camera": "kinect"}, "one of oak-d, realsense, zed.*'kinect'"),
        ({"params_file": "/no/such.yaml"}, "Cannot read /no/such.yaml"),
        ({"max_depth": "5m"}, "max_depth must be a number"),
        ({"backend": "gpu"}, "auto, tensorrt, cpu"),
        ({"use_sim_time": "maybe"}, "use_sim_time must be true or false"),
    ],
)
def test_a_wrong_argument_is_named(arguments, message):
    with pytest.raises(SettingsError, match=message):
        plan(**arguments)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "must hold lines"),
        ("a: [", "not valid YAML"),
        ("stereo_depth: {ros_parameters: {max_depth: 3}}", "two underscores"),
        ("disparity_node: {ros__parameters: {queue_size: 3}}", "for /disparity_node, but the node is /stereo_depth"),
    ],
)
def test_a_file_that_would_have_no_effect_is_refused(write, text, message):
    with pytest.raises(SettingsError, match=f"my file.yaml.*{message}"):
        plan(params_file=write(text))


def test_only_a_misspelt_argument_is_warned_of():
    (warning,) = misspelt_arguments({"max_dept": "3", "camera": "zed", "world": "a", "ros_namespace": "/a"})
    assert warning.startswith("max_dept ")
    assert warning.endswith("Did you mean max_depth?")


def test_a_misspelt_keyword_is_refused():
    refuse_unknown_arguments(ARGUMENTS)
    with pytest.raises(SettingsError, match=r"max_dept is not an argument.*Did you mean max_depth"):
        refuse_unknown_arguments(["camera", "max_dept"])


def test_the_launch_files_need_nothing_that_pip_brings():
    code = (
        "import sys, stereo_depth_ros.bringup.plan, stereo_depth_ros.bringup.view, stereo_depth_ros.ros.dds;"
        "print(sorted({'onnx', 'openvino', 'rosbags', 'rich', 'typer'} & set(sys.modules)))"
    )
    assert subprocess.check_output([sys.executable, "-c", code], cwd=ROOT, text=True).strip() == "[]"


def test_the_manual_has_every_argument_that_is_not_a_parameter():
    manual = (ROOT / "docs" / "launch.md").read_text(encoding="utf-8")
    assert [name for name in ARGUMENTS.keys() - PARAMETERS.keys() if f"`{name}`" not in manual] == []
