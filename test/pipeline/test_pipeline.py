"""Messages of the wall through the whole pipeline, with the shipped `fast` model."""

import math
from dataclasses import replace
from types import SimpleNamespace
from unittest.mock import Mock

import cv2
import numpy as np
import pytest
from skimage.data import stereo_motorcycle

from stereo_depth_ros.camera.calibration import load_calibration
from stereo_depth_ros.camera.rig import StereoRig
from stereo_depth_ros.cloud.points import colours_of, valid_points
from stereo_depth_ros.errors import BackendError, CalibrationError, FatalBackendError, FrameError, SettingsError
from stereo_depth_ros.image.files import read_pair
from stereo_depth_ros.inference.trivial import write_trivial_model
from stereo_depth_ros.matcher import StereoMatcher
from stereo_depth_ros.pipeline import Pipeline, supervisor
from stereo_depth_ros.settings import Settings
from stereo_depth_ros.sync.synchroniser import Pair
from test import wall as w
from test.wall import HEIGHT, WIDTH, camera_info, compressed_message, image_message, wall

LEFT, RIGHT = wall()


@pytest.fixture(scope="module")
def matcher():
    with StereoMatcher("fast", threads=1, backend="cpu") as shared:
        yield shared


@pytest.fixture
def start(matcher, monkeypatch):
    """Makes fresh pipelines around one matcher, which saves compiling the model for each."""
    monkeypatch.setattr(supervisor, "matcher_for", lambda *_: matcher)

    def make(left=None, right=None, log=None, **settings):
        pipeline = Pipeline(Settings(**settings), log)
        set_infos(pipeline, left, right)
        return pipeline

    return make


def set_infos(pipeline, left=None, right=None):
    """The CameraInfo that `process` sends with this pipeline's pairs."""
    pipeline.test_infos = {"left": left or camera_info("left"), "right": right or camera_info("right")}


def process(pipeline, left, right):
    return pipeline.process(Pair(left, right, pipeline.test_infos))


def run(pipeline, views=(LEFT, RIGHT), encoding="rgb8", **options):
    return process(pipeline, *(image_message(view, encoding, **options) for view in views))


def assert_wall(frame, depth=2.0, density=0.6):
    found = frame.result.points[..., 2]
    assert np.isfinite(found).mean() > density
    assert np.nanmedian(found) == pytest.approx(depth, rel=0.02)
    assert np.nanquantile(np.abs(found / depth - 1), 0.98) < 0.06


def colour_error(frame, expected):
    return np.abs(
        colours_of(frame.result.points.reshape(-1, 4)) - expected.reshape(HEIGHT * WIDTH, -1).astype(int)
    ).mean()


@pytest.mark.parametrize("encoding", w.COLOUR_ENCODINGS)
def test_colour_encodings_with_padded_rows(start, encoding):
    frame = run(start(), encoding=encoding, padding=7)
    assert_wall(frame)
    assert colour_error(frame, LEFT) <= (4 if encoding.startswith(("bayer", "y", "uy", "nv")) else 0)


@pytest.mark.parametrize("encoding", w.GREY_ENCODINGS)
def test_grey_encodings(start, encoding):
    frame = run(start(), encoding=encoding)
    assert_wall(frame)
    assert colour_error(frame, cv2.cvtColor(LEFT, cv2.COLOR_RGB2GRAY)) < 0.1


@pytest.mark.parametrize("big_endian", [False, True])
@pytest.mark.parametrize("bits", [10, 12, 14, 16])
def test_fewer_bits_than_sixteen(start, bits, big_endian):
    frame = run(start(), encoding="bgr16", bits=bits, big_endian=big_endian)
    assert_wall(frame)
    assert colour_error(frame, LEFT) == 0


@pytest.mark.parametrize(("codec", "tolerance"), [("png", 0), ("jpeg", 3)])
def test_compressed(start, codec, tolerance):
    frame = process(start(), compressed_message(LEFT, codec), compressed_message(RIGHT, codec))
    assert_wall(frame)
    assert colour_error(frame, LEFT) <= tolerance


def test_one_colour_and_one_grey_camera(start):
    frame = process(start(), image_message(LEFT, "bgr8"), image_message(RIGHT, "mono8"))
    assert_wall(frame)
    assert colour_error(frame, LEFT) == 0


def test_size_and_calibration_change_mid_stream(start):
    pipeline = start()
    assert_wall(run(pipeline))
    with pytest.raises(CalibrationError, match=r"left image is 201x83, but its calibration is for 192x96"):
        run(pipeline, wall(201, 83))
    set_infos(pipeline, camera_info("left", 201, 83), camera_info("right", 201, 83))
    odd = run(pipeline, wall(201, 83))
    assert_wall(odd)
    assert odd.result.points.shape == (83, 201, 4)
    set_infos(pipeline, right=camera_info("right", baseline=0.2))
    assert_wall(run(pipeline), depth=4.0)


