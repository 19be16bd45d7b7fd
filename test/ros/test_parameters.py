"""Parameters, through the node's services."""

from dataclasses import fields
from pathlib import Path

import numpy as np
import pytest
import yaml

pytest.importorskip("rclpy")

from rcl_interfaces.srv import DescribeParameters

from stereo_depth_ros.parameter_file import read_settings
from stereo_depth_ros.ros.messages import points_of
from stereo_depth_ros.settings import Settings
from test.ros.probe import depth_of, seconds, values_of

ROOT = Path(__file__).parents[2]
NAMES = [entry.name for entry in fields(Settings)]


def test_every_setting_is_declared_with_its_description_and_range(probe):
    probe.start()
    reply = probe.call(DescribeParameters, "describe_parameters", DescribeParameters.Request(names=NAMES))
    described = dict(zip(NAMES, reply.descriptors, strict=True))
    assert all(descriptor.description for descriptor in described.values())
    assert described["confidence_threshold"].floating_point_range[0].to_value == 1
    assert described["queue_size"].integer_range[0].from_value == 1
    assert "tensorrt" in described["backend"].additional_constraints
    assert described["model"].read_only and not described["max_depth"].read_only


def test_changes_count_from_the_next_pair_and_wrong_ones_are_refused(probe):
    probe.ready(max_depth=5)  # not 5.0

    def valid():
        return np.isfinite(points_of(probe.settle())[..., 2]).sum()

    whole = valid()
    assert whole == 96 * (192 - 25)
    for name, excluding, including in (("max_depth", 1.5, 3), ("min_depth", 2.5, 1.0)):
        assert probe.set(name, excluding).successful and valid() == 0
        assert probe.set(name, including).successful and valid() == whole

    for name, value, reason in (
        ("min_depth", 4.0, "must be above min_depth"),
        ("max_depth", "far", "must be a number"),
        ("max_depth", float("nan"), "max_depth"),
        ("confidence_threshold", 2, "from -1 to 1"),
        ("model", "fast", "read-only"),
    ):
        result = probe.set(name, value)
        assert not result.successful and reason in result.reason
    assert valid() == whole

    assert probe.set("use_color", False).successful
    cloud = probe.settle()
    assert [field.name for field in cloud.fields] == ["x", "y", "z"] and depth_of(cloud) == pytest.approx(2)

    probe.listen("points2_thinned", "disparity")
    assert probe.set("voxel_size", 10).successful and probe.set("disparity_range", 96).successful
    probe.stream_until(lambda: probe.got["points2_thinned"] and probe.got["disparity"])
    assert probe.got["points2_thinned"][-1].width == 4  # the optical axis is where four voxels meet
    assert probe.got["disparity"][-1].max_disparity == 95


def test_size_rate_and_pause_change_while_running(probe):
    probe.listen("depth/camera_info")
    probe.ready(roi=[0, 0, 192, 48])
    assert probe.settle().height == 48
    assert probe.set("roi", [64, 16, 128, 64]).successful and probe.set("scale", 0.5).successful
    cloud = probe.settle()
    info = probe.wait(lambda: [info for info in probe.got["depth/camera_info"] if info.width == 64])[0]
    assert (cloud.width, cloud.height, info.height) == (64, 32, 32)
    assert info.p[[0, 2, 6]].tolist() == [250, 15.5, 15.5]
    assert "roi must be" in probe.set("roi", [1, 2]).reason
    assert probe.set("roi", [0, 0, 0, 0]).successful and probe.settle().width == 96

    assert probe.set("enabled", False).successful
    before = values_of(probe.status("Paused"))
    for _ in range(3):
        probe.send_frame()
    assert values_of(probe.status("Paused", pairs_skipped=3))["pairs computed"] == before["pairs computed"]
    assert not probe.clouds

    assert probe.set("enabled", True).successful and probe.set("max_rate", 2.5).successful
    probe.stream_until(lambda: len(probe.clouds) >= 2)
    assert seconds(probe.clouds[1]) - seconds(probe.clouds[0]) >= 0.399


def test_a_misspelt_parameter_is_pointed_out(probe):
    probe.start(max_dept=3.0)
    assert probe.wait(lambda: probe.logged(30))[0].endswith("Did you mean max_depth?")


def test_the_shipped_file_and_the_manual_list_every_parameter(probe):
    path = ROOT / "config/stereo_depth.yaml"
    assert sorted(yaml.safe_load(path.read_text())["/**/stereo_depth"]["ros__parameters"]) == sorted(NAMES)
    assert read_settings(path) == Settings()
    manual = (ROOT / "docs/node.md").read_text()
    assert [name for name in NAMES if f"| `{name}` |" not in manual] == []
