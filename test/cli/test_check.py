import json

import pytest
from typer.testing import CliRunner

from stereo_depth_ros.cli.main import app
from stereo_depth_ros.image.files import write_png
from test.wall import camera_info, raw_wall, wall, write_calibration


def check(*arguments):
    result = CliRunner().invoke(app, ["check", *map(str, arguments), "--json"], catch_exceptions=False)
    report = json.JSONDecoder(parse_constant=pytest.fail).raw_decode(result.stdout)[0]
    assert result.exit_code == (0 if report["usable"] else 1)
    return report


def write_pair(folder, views):
    paths = folder / "l.png", folder / "r.png"
    for path, view in zip(paths, views, strict=True):
        write_png(path, view)
    return paths


def test_the_figures_of_a_sound_calibration(tmp_path):
    files = write_calibration(tmp_path, camera_info("left", 640, 480), camera_info("right", 640, 480))
    text = CliRunner().invoke(app, ["check", *map(str, files)]).stdout
    for words in ("0.1000 m", "65.2 x 51.3 degrees", "0.39 to 25.0 m", "2.0 cm at 2 m", " usable"):
        assert words in text
    assert check(*files)["baseline_m"] == 0.1
    assert "is for 640x480" in check(*files, "--size", "320x240")["problems"][0]


@pytest.mark.parametrize("baseline", [0.0, -0.1, float("nan"), 100.0])
def test_a_bad_baseline(tmp_path, baseline):
    write_calibration(tmp_path, right=camera_info("right", baseline=baseline))
    assert "P[3]" in check(tmp_path)["problems"][0]
    assert check(tmp_path, "--baseline", 0.1)["usable"]


def test_a_pair_is_measured_whether_raw_or_rectified(tmp_path):
    raw, infos = raw_wall()
    files = write_calibration(tmp_path, *infos)
    for views, is_raw in ((raw, True), (wall(), False)):
        report = check(*files, "--pair", *write_pair(tmp_path, views))
        assert report["pair_is_raw"] is is_raw
        assert report["vertical_error_px"] < 0.1


def test_a_pair_out_of_line_is_usable_only_with_auto_align(tmp_path):
    arguments = *write_calibration(tmp_path), "--pair", *write_pair(tmp_path, wall(rise=5))
    for option in ("--auto-align", "--no-auto-align"):
        report = check(*arguments, option)
        assert (report["vertical_error_px"], report["drift"]["offset_px"]) == pytest.approx((5, 5), abs=0.1)
        assert report["residual_px"] < 0.1
        assert report["usable"] == (option == "--auto-align")
        assert "auto_align" in " ".join(report["notes"] + report["problems"])


@pytest.mark.parametrize(
    ("source", "baseline", "problem"),
    [
        ("calibration/kalibr", 0.1101, None),
        ("calibration/kitti/raw_2011_09_26", 0.5372, None),
        ("calibration/ros_equidistant/realsense_t265", 0.0641, None),
        ("calibration/ros_ost/side_x_side", 0.1382, None),
        ("calibration/ros_plumb_bob/euroc", 0.1101, None),
        ("calibration/ros_plumb_bob/ps4eye", 0.0786, None),
        ("calibration/ros_rational_polynomial_json/isaac_chessboard", 0.1496, None),
        ("calibration/zed", 0.0629, None),
        ("sequences/euroc", 0.1101, None),
        ("sequences/kitti_odometry", 0.5372, None),
        ("middlebury2014/MiddEval3/trainingQ/Motorcycle", 0.193, None),
        ("eth3d_no_gt/two_view_training/playground_1l", 0.0596, None),
        ("calibration/with_images/ros_calibrationdata", -0.0631, "swapped"),
        ("calibration/opencv/wafgo", 2.4566, "other units"),
    ],
)
def test_real_files(data, source, baseline, problem):
    report = check(data / source)
    assert report["baseline_m"] == pytest.approx(baseline, abs=1e-4)
    assert problem in report["problems"][0] if problem else report["usable"]


@pytest.mark.parametrize("number", ["0000", "0030", "0060"])
def test_real_chessboard_pictures_of_swapped_cameras_are_sound_once_exchanged(data, number):
    folder = data / "calibration/with_images/ros_calibrationdata"
    pair = folder / f"right-{number}.png", folder / f"left-{number}.png"
    report = check(folder / "right.yaml", folder / "left.yaml", "--pair", *pair)
    assert report["usable"]
    assert report["pair_is_raw"]
    assert report["vertical_error_px"] < 1.5


@pytest.mark.parametrize("source", ["sequences/euroc", "calibration/ros_plumb_bob/euroc", "calibration/kalibr"])
def test_real_raw_images_either_way_round(data, source):
    pair = [min(data.glob(f"sequences/euroc/mav0/cam{index}/data/*.png")) for index in (0, 1)]
    assert check(data / source, "--pair", *pair)["vertical_error_px"] < 0.3
    assert "swapped" in check(data / source, "--pair", *pair[::-1])["problems"][0]