def test_binning_and_roi(start):
    sensor = {"focal": 1000.0, "binning_x": 2, "binning_y": 2, "roi": (100, 40, 2 * WIDTH, 2 * HEIGHT)}
    frame = run(start(camera_info("left", 801, 601, **sensor), camera_info("right", 801, 601, **sensor)))
    assert_wall(frame)
    x, y, z = frame.result.points[50, 120, :3]
    assert (x / z, y / z) == pytest.approx(((100 + 2 * 120 - 400) / 1000, (40 + 2 * 50 - 300) / 1000), abs=1e-5)


def test_each_camera_has_its_own_roi(start):
    left, right = wall(300, 200)
    infos = (
        camera_info("left", 300, 200, roi=(50, 40, WIDTH, HEIGHT)),
        camera_info("right", 300, 200, roi=(38, 46, WIDTH, HEIGHT)),
    )
    frame = run(start(*infos), (left[40:, 50:][:HEIGHT, :WIDTH], right[46:, 38:][:HEIGHT, :WIDTH]))
    assert_wall(frame)
    assert np.isnan(frame.result.depth[:6]).all()


@pytest.mark.parametrize("offset", [-40, -12, 20])
def test_principal_points_apart(start, offset):
    pipeline = start(right=camera_info("right", cx=(WIDTH - 1) / 2 - offset))
    assert_wall(run(pipeline, wall(disparity=25 + offset)), density=0.5)


def test_depthai_puts_tx_on_the_left(start):
    left = camera_info("left")
    left.p[3] = 50.0
    assert_wall(run(start(left, camera_info("right", baseline=0.0))))


def test_camera_info_of_ros_1(start):
    fields = {name.upper() if len(name) == 1 else name: value for name, value in vars(camera_info("right")).items()}
    assert_wall(run(start(right=SimpleNamespace(**fields))))


@pytest.mark.parametrize(
    ("baseline", "cause"),
    [(0.0, "not calibrated as a stereo pair"), (-0.1, "swapped"), (math.nan, "finite"), (100.0, "other units")],
)
def test_a_bad_baseline_is_named_and_can_be_overridden(start, baseline, cause):
    pipeline = start(right=camera_info("right", baseline=baseline))
    with pytest.raises(CalibrationError, match=rf"P\[3\].*{cause}.*set baseline.*calibration_file"):
        run(pipeline)
    pipeline.update(replace(pipeline.settings, baseline=0.1))
    assert_wall(run(pipeline))


def test_a_file_overrides_an_uncalibrated_driver(start, tmp_path):
    zero = camera_info("left", 0, 0, k=[0.0] * 9, r=[0.0] * 9, p=[0.0] * 12, d=[], distortion_model="")
    with pytest.raises(CalibrationError, match=r"left CameraInfo is all zero.*calibration_file"):
        run(start(zero, zero, baseline=0.1))
    assert_wall(run(start(zero, zero, calibration_file=w.write_calibration(tmp_path))))


@pytest.mark.parametrize(
    ("views", "cause"),
    [((RIGHT, LEFT), "swapped"), (wall(rise=-12), r"out of line.* 12\.0 px"), ((LEFT, LEFT), "same image")],
)
def test_clouds_are_withheld_while_a_fault_lasts(start, views, cause):
    pipeline = start()
    for _ in range(2):  # on the first pair, and then between two periodic measurements
        for _ in range(3):
            with pytest.raises(FrameError, match=cause):
                run(pipeline, views)
        for _ in range(2):
            assert_wall(run(pipeline))


def test_a_dull_scene_raises_no_alarm(start):
    noise = np.random.default_rng(0).normal(120, 2, (2, HEIGHT, WIDTH, 3)).astype(np.uint8)
    frame = run(start(), noise)
    assert "vertical error (px)" not in frame.measures
    assert (frame.measures["correction (px)"], frame.warnings) == (0, [])


@pytest.mark.parametrize("rise", [1, -5])
def test_a_knock_is_corrected_at_the_next_look(start, rise):
    pipeline = start()
    for _ in range(4):
        assert np.array_equal(run(pipeline).right, RIGHT)
    knocked = LEFT, np.roll(RIGHT, rise, 0)
    for _ in range(3):
        frame = run(pipeline, knocked)
        assert_wall(frame)
        assert np.array_equal(frame.left, LEFT)
        assert frame.measures["correction: offset (px)"] == pytest.approx(rise, abs=0.05)
        assert bool(frame.warnings) == (rise == -5)
        assert frame.result.valid[:3].any() == (rise == 1)
    with pytest.raises(FrameError, match="Set auto_align"):
        run(start(auto_align=False), knocked)


