from types import SimpleNamespace

import cv2
import numpy as np
import pytest
from skimage.data import stereo_motorcycle

from stereo_depth_ros.alignment import rows as alignment
from stereo_depth_ros.alignment.rows import AlignmentWatch, measure_alignment
from stereo_depth_ros.errors import FrameError
from stereo_depth_ros.image.files import read_pair
from test.wall import texture, wall


def moved(image, x, y):
    return cv2.warpAffine(image, np.float32([[1, 0, x], [0, 1, y]]), image.shape[1::-1], borderMode=cv2.BORDER_REFLECT)


@pytest.mark.parametrize("rise", [0.0, 0.3, -0.75, 1.5])
def test_the_vertical_error_is_measured_to_a_tenth_of_a_pixel(rise):
    left, right = wall()
    measured = measure_alignment(left, moved(right, 0.4, rise))
    assert measured.vertical_error == pytest.approx(abs(rise), abs=0.1)
    assert measured.fault is None


@pytest.mark.parametrize("dimming", [1, 8])
@pytest.mark.parametrize("size", [(192, 96), (900, 500)])
def test_faults_are_told_apart(size, dimming):
    left, right = (view // dimming for view in wall(*size))
    assert "swapped" in measure_alignment(right, left).fault
    assert "vertical error is 5.0 px" in measure_alignment(left, moved(right, 0, 5)).fault


def test_negative_raw_disparity_and_a_scene_at_infinity_are_sound():
    assert measure_alignment(*wall(disparity=-15), offset=-40).fault is None
    assert measure_alignment(*wall(disparity=-1)).fault is None


@pytest.mark.parametrize("offset", [-31.1, -15, 5])
def test_a_swap_is_found_although_the_principal_points_differ(offset):
    left, right, _ = stereo_motorcycle()
    assert measure_alignment(left, right, offset).fault is None
    assert "swapped" in measure_alignment(right, left, offset).fault


@pytest.mark.parametrize("seed", range(30))
def test_a_repeating_pattern_raises_no_alarm(seed):
    rng = np.random.default_rng(seed)
    width, height = rng.integers(8, 60, 2)
    chequer = np.add.outer(np.arange(height) * 2 // height, np.arange(width) * 2 // width) % 2 * 200 + 20
    tile = texture(width, height, seed)[..., 0] if seed % 2 else chequer
    scene = cv2.GaussianBlur(np.tile(tile, (30, 50))[:200, :400].astype(np.float32), (0, 0), 0.7)
    views = scene[:, :320], moved(scene, -rng.uniform(3, 60), rng.uniform(-0.5, 0.5))[:, :320]
    measured = measure_alignment(*(rng.normal(view, seed % 5).clip(0, 255).astype(np.uint8) for view in views))
    assert measured is None or measured.fault is None


def test_dull_scenes_cannot_tell():
    rng = np.random.default_rng(0)
    ramp = np.tile(np.linspace(30, 220, 320), (200, 1))
    for scene in (ramp * 0, ramp, ramp // 20 % 2 * 200):
        for noise in (0, 3):
            assert measure_alignment(*(rng.normal(scene + 20, noise).astype(np.uint8) for _ in "lr")) is None


def test_the_watch_measures_now_and_then_and_a_dull_scene_does_not_end_a_fault(monkeypatch):
    now = 0.0

    def clock():  # each reading takes so long that the pause is the longest
        nonlocal now
        now += 0.05
        return now

    monkeypatch.setattr(alignment, "time", SimpleNamespace(monotonic=clock))
    (left, right), watch = wall(), AlignmentWatch(measure_alignment)
    assert watch.check(left, right, 5.0) < 0.1
    assert watch.check(right, left, 5.1) < 0.1
    now += 1
    for pair in ((right, left), (left * 0, right * 0)):
        with pytest.raises(FrameError, match="swapped"):
            watch.check(*pair, 5.2)
    assert watch.check(left, right, 5.3) < 0.1
    with pytest.raises(FrameError, match="swapped"):
        watch.check(right, left, 6.4)  # a second of the recording has passed, though not of the clock


def test_real_scenes(data):
    pairs = [(path, path.with_name("im1.png")) for path in sorted(data.glob("middlebury2014/**/im0.png"))]
    pairs += [(path, path.parents[1] / "image_3" / path.name) for path in data.glob("kitti2015/training/image_2/*")]
    assert len(pairs) >= 25
    for pair in pairs:
        left, right = read_pair(*pair)
        assert measure_alignment(left, right).fault is None
        assert "swapped" in measure_alignment(right, left).fault
        assert "out of line" in measure_alignment(left[5:], right[:-5]).fault
