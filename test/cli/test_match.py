import sys

import cv2
import numpy as np
import pytest

from stereo_depth_ros.cli.main import main
from stereo_depth_ros.image.files import write_png
from test.cli.test_check import write_pair
from test.wall import HEIGHT, WIDTH, camera_info, raw_wall, wall, write_calibration


@pytest.fixture
def match(tmp_path, monkeypatch, capsys):
    """Runs the command into tmp_path/out, and returns its exit status and what it said."""

    def run(*arguments):
        words = ["match", *arguments, "--out", tmp_path / "out", "--model", "fast", "--backend", "cpu", "--threads", 1]
        monkeypatch.setattr(sys, "argv", ["stereo-depth", *map(str, words)])
        with pytest.raises(SystemExit) as end:
            main()
        return end.value.code, "".join(capsys.readouterr())

    return run


def read(folder, name):
    return cv2.imread(str(folder / "out" / name), cv2.IMREAD_UNCHANGED)


def cloud_depth(folder):
    body = (folder / "out" / "cloud.ply").read_bytes().split(b"end_header\n")[1]
    return np.median(np.frombuffer(body, "<f4,<f4,<f4,3u1")["f2"])


def test_results_and_their_replacement(match, tmp_path):
    write_calibration(tmp_path, right=camera_info("right", cx=(WIDTH - 1) / 2 + 40))
    assert match(*write_pair(tmp_path, wall(disparity=-15)), "--calibration", tmp_path)[0] == 0
    assert cloud_depth(tmp_path) == pytest.approx(2, rel=0.02)
    assert np.median(read(tmp_path, "depth.png")) == pytest.approx(2000, rel=0.02)
    assert np.median(read(tmp_path, "disparity.pfm")) == pytest.approx(-15, abs=0.5)

    steps = [np.vstack(halves) for halves in zip(wall(height=48), wall(height=48, disparity=10, seed=1), strict=True)]
    write_png(tmp_path / "both.png", np.hstack(steps))
    status, said = match(tmp_path / "both.png", "--side-by-side")
    assert status == 1
    assert "--overwrite" in said
    assert cloud_depth(tmp_path) == pytest.approx(2, rel=0.02)

    assert match(tmp_path / "both.png", "--side-by-side", "--overwrite")[0] == 0
    assert np.median(read(tmp_path, "disparity.pfm").reshape(2, -1), axis=1) == pytest.approx([25, 10], abs=0.5)
    assert np.median(read(tmp_path, "confidence.png")) > 128
    assert read(tmp_path, "preview.png").shape == (HEIGHT, 2 * WIDTH, 3)
    assert not (tmp_path / "out" / "cloud.ply").exists()


@pytest.mark.parametrize("calibrated", [True, False])
def test_scale_roi_and_mask(match, tmp_path, calibrated):
    write_calibration(tmp_path, camera_info("left", 384, 192), camera_info("right", 384, 192))
    write_png(tmp_path / "mask.png", np.repeat(np.uint8([[255], [0]]), 96, 0).repeat(384, 1))
    options = ["--scale", 0.5, "--roi", "128,32,256,128", "--mask-file", tmp_path / "mask.png", "--speckle-size", 10]
    assert match(*write_pair(tmp_path, wall(384, 192)), *options, *["--calibration", tmp_path] * calibrated)[0] == 0
    valid = read(tmp_path, "valid.png") > 0
    assert valid.shape == read(tmp_path, "left_rectified.png").shape[:2] == (64, 128)
    assert valid[:32].mean() > 0.8 and not valid[32:].any()
    assert np.median(read(tmp_path, "disparity.pfm")) == pytest.approx(12.5, rel=0.02)
    assert not calibrated or cloud_depth(tmp_path) == pytest.approx(2, rel=0.02)


@pytest.mark.parametrize("raw", [True, False])
def test_one_calibration_serves_raw_and_rectified_pairs(match, tmp_path, raw):
    images, infos = raw_wall()
    left, right = write_calibration(tmp_path, *infos)
    assert (
        match(*write_pair(tmp_path, images if raw else wall()), "--calibration", left, "--calibration", right)[0] == 0
    )
    assert cloud_depth(tmp_path) == pytest.approx(2, rel=0.02)
    assert (tmp_path / "out" / "left_rectified.png").exists() is raw


@pytest.mark.parametrize(
    ("views", "calibrated", "cause"),
    [
        (wall()[::-1], False, "swapped"),
        ((wall()[0], wall(100)[1]), False, "192x96, but the right 100x96"),
        (np.zeros((2, HEIGHT, WIDTH), np.uint8), True, "Pass --rectify or --no-rectify"),
    ],
)
def test_a_refusal_is_one_line_and_writes_nothing(match, tmp_path, views, calibrated, cause):
    write_calibration(tmp_path, *raw_wall()[1])
    status, said = match(*write_pair(tmp_path, views), *["--calibration", tmp_path] * calibrated)
    assert status == 1
    assert said.splitlines()[-1].startswith("Error: ") and cause in said.splitlines()[-1]
    assert not (tmp_path / "out").exists()