@pytest.mark.parametrize("sound_pairs", [3, 4])
def test_at_a_low_rate_a_knock_gives_no_wrong_cloud(start, sound_pairs):
    pipeline, rig = start(), StereoRig(WIDTH, HEIGHT, 500, 500, 95.5, 47.5, 95.5, 0.1)
    for index in range(sound_pairs):
        pipeline.process_images(LEFT, RIGHT, rig, index / 5)
    frame = pipeline.process_images(LEFT, np.roll(RIGHT, 3, 0), rig, sound_pairs / 5)
    assert frame.measures["correction: offset (px)"] == pytest.approx(3, abs=0.05)
    assert_wall(frame)


def test_no_point_lies_in_a_border_or_is_matched_in_one(start):
    left, right = LEFT.copy(), RIGHT.copy()
    left[:, -20:], right[:, :30] = left[:, -21:-20], 0
    frame = run(start(confidence_threshold=0), (left, right))
    assert frame.result.valid[:, 60:-25].mean() > 0.95
    assert not frame.result.valid[:, -20:].any()
    assert ((np.arange(WIDTH) - frame.result.disparity)[frame.result.valid] >= 30).all()


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"data": bytes(1000)}, "truncated"),
        ({"encoding": "32FC1"}, "encoding is '32FC1'"),
        ({"width": 5000, "height": 4000}, "16 megapixels"),
        ({"height": HEIGHT // 2, "data": bytes(WIDTH * HEIGHT * 3 // 2)}, "but the right 192x48"),
    ],
)
def test_a_bad_frame_is_refused_and_the_next_works(start, changes, cause):
    pipeline = start()
    with pytest.raises(FrameError, match=cause):
        process(pipeline, image_message(LEFT), SimpleNamespace(**vars(image_message(RIGHT)) | changes))
    assert_wall(run(pipeline))


@pytest.mark.parametrize("image", [None, LEFT / 255, LEFT.astype(np.uint16), np.dstack([LEFT, LEFT[..., 0]])])
def test_arrays_of_another_kind_are_refused(start, image):
    with pytest.raises(FrameError, match="left image must be"):
        start().process_images(image, RIGHT, StereoRig(WIDTH, HEIGHT, 500, 500, 96, 48, 96, 0.1))


def test_grey_arrays_may_have_a_channel_axis(start):
    rig = StereoRig(WIDTH, HEIGHT, 500, 500, 96, 48, 96, 0.1)
    assert_wall(start().process_images(LEFT[..., 1:2], RIGHT[..., 1:2], rig))


def test_side_by_side(start):
    pipeline, both = start(), image_message(np.hstack([LEFT, RIGHT]), "yuyv")
    assert_wall(process(pipeline, both, None))
    with pytest.raises(CalibrationError, match="side_by_side:=true"):
        process(pipeline, both, both)


@pytest.mark.parametrize("lens", w.LENSES)
def test_raw_cameras(start, lens):
    images, infos = w.raw_wall(lens)
    frame = run(start(*infos, rectify=True), images)
    assert_wall(frame, density=0.4)
    assert frame.measures["vertical error (px)"] < 0.1
    rows, columns = np.nonzero(np.isfinite(frame.result.depth))
    assert frame.left[rows, columns].min(axis=0)[0] > 0
    assert frame.right[rows, columns - 25].min(axis=0)[0] > 0
    assert (frame.left[..., 0] == 0).mean() > 0.03
    with pytest.raises(FrameError, match="rectify:=true"):
        run(start(*infos), images)
    with pytest.raises(FrameError, match="images are swapped"):
        run(start(*infos, rectify=True), images[::-1])


def test_pixels_out_of_either_view_are_invalid_whatever_the_model_says(tmp_path):
    images, infos = w.raw_wall()
    pipeline = Pipeline(Settings(model=write_trivial_model(tmp_path / "25.onnx"), backend="cpu", rectify=True))
    set_infos(pipeline, *infos)
    frame = run(pipeline, images)
    left_blind, right_blind = frame.left[:, 25:, 0] == 0, frame.right[:, :-25, 0] == 0
    assert (right_blind & ~left_blind).any()
    blind = left_blind | right_blind
    assert np.isnan(frame.result.points[:, 25:][blind, :3]).all()
    assert (frame.result.parallax[:, 25:][blind] == -1).all()
    assert (frame.depth_millimetres()[:, 25:][blind] == 0).all()
    assert (frame.depth_millimetres()[:, 25:][~blind] == 2000).mean() > 0.85


