from dataclasses import replace

import cv2
import numpy as np
import pytest
from skimage.data import stereo_motorcycle

from stereo_depth_ros.alignment.drift import nominal_rig
from stereo_depth_ros.alignment.pair import align_pair
from stereo_depth_ros.alignment.rows import measure_alignment
from stereo_depth_ros.camera.calibration import load_calibration
from stereo_depth_ros.errors import FrameError
from stereo_depth_ros.image.files import read_pair
from test.alignment.scenes import RIG, field_error, knocked, room
from test.wall import texture, wall


def moved(image, x, y):
    return cv2.warpAffine(image, np.float32([[1, 0, x], [0, 1, y]]), image.shape[1::-1], borderMode=cv2.BORDER_REFLECT)


def measure(left, right, offset=0.0, **options):
    rig = nominal_rig(left)
    return measure_alignment(left, right, replace(rig, cx_right=rig.cx - offset), **options)


@pytest.mark.parametrize("rise", [0.0, 0.3, -0.75, 1.5])
def test_the_vertical_error_is_measured_to_a_twentieth_of_a_pixel(rise):
    left, right = wall()
    measured = measure(left, moved(right, 0.4, rise))
    assert measured.vertical_error == pytest.approx(abs(rise), abs=0.05)
    assert measured.fault is None
    assert bool(measure(left, moved(right, 0.4, rise), correct=False).fault) == (abs(rise) > 0.7)


@pytest.mark.parametrize("seed", range(8))
def test_one_pair_gives_the_whole_drift_in_rows_and_columns(seed):
    rng = np.random.default_rng(seed)
    down, roll, scale, tilt = rng.uniform(-1, 1, 4) * (4, 0.5, 0.02, 0.5)
    how = {"roll": roll, "scale": scale, **({"tilt": tilt} if seed % 2 else {"down": down})}
    measured = measure_alignment(*knocked(room(noise=rng, seed=seed % 2), **how), RIG)
    assert measured.fault is None
    assert field_error(measured.drift, **how) < 0.25
    assert (measured.drift.roll, measured.drift.scale) == pytest.approx((roll, scale), abs=0.03)


def test_a_keystone_from_left_to_right_leaves_the_columns_alone():
    left, right = room()
    rows, columns = np.indices(left.shape, np.float32)
    bent = cv2.remap(
        right, columns, rows + 1 + (columns - RIG.cx) * (rows - RIG.cy) / np.float32(14000), cv2.INTER_CUBIC
    )
    before, after = (measure_alignment(left, view, RIG).matches for view in (bent, align_pair(left, bent, RIG)))
    assert np.ptp(before.rise) > 1.5 > 0.08 > after.vertical_error
    assert np.quantile(np.abs(after.disparity - 10 - np.maximum(after.left[:, 1] - 100, 0) / 10), 0.9) < 0.15


def test_a_corrected_view_is_the_sound_one_and_a_sound_one_is_untouched():
    left, right = room()
    assert align_pair(left, right, RIG) is right
    corrected = align_pair(*knocked((left, right), down=5, roll=0.5), RIG)
    assert np.abs(corrected.astype(int) - right)[8:-8, 8:-8].mean() < 3
    with pytest.raises(FrameError, match="swapped"):
        align_pair(right, left)


