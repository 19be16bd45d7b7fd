import math
from dataclasses import replace

import numpy as np
import pytest

from stereo_depth_ros.alignment.raw_or_rectified import is_raw
from stereo_depth_ros.camera.calibration import CameraCalibration, StereoCalibration
from stereo_depth_ros.camera.rectification import Rectifier
from stereo_depth_ros.camera.rig import StereoRig
from stereo_depth_ros.errors import CalibrationError
from test.wall import HEIGHT, WIDTH, camera_info, raw_wall, wall

RIG = StereoRig(640, 480, 320.0, 240.0, 319.5, 239.5, 300.0, 0.1)


def calibration(right=None, **both):
    infos = camera_info("left", **both), camera_info("right", **both | (right or {}))
    return StereoCalibration(*map(CameraCalibration.from_message, infos))


def projection(index, value):
    p = camera_info("right").p
    p[index] = value
    return {"p": p}


def test_what_a_rig_implies():
    assert RIG.offset == 19.5
    assert RIG.field_of_view == pytest.approx((90, 90))
    assert RIG.depth_range(65) == (0.5, 16)
    assert RIG.depth_error(2.0, 0.01) == pytest.approx(RIG.depth_at(15.99) - 2.0, rel=1e-3)
    assert StereoCalibration.from_rig(RIG).rig() == RIG


@pytest.mark.parametrize(
    "change", [{"fx": 0}, {"fy": -1}, {"cy": math.nan}, {"width": 0}, {"baseline": 2.1}, {"baseline": 5e-4}]
)
def test_a_rig_cannot_be_made_wrong(change):
    with pytest.raises(CalibrationError, match=next(iter(change))):
        replace(RIG, **change)


@pytest.mark.parametrize(
    ("right", "raw", "cause"),
    [
        ({"p": [0.0] * 12}, False, "right projection matrix P has fx 0"),
        (projection(2, math.inf), False, "cx inf"),
        (projection(0, 505.0), False, r"P\[0\] \(fx\) is 500 on the left and 505"),
        (projection(6, 52.5), False, r"P\[6\]"),
        (projection(7, -50.0), False, "one camera stands above"),
        ({"roi": (10, 0, WIDTH, HEIGHT)}, False, "roi .* leaves its 192x96 sensor"),
        ({"binning_x": 2, "binning_y": 2}, False, "is for 96x48 .*binning"),
        ({"k": [0.0] * 9}, True, "right camera matrix K"),
        ({"r": [0.0] * 9}, True, "R is not a rotation"),
        ({"d": [math.nan] * 5}, True, "distortion D"),
        ({"distortion_model": "double_sphere"}, True, "double_sphere"),
    ],
)
def test_the_field_at_fault_is_named(right, raw, cause):
    with pytest.raises(CalibrationError, match=cause):
        Rectifier(calibration(right), (WIDTH, HEIGHT), raw)


def test_an_endoscopes_baseline_is_no_fault():
    assert calibration(baseline=0.004).rig().baseline == pytest.approx(0.004)


@pytest.mark.parametrize("raw", [False, True])
@pytest.mark.parametrize(
    ("made", "stated"),
    [((320, 240), (640, 480)), ((1280, 960), (640, 480)), ((640, 480), (1280, 720)), ((1024, 768), (1280, 960))],
)
def test_intrinsics_of_another_resolution_are_refused(made, stated, raw):
    sound = calibration(width=stated[0], height=stated[1])
    other = calibration(width=made[0], height=made[1])
    name = "k" if raw else "p"
    mixed = [replace(getattr(sound, side), **{name: getattr(getattr(other, side), name)}) for side in ("left", "right")]
    with pytest.raises(CalibrationError, match=f"centre in {name.upper()}.* about {made[0] - 1}x{made[1] - 1}"):
        Rectifier(StereoCalibration(*mixed), stated, raw)


def test_crops_may_have_their_centre_anywhere():
    assert calibration(cx=50, right={"cx": 130}).rig().offset == -80
    corner = calibration(width=640, height=480, roi=(160, 120, 480, 360))
    assert Rectifier(corner.for_images((480, 360)), (480, 360), raw=True).rig.cx == 159.5
    assert StereoCalibration.from_rig(corner.rig()).rig() == corner.rig()


def test_rectified_images_need_nothing_but_p():
    rectifier = Rectifier(calibration(k=[0.0] * 9, r=[0.0] * 9, d=[], distortion_model="other"), (WIDTH, HEIGHT), False)
    image = np.zeros((HEIGHT, WIDTH), np.uint8)
    assert all(view is image for view in rectifier(image, image))
    assert rectifier.rig.baseline == 0.1


def test_binning_may_round_either_way():
    odd = calibration(width=193, height=97, binning_x=2, binning_y=2)
    assert odd.rig((96, 48)).fx == odd.rig((97, 49)).fx == 250


def test_nothing_is_seen_where_the_lens_model_folds_back():
    """With k1 = -0.3 the polynomial turns at a radius of 1.05, and returns into the image."""
    white = np.full((200, 200), 255, np.uint8)
    wide = calibration(width=200, height=200, focal=60.0, d=[-0.3, 0.0, 0.0, 0.0, 0.0])
    left, _ = Rectifier(wide, (200, 200), raw=True)(white, white)
    radius = np.hypot(*np.indices((200, 200)) - 99.5) / 60
    assert (left[radius < 1.03] == 255).all()
    assert (left[radius > 1.07] == 0).all()


def test_a_rectified_pair_is_not_rectified_again_by_a_calibration_of_raw_cameras():
    raw, infos = raw_wall()
    cameras = StereoCalibration(*map(CameraCalibration.from_message, infos), raw_only=True)
    assert is_raw(*raw, cameras)
    assert not is_raw(*wall(), cameras)