def test_limits_change_while_running_and_are_logged(start):
    lines = []
    pipeline = start(log=lines.append)
    first = run(pipeline)
    run(pipeline)
    assert len(lines) == 1
    assert "nearest depth is 0.79 m and the farthest 25.00 m" in lines[0]
    for changes in ({"max_depth": 1.5}, {"min_depth": 2.5}):
        pipeline.update(Settings(**changes))
        assert np.isfinite(run(pipeline).result.depth).mean() < 0.01
    assert "farthest 1.50 m" in lines[1]
    threshold = float(np.median(first.result.confidence))
    pipeline.update(Settings(confidence_threshold=threshold, voxel_size=0.5))
    strict = run(pipeline)
    assert 0.3 < np.isfinite(strict.result.depth).mean() < 0.6
    assert len(strict.thinned()) <= 16 < len(first.thinned())
    with pytest.raises(SettingsError, match="rectify cannot change"):
        pipeline.update(Settings(rectify=True))


def test_the_range_changes_while_running_and_the_backend_stays(tmp_path):
    logged, model = [], write_trivial_model(tmp_path / "25.onnx")
    pipeline = Pipeline(Settings(model=model, backend="cpu", disparity_range=128, roi=(90, 0, 80, 64)), logged.append)
    set_infos(pipeline)
    for asked, searched in ((128, 128), (96, 96), (0, 64)):
        pipeline.update(replace(pipeline.settings, disparity_range=asked))
        assert run(pipeline).result.disparity_range == searched
    assert sum(line.startswith("Backend") for line in logged) == 1


def test_millimetres_do_not_wrap_round(start):
    frame = run(start())
    frame.result.depth[0, :4] = 1.2346, 65.535, 65.6, np.nan
    assert frame.depth_millimetres()[0, :4].tolist() == [1235, 65535, 0, 0]


def test_a_failing_backend_is_retried_a_bounded_number_of_times(tmp_path, monkeypatch):
    clock, attempts = SimpleNamespace(now=0.0), []
    monkeypatch.setattr(supervisor, "time", SimpleNamespace(monotonic=lambda: clock.now))
    pipeline = Pipeline(Settings(model=write_trivial_model(tmp_path / "25.onnx"), backend="cpu"))
    set_infos(pipeline)

    def lose_device(*_, **__):
        attempts.append(clock.now)
        raise BackendError("device lost")

    with monkeypatch.context() as broken:
        broken.setattr(StereoMatcher, "reconstruct", lose_device)
        with pytest.raises(BackendError, match=r"cpu backend failed: device lost\. Retry 1 of 5"):
            run(pipeline)
    assert_wall(run(pipeline))

    attempts.clear()
    monkeypatch.setattr(StereoMatcher, "reconstruct", lose_device)
    for clock.now in range(23):
        with pytest.raises(BackendError) as failure:
            run(pipeline)
    assert attempts == [0, 1, 2, 3, 7, 22]
    assert failure.type is FatalBackendError and "Gave up after 5 retries" in str(failure.value)


@pytest.mark.parametrize("error", [FatalBackendError("illegal address"), KeyError("a bug")])
def test_a_lost_device_is_not_retried_and_a_bug_is_not_blamed_on_the_backend(start, monkeypatch, error):
    monkeypatch.setattr(StereoMatcher, "reconstruct", Mock(side_effect=error))
    with pytest.raises(type(error), match=error.args[0]) as failure:
        run(start())
    assert "Retry" not in str(failure.value)


def test_motorcycle_geometry(start):
    """Its principal points lie 31 px apart."""
    left, right, truth = stereo_motorcycle()
    rig = StereoRig(741, 500, 994.978, 994.978, 311.193, 254.877, 311.193 + 31.086, 0.193001)
    points = start().process_images(left, right, rig).result.points[..., :3]
    rows, columns = np.indices(truth.shape)
    rays = np.dstack([(columns - rig.cx) / rig.fx, (rows - rig.cy) / rig.fy, np.ones(truth.shape)])
    depth = np.where(np.isfinite(truth), rig.fx * rig.baseline / (truth + 31.086), np.nan)
    errors = np.linalg.norm(points - rays * depth[..., None], axis=2) / depth
    assert np.isfinite(errors).mean() > 0.6
    assert np.nanmedian(errors) < 0.01


def test_raw_euroc_sequence(start, data):
    """Its three calibrations rectify differently, yet must see the same room."""
    pairs = list(zip(*(sorted(data.glob(f"sequences/euroc/mav0/cam{i}/data/*.png")) for i in (0, 1)), strict=True))
    pipeline, distances = start(rectify=True), []
    sources = ["sequences/euroc", "calibration/ros_plumb_bob/euroc", "calibration/kalibr"]
    for source, pair in zip(sources, pairs[::4], strict=True):
        frame = pipeline.process_images(*read_pair(*pair), load_calibration(data / source))
        assert frame.measures["vertical error (px)"] < 0.3
        points = valid_points(frame.result.points)
        assert len(points) > 0.4 * 752 * 480
        assert 0.8 < np.quantile(points[:, 2], 0.01) < np.quantile(points[:, 2], 0.99) < 6
        distances.append(np.median(points[:, 2]))
    assert max(distances) / min(distances) < 1.06