@pytest.mark.parametrize(("size", "dimming"), [((192, 96), 1), ((192, 96), 8), ((1700, 900), 8)])
def test_faults_are_told_apart(size, dimming):
    left, right = (cv2.resize(view // dimming, size) for view in wall(*np.minimum(size, (566, 300))))
    assert "swapped" in measure(right, left).fault
    assert "vertical error is 5.0 px" in measure(left, moved(right, 0, 5), correct=False).fault


def test_what_is_not_drift_is_not_corrected():
    left, right = room()
    rows, columns = np.indices(left.shape, np.float32)
    x, y = columns - RIG.cx, rows - RIG.cy

    def fault(*views):
        return measure_alignment(*views, RIG).fault

    def warped(view, x, y):
        return cv2.remap(view, np.float32(x + RIG.cx), np.float32(y + RIG.cy), cv2.INTER_CUBIC)

    barrel = 1 + 0.3 * (x**2 + y**2) / RIG.fx**2
    assert "lens" in fault(*knocked([warped(view, x * barrel, y * barrel) for view in (left, right)], down=3))
    nearer = 1 - 0.6 * (10 + np.maximum(y, 0) / 10) / RIG.fx  # 6 cm on
    assert "lags" in fault(left, warped(right, x * nearer, y * nearer))
    assert "even after correcting" in fault(left, warped(right, x, y + 1.5 * np.sin(x / 15)))
    assert "more than drift" in fault(*knocked((left, right), down=14))


def test_negative_raw_disparity_and_a_scene_at_infinity_are_sound():
    assert measure(*wall(disparity=-15), offset=-40).fault is None
    assert measure(*wall(disparity=-1)).fault is None


def test_one_image_in_two_encodings_is_the_same_image():
    left = room()[0]
    jpeg = cv2.imdecode(cv2.imencode(".jpg", left)[1], cv2.IMREAD_GRAYSCALE)
    assert "same image" in measure(left, jpeg, offset=-20).fault


@pytest.mark.parametrize("offset", [-200, -31.1, -15, 5])
def test_a_swap_is_found_although_the_principal_points_differ(offset):
    left, right, _ = stereo_motorcycle()
    assert measure(left, right, offset).fault is None
    assert "swapped" in measure(right, left, offset).fault


@pytest.mark.parametrize("seed", range(30))
def test_a_repeating_pattern_raises_no_alarm_and_is_not_moved(seed):
    rng = np.random.default_rng(seed)
    width, height = rng.integers(8, 60, 2)
    chequer = np.add.outer(np.arange(height) * 2 // height, np.arange(width) * 2 // width) % 2 * 200 + 20
    tile = texture(width, height, seed)[..., 0] if seed % 2 else chequer
    scene = cv2.GaussianBlur(np.tile(tile, (30, 50))[:200, :400].astype(np.float32), (0, 0), 0.7)
    views = scene[:, :320], moved(scene, -rng.uniform(3, 60), rng.uniform(-0.3, 0.3))[:, :320]
    views = (rng.normal(view, seed % 5).clip(0, 255).astype(np.uint8) for view in views)
    measured = measure(*views, offset=-40 * (seed % 3 == 0))
    assert measured is None or (measured.fault is None and measured.drift.size < 0.4)


def test_dull_scenes_cannot_tell():
    rng = np.random.default_rng(0)
    ramp = np.tile(np.linspace(30, 220, 320), (200, 1))
    for scene in (ramp * 0, ramp, ramp // 20 % 2 * 200):
        for noise in (0, 3):
            assert measure(*(rng.normal(scene + 20, noise).astype(np.uint8) for _ in "lr")) is None


def test_middlebury_either_way_round(data):
    folders = sorted(data.glob("middlebury2014/*/*/*/"))
    assert len(folders) == 15
    for folder in folders:
        left, right = read_pair(folder / "im0.png", folder / "im1.png")
        rig = load_calibration(folder / "calib.txt").rig()
        assert align_pair(left, right, rig) is right
        assert "swapped" in measure_alignment(right, left, rig).fault


@pytest.mark.parametrize(("name", "tolerance"), [("rooms", 0.3), ("realsense_faro", 1.0)])
def test_rooms_and_projector_dots(data, name, tolerance):
    rig = load_calibration(data / name).rig()
    for path in sorted(data.glob(f"{name}/left/*.png"))[::3]:
        left, right = read_pair(path, data / name / "right" / path.name)
        assert align_pair(left, right, rig) is right
        measured = measure_alignment(*knocked((left, right), down=5, roll=0.5, rig=rig), rig)
        assert measured.fault is None
        assert field_error(measured.drift, down=5, roll=0.5) < tolerance


def test_a_real_rig_that_has_drifted(data):
    left, right = read_pair(data / "drifted/left.png", data / "drifted/right.png")
    rig = replace(nominal_rig(left), fx=305.96, fy=305.96, cx=267.96, cx_right=267.96, cy=314.44)
    measured = measure_alignment(left, right, rig)
    assert measured.fault is None
    assert (measured.drift.offset, 100 * measured.drift.scale) == pytest.approx((-4, -2.4), abs=0.4)
