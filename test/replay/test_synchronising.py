"""Replay pairs, calibrates and skips as the node does."""

import numpy as np
import pytest

from stereo_depth_ros.bags.messages import CAMERA_INFO
from stereo_depth_ros.errors import SettingsError
from test import wall
from test.evaluation.recordings import START, floats, messages, plain, record, replay, stereo


def test_a_pair_gets_the_camera_info_that_follows_it(tmp_path, model):
    infos = [
        (f"/{side}/camera_info", CAMERA_INFO, time + 0.001, plain(wall.camera_info(side, focal=focal, stamp=time)))
        for time, focal in zip(START + np.arange(4) / 10, (500.0, 500.0, 900.0, 900.0), strict=True)
        for side in ("left", "right")
    ]
    replay(record(tmp_path / "in", [*list(stereo(4))[2:], *infos]), tmp_path / "out", model)
    assert [message.f for message in messages(tmp_path / "out/bag", "/disparity")] == [500, 500, 900, 900]


def test_with_all_stamps_zero_a_lost_image_costs_one_pair(tmp_path, model):
    rows = list(stereo(5))
    for *_, fields in rows:
        fields["header"] = plain(wall.header(0))
    del rows[4]
    metrics = replay(record(tmp_path / "in", rows), tmp_path / "out", model)
    assert [frame["time"] for frame in metrics["frames"]] == pytest.approx([0, 0.2, 0.3, 0.4], abs=1e-5)
    assert metrics["methods"]["ours"]["published"]["photometric"] == pytest.approx(0, abs=1e-3)
    assert metrics["dropped"] == 1 and "stamps are 0" in " ".join(metrics["notes"])


def test_the_controls_come_from_the_namespaces_part_of_the_parameter_file(tmp_path, model):
    file, bag = tmp_path / "robot.yaml", record(tmp_path / "in", stereo(5))
    file.write_text(
        "/**: {ros__parameters: {enabled: false}}\n"
        "/rear/*: {ros__parameters: {enabled: true, max_rate: 5, scale: 0.5, roi: [64, 16, 128, 64]}}"
    )
    metrics = replay(bag, tmp_path / "out", model, "--params-file", file, "--namespace", "rear")
    assert (metrics["pairs"], metrics["dropped"]) == (3, 0)
    assert floats(messages(tmp_path / "out/bag", "/points2")[0]).shape == (32, 64, 4)
    with pytest.raises(SettingsError, match="enabled is false"):
        replay(bag, tmp_path / "paused", model, "--params-file", file)
