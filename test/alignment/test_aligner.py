"""Streams, without the network."""

import numpy as np
import pytest

from stereo_depth_ros.alignment.aligner import Aligner
from stereo_depth_ros.camera.calibration import CameraCalibration, StereoCalibration, load_calibration
from stereo_depth_ros.camera.rectification import Rectifier
from stereo_depth_ros.errors import FrameError
from stereo_depth_ros.image.files import read_image
from stereo_depth_ros.settings import Settings
from test.alignment.scenes import RIG, field_error, knocked, room, stripes
from test.wall import raw_wall, wall

SOUND = StereoCalibration.from_rig(RIG)


class Stream:
    def __init__(self, calibration=SOUND, raw=False, period=0.1, **settings):
        self.rectifier = Rectifier(calibration, calibration.left.image_size, raw)
        self.aligner = Aligner(calibration, self.rectifier)
        self.settings, self.period, self.time = Settings(**settings), period, 0.0

    def __call__(self, pairs):
        """For each pair, "" if it passes, or why it is withheld."""
        return [self._feed(views) for views in pairs]

    def _feed(self, views):
        self.time += self.period
        try:
            self.last = self.aligner.align(views, self.rectifier(*views), self.time, self.settings)
        except FrameError as error:
            return str(error)
        return ""


def pan(places, noise=0, y=0.0):
    return [room(x, y * index, noise) for index, x in enumerate(places)]


def late(pairs, side, frames=1):
    """One camera's images, each `frames` later."""
    older = [pairs[max(index - frames, 0)] for index in range(len(pairs))]
    return [(old[0], new[1]) if side == "left" else (new[0], old[1]) for old, new in zip(older, pairs, strict=True)]


def test_the_correction_steadies_follows_a_knock_and_outlasts_a_dull_scene():
    rng, stream = np.random.default_rng(0), Stream(period=0.5)
    assert not any(stream(knocked(pair, down=1.5, roll=0.3) for pair in pan(range(0, 12, 2), rng)))
    steady = stream.aligner.correction
    assert field_error(steady, down=1.5, roll=0.3) < 0.1
    assert not any(stream(knocked(pair, down=1.5, roll=0.3) for pair in pan(range(12, 30, 2), rng)))
    assert stream.aligner.correction is steady
    assert not stream.last.warnings

    assert not any(stream(knocked(pair, down=-4) for pair in pan(range(30, 40, 2), rng)))
    assert not any(stream([stripes()] * 10))
    assert field_error(stream.aligner.correction, down=-4) < 0.1
    assert stream.last.measures["correction: offset (px)"] == pytest.approx(-4, abs=0.05)
    assert "drifted by 4 px" in stream.last.warnings[0]
    assert stream.last.seen[0] is None
    assert stream.last.seen[1][:, 100].tolist() == [False] * 2 + [True] * 198

    assert not any(stream(pan(range(0, 12, 2), rng)))
    assert not stream.aligner.correction


@pytest.mark.parametrize("bad", [room()[::-1], knocked(room(), down=5), knocked(room(), down=20)])
def test_one_bad_pair_leaves_nothing_behind_in_a_dull_scene(bad):
    stream = Stream(period=3)
    assert stream([room(), bad, stripes(), stripes()])[2:] == ["", ""]
    assert not stream.aligner.correction


def test_a_lasting_fault_outlasts_a_dull_scene_and_ends_with_a_sound_one():
    results = Stream()([room()[::-1]] * 2 + [stripes()] * 20 + [room()])
    assert all("swapped" in result for result in results[:-1])
    assert results[-1] == ""


def test_without_auto_align_a_pixel_is_a_fault_and_without_the_check_nothing_is():
    drifted = knocked(room(), down=1)
    assert "Set auto_align" in Stream(auto_align=False)([drifted])[0]
    assert Stream(auto_align=False, max_vertical_error=2)([drifted]) == [""]
    stream = Stream(check_alignment=False)
    assert not any(stream([room()[::-1], (drifted[0],) * 2, *[drifted] * 25]))
    assert stream.aligner.correction.offset == pytest.approx(1, abs=0.05)


