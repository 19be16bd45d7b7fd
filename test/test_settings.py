import math
from dataclasses import fields
from pathlib import Path

import pytest

from stereo_depth_ros.errors import SettingsError
from stereo_depth_ros.parameter_file import read_parameters, read_settings
from stereo_depth_ros.settings import Settings

VALUES = "{max_depth: 5, disparity_range: 96.0, rectify: True, approximate_sync_tolerance_seconds: 1e-2}"


def load(tmp_path, text, namespace=None):
    path = tmp_path / "params.yaml"
    path.write_bytes(text.encode())
    return read_settings(path, namespace)


@pytest.mark.parametrize(
    "text",
    [
        f"stereo_depth:\n  ros__parameters: {VALUES}",
        f"\ufeff/**:\r\n  ros__parameters: {VALUES}\r\n",
        f"front:\n  stereo_depth:\n    ros__parameters: {VALUES}",
        f"/renamed:\n  ros__parameters: {VALUES}",
        f"/**:\n  ros__parameters: {{max_depth: 9.0}}\n/**/stereo_depth:\n  ros__parameters: {VALUES}",
        "/**:\n  ros__parameters: {speed: 1}\nplanner:\n  ros__parameters: {model: x}\n"
        f"stereo_depth:\n  ros__parameters: {VALUES}",
        VALUES,
        VALUES.replace("5", "'5'").replace(
            "True", "'true', use_sim_time: true, qos_overrides: {/points2: {publisher: {depth: 1}}}"
        ),
    ],
)
def test_parameter_files_as_people_write_them(tmp_path, text):
    settings = load(tmp_path, text)
    assert settings == Settings(
        max_depth=5.0, disparity_range=96, rectify=True, approximate_sync_tolerance_seconds=0.01
    )
    assert all(type(getattr(settings, entry.name)) is type(entry.default) for entry in fields(Settings))


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("stereo_depth:\n  ros__parameters: {max_dept: 5.0}", "Did you mean max_depth"),
        ("stereo_depth:\n  ros_parameters: {max_depth: 5.0}", "two underscores"),
        ("stereo_depth:\n  ros__parameters:\n  max_depth: 5.0", "max_depth must be indented under"),
        ("stereo_depth:\n  ros__parameters:\n    max_depth:5.0", "name: value"),
        ("stereo_depth:\n\tros__parameters: {}", "not valid YAML.*line 2"),
        (
            "a/stereo_depth: {ros__parameters: {}}\nb/stereo_depth: {ros__parameters: {}}",
            "Choose a node with --namespace",
        ),
        ("max_depth: 5,5", "max_depth must be a number, not '5,5'"),
        ("", "must hold lines"),
    ],
)
def test_a_faulty_file_is_named_with_its_fault(tmp_path, text, cause):
    with pytest.raises(SettingsError, match=rf"params\.yaml.*{cause}"):
        load(tmp_path, text)


@pytest.mark.parametrize(("namespace", "depth"), [(None, 10), ("/", 10), ("front", 10), ("/rear/", 2), ("a/rear", 10)])
def test_replay_and_launch_take_the_same_sections(tmp_path, namespace, depth):
    text = "/**: {ros__parameters: {max_depth: 10}}\n/rear/*: {ros__parameters: {max_depth: 2}}"
    assert load(tmp_path, text, namespace).max_depth == depth
    node = f"/{(namespace or '').strip('/')}/stereo_depth".replace("//", "/")
    assert read_parameters(tmp_path / "params.yaml", node) == {"max_depth": depth}


@pytest.mark.parametrize("given", [[0, 8, 64, 32], "[0, 8, 64, 32]", "0,8,64,32", " 0 8 64 32", (0.0, 8.0, "64", 32)])
def test_a_roi_as_people_write_it(given):
    assert Settings(roi=given).roi == (0, 8, 64, 32)


@pytest.mark.parametrize("given", [[], "", "[]", "None", None, [0, 0, 0, 0]])
def test_no_roi(given):
    assert Settings(roi=given) == Settings()


@pytest.mark.parametrize(
    "values",
    [
        {"max_depth": math.nan},
        {"max_depth": True},
        {"max_depth": 1.0, "min_depth": 2.0},
        {"confidence_threshold": -0.5},
        {"confidence_threshold": 70},
        {"baseline": 120.0},
        {"disparity_range": 64.5},
        {"backend": "cuda"},
        {"rectify": "maybe"},
        {"model": None},
        {"scale": 50},
        *({"roi": roi} for roi in ([0, 0, 64], [-1, 0, 64, 32], [0, 8, 0, 32], [0.1, 0.1, 0.8, 0.8], "64x32", 5)),
    ],
)
def test_a_wrong_value_is_refused_by_name(values):
    with pytest.raises(SettingsError, match=next(iter(values))):
        Settings(**values)


@pytest.mark.parametrize("given", ["/a/l.yaml, /a/r.yaml", ["/a/l.yaml", "file:///a/r.yaml"]])
def test_two_calibration_files(given):
    assert Settings(calibration_file=given).calibration_paths == [Path("/a/l.yaml"), Path("/a/r.yaml")]