def test_raw_and_rectified_images_are_not_taken_for_each_other():
    raw, infos = raw_wall()
    calibration = StereoCalibration(*map(CameraCalibration.from_message, infos))
    assert "Set rectify:=true" in Stream(calibration, raw=False)([tuple(raw)])[0]
    assert "Set rectify:=false" in Stream(calibration, raw=True)([wall()])[0]
    assert Stream(calibration, raw=False)([wall(rise=3)]) == [""]
    assert Stream(calibration, raw=True)([(raw[0], np.roll(raw[1], 3, 0))]) == [""]


@pytest.mark.parametrize("noise", [0, np.random.default_rng(0)])
@pytest.mark.parametrize("side", ["left", "right"])
def test_a_frozen_camera_is_named_until_it_catches_up(side, noise):
    pairs = pan([0, 2, 4, 6, 8, 10, 12, 12, 12, 12, 12, 14, 16, 18], noise)
    stuck = [(pairs[2][0], right) if side == "left" else (left, pairs[2][1]) for left, right in pairs]
    results = Stream()(pairs[:3] + stuck[3:11] + pairs[11:])
    assert all(f"{side} camera is frozen" in result for result in results[4:11])
    assert not any(results[:3] + results[11:])


def test_a_camera_at_half_the_rate_gives_only_its_fresh_images():
    pairs = pan(range(0, 24, 2))
    results = Stream()((left, pairs[index // 2 * 2][1]) for index, (left, _) in enumerate(pairs))
    assert all("right camera is frozen" in result for result in results[3::2])
    assert not any(results[::2])


def test_a_still_simulator_sets_off_no_alarm():
    left, right = room()
    stream = Stream()
    assert not any(stream([(left, right)] * 6))
    for x in range(0, 20, 4):  # something that only the left camera sees
        passing = left.copy()
        passing[50:150, x : x + 10] = 9
        assert stream([(passing, right)]) == [""]
    assert not any(stream([knocked((left, right), down=3)] * 25))
    assert not any(stream([knocked((left, right), down=3 - step / 5) for step in range(6)]))
    assert not any(stream([(left, right)] * 4 + [(left // 2, right), (left // 3, right)]))


@pytest.mark.parametrize("frames", [1, 2])
@pytest.mark.parametrize("side", ["left", "right"])
@pytest.mark.parametrize(
    ("places", "rising"), [([0, 2, 6, 9, 10, 14, 19, 21, 22, 26, 29], 0), (range(0, 22, 2), 1)], ids=["level", "rising"]
)
def test_a_camera_that_lags_from_the_start_is_named(places, rising, side, frames):
    pairs = pan(places, np.random.default_rng(0), rising)
    results = Stream()(late(pairs, side, frames)[frames:])
    assert all("camera lags" in result for result in results[frames + 1 :])
    assert all(f"{side} camera lags" in result for result in results[-5:])
    assert not any(Stream()(pairs))


@pytest.mark.parametrize("side", ["left", "right"])
def test_a_camera_that_falls_behind_in_a_steady_pan_is_named_until_it_catches_up(side):
    pairs = pan(range(0, 40, 2), np.random.default_rng(0))
    results = Stream()(pairs[:4] + late(pairs, side)[4:15] + pairs[15:])
    assert all(f"{side} camera lags" in result for result in results[5:15])
    assert not any(results[:4] + results[16:])


def test_rows_that_keep_jumping_are_not_followed():
    rng = np.random.default_rng(0)
    results = Stream(period=3)(knocked(room(noise=rng), down=down) for down in (0, 2, -2, 4, 1.5, -3))
    assert all("jump" in result or "lags" in result for result in results[3:])


@pytest.mark.parametrize("seed", range(4))
def test_a_sound_rig_may_move_as_it_likes(seed):
    rng = np.random.default_rng(seed)
    places = np.cumsum(rng.normal(0, 3, (25, 2)) * (rng.random((25, 1)) > 0.3), 0)
    assert not any(Stream()(room(x, y, rng if seed % 2 else 0) for x, y in places))


def test_a_border_that_stands_still_in_one_view_is_no_lag():
    pairs = pan([0, 0, 0, 3, 6, 9, 12, 12, 12], np.random.default_rng(0))
    assert not any(
        Stream()((left // 8 + 200, (right // 8 + 200) * (np.arange(RIG.width) < 250)) for left, right in pairs)
    )


def test_the_same_image_on_both_inputs_is_named_but_darkness_is_not():
    left = room()[0]
    assert Stream()([room(), (left, left.copy()), (left * 0, left * 0)])[1:] == [
        "Both inputs show the same image. Check that the left and the right one come from different cameras.",
        "",
    ]


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda view: view[::-1, ::-1], "upside down"),
        (lambda view: view[:, ::-1], "mirrored from left to right"),
        (lambda view: view[::-1], "mirrored from top to bottom"),
        (lambda view: np.roll(view, 50, 0), "vertical error is 50 px"),
    ],
)
def test_a_view_that_is_turned_over_or_far_out_is_named(change, cause):
    left, right = room()
    results = Stream()([(left, change(right).copy())] * 3 + [(change(left).copy(), right), (left, right)])
    assert all(cause in result for result in results[:3])
    assert results[3] and not results[4]


def test_a_pattern_that_also_fits_when_turned_over_is_no_fault():
    tile = room()[0][:12, :12]
    tile = np.block([[tile, tile[:, ::-1]], [tile[::-1], tile[::-1, ::-1]]])
    pattern = np.tile(tile, (9, 15))[: RIG.height]
    assert Stream()([(pattern[:, : RIG.width].copy(), pattern[:, 10 : RIG.width + 10].copy())]) == [""]


def test_a_blank_wall_that_both_cameras_see_gets_no_warning():
    left, right = room()
    left[:, 100:], right[:, 90:] = 255, 230
    posts = np.tile(np.where(np.arange(RIG.width + 24) % 64 < 24, 60, 200).astype(np.uint8), (RIG.height, 1))
    for views in ((left, right), (posts[:, :-24], posts[:, 24:])):
        stream = Stream()
        assert stream([views]) == [""]
        assert (stream.last.warnings, stream.last.seen) == ([], (None, None))


@pytest.mark.parametrize(("level", "word"), [(0, "black"), (16, "black"), (128, "blank"), (255, "blank")])
@pytest.mark.parametrize("side", [0, 1])
def test_a_view_that_turns_blank_is_masked_and_warned_of_at_once(side, level, word):
    stream, views = Stream(), list(room())
    stream([room()] * 2)
    views[side][:, 107:] = level
    assert not any(stream([tuple(views)] * 3))
    assert f"of the {('left', 'right')[side]} view is {word}" in stream.last.warnings[0]
    assert not stream.last.seen[side][:, 107:].any()
    assert stream.last.seen[side][:, :104].all()
    stream([room()])
    assert (stream.last.warnings, stream.last.seen) == ([], (None, None))


@pytest.mark.parametrize("side", [None, "left", "right"])
def test_a_car_whose_camera_lags(data, side):
    folder = data / "sequences/kitti_odometry"
    pairs = [tuple(read_image(folder / f"image_{eye}/{index:06}.png") for eye in (0, 1)) for index in range(6)]
    stream = Stream(load_calibration(folder, pairs[0][0].shape[::-1]))
    results = stream(late(pairs, side)[1:] if side else pairs)
    assert all(results) if side else not any(results)
    assert not side or all(f"{side} camera lags" in result for result in results[1:])
