"""scale, roi, mask_file and speckle_size."""

import cv2
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from stereo_depth_ros.camera.rig import StereoRig
from stereo_depth_ros.cloud.points import colours_of
from stereo_depth_ros.errors import FrameError, SettingsError
from stereo_depth_ros.inference.size import MAX_VOLUME, default_range
from stereo_depth_ros.inference.trivial import write_trivial_model
from stereo_depth_ros.messages import outputs
from stereo_depth_ros.pipeline import Pipeline
from stereo_depth_ros.pipeline.filters import drop_speckles
from stereo_depth_ros.pipeline.window import Window
from stereo_depth_ros.result import Reconstruction
from stereo_depth_ros.settings import Settings
from stereo_depth_ros.sync.synchroniser import Pair
from test import wall as w


def rig_of(width, height, offset=0.0):
    return StereoRig(width, height, 500, 500, (width - 1) / 2, (height - 1) / 2, (width - 1) / 2 - offset, 0.1)


@settings(max_examples=150, deadline=None, derandomize=True)
@given(
    scale=st.sampled_from([1, 0.5, 0.25, 1 / 3]) | st.floats(0.2, 1),
    roi=st.tuples(st.integers(0, 150), st.integers(0, 60), st.integers(60, 90), st.integers(45, 60)),
    offset=st.sampled_from([0, 20.5, -20.5]),
)
def test_the_rig_says_where_each_scaled_pixel_came_from(scale, roi, offset):
    full = rig_of(240, 120, offset)
    window = Window(full, roi, scale, 32)
    rows, columns = (window(ramp) for ramp in np.indices((120, 240), np.uint8))
    rig = window.rig
    assert rows.shape == (rig.height, rig.width)
    y, x = np.indices(rows.shape)
    inner = np.s_[:-2, 2:-2]  # where the size is rounded up, OpenCV narrows the last two pixels
    for found, expected in (
        (rows, (y - rig.cy) / rig.fy * full.fy + full.cy),
        (columns, (x - rig.cx) / rig.fx * full.fx + full.cx),
        (columns, (x - rig.cx_right) / rig.fx * full.fx + full.cx_right),
    ):
        assert np.abs(found - expected)[inner].max() < 0.65  # the ramp is rounded to whole numbers
    assert window.trim(columns).shape == (round(roi[3] * scale), round(roi[2] * scale))
    assert window.trim(columns)[0, 0] == pytest.approx(roi[0] + (1 / scale - 1) / 2, abs=0.65)


@pytest.mark.parametrize(
    ("raw", "scale", "roi"),
    [
        (False, 0.5, ()),
        (False, 0, (201, 37, 150, 91)),
        (False, 0.7, (111, 3, 201, 151)),
        (True, 0.6, (130, 40, 160, 100)),
    ],
)
def test_a_wall_keeps_its_place(raw, scale, roi):
    width, height = 384, 192
    views, infos = w.wall(width, height), [w.camera_info(side, width, height) for side in ("left", "right")]
    if raw:
        views, infos = w.raw_wall("plumb_bob", width, height)
    pipeline = Pipeline(Settings(model="fast", backend="cpu", threads=1, rectify=raw, scale=scale, roi=roi))
    frame = pipeline.process(Pair(*map(w.image_message, views), dict(zip(("left", "right"), infos, strict=True))))
    assert np.nanmedian(frame.result.depth) == pytest.approx(2, rel=0.01)
    if roi:  # its left edge is seen by the right camera outside the roi
        assert frame.result.valid[:, :8].mean() > 0.7

    x, y, *size = roi or (0, 0, width, height)
    scale = scale or 1
    info = outputs.message_fields(outputs.DEPTH_INFO, frame, w.header())
    assert [info["width"], info["height"]] == [round(side * scale) for side in size] == [*frame.right.shape[1::-1]]
    centre = (width / 2 - x) * scale - 0.5, (height / 2 - y) * scale - 0.5
    assert info["p"][[0, 5, 2, 6]] == pytest.approx([500 * scale, 500 * scale, *centre])

    # Each point has the colour that the wall has at its x and y, better than half a pixel to any side.
    points = frame.result.points[frame.result.valid]
    truth = w.wall(width + 120, height + 120)[0][60:, 60:] if raw else views[0]
    truth = cv2.GaussianBlur(truth[..., 0].astype(np.float32), (0, 0), 0.3 / scale)
    places = points[::3, :2] / points[::3, 2:3] * 500 + ((width - 1) / 2, (height - 1) / 2)
    errors = [
        np.std(cv2.remap(truth, np.float32([places + shift]), None, cv2.INTER_CUBIC) - colours_of(points)[::3, 0])
        for shift in ((0, 0), (0.4, 0), (-0.4, 0), (0, 0.4), (0, -0.4))
    ]
    assert np.argmin(errors) == 0


@pytest.mark.parametrize(("size", "scale"), [((1920, 1200), 1), ((2448, 2048), 0.94), ((3840, 2160), 0.68)])
def test_by_default_the_images_are_as_large_as_the_limits_allow(size, scale):
    rig = Window(rig_of(*size), (), 0, 0).rig
    assert rig.fx / 500 == pytest.approx(scale)
    assert scale == 1 or MAX_VOLUME > rig.width * rig.height * default_range(rig.width) > 0.9 * MAX_VOLUME


@pytest.fixture(scope="module")
def valid_with(tmp_path_factory):
    """Of a model that is sure of every pixel."""
    model = write_trivial_model(tmp_path_factory.mktemp("model") / "3.onnx", 3)

    def run(**parameters):
        pipeline = Pipeline(Settings(model=model, backend="cpu", **parameters))
        return pipeline.process_images(*w.wall(disparity=3), rig_of(w.WIDTH, w.HEIGHT)).result.valid

    return run


@pytest.mark.parametrize(
    ("parameters", "cause"),
    [({"roi": (100, 0, 100, 50)}, r"roi is \[100, 0, 100, 50\].*outside the 192x96"), ({"scale": 0.02}, "leave 4x2")],
)
def test_a_window_that_does_not_fit_is_named(valid_with, parameters, cause):
    with pytest.raises(FrameError, match=cause):
        valid_with(**parameters)


BODY = np.zeros((w.HEIGHT, w.WIDTH), bool)
BODY[64:, 80:144] = True
DRAWING = np.where(BODY, 0, 255).astype(np.uint8)


@pytest.mark.parametrize(
    ("name", "picture"),
    [
        ("mask.png", DRAWING),
        ("mask.jpg", np.dstack([DRAWING] * 3)),
        ("ones.png", DRAWING // 255),
        ("deep.png", DRAWING * np.uint16(257)),
        ("half size.bmp", DRAWING[::2, ::2]),
        ("layer.png", np.dstack([0 * DRAWING] * 3 + [~DRAWING])),
        ("painted over.png", w.wall()[0] // 3 * ~BODY[..., None]),
    ],
)
def test_a_mask_as_people_save_it(valid_with, tmp_path, name, picture):
    cv2.imwrite(str(tmp_path / name), picture)
    np.testing.assert_array_equal(valid_with(mask_file=tmp_path / name)[:, 3:], ~BODY[:, 3:])


def test_a_mask_follows_roi_and_scale_and_covers_every_pixel_that_it_touches(valid_with, tmp_path):
    cv2.imwrite(str(tmp_path / "mask.png"), DRAWING)
    expected = np.ones((30, 50), bool)
    expected[16:, 4:37] = False
    valid = valid_with(mask_file=tmp_path / "mask.png", roi=(71, 31, 100, 60), scale=0.5)
    np.testing.assert_array_equal(valid, expected)


def test_an_unusable_mask_is_named(valid_with, tmp_path):
    (tmp_path / "empty.png").touch()
    (tmp_path / "text.png").write_text("mask")
    cv2.imwrite(str(tmp_path / "black.png"), DRAWING * 0)
    cv2.imwrite(str(tmp_path / "square.png"), DRAWING[:, :96])
    for name, cause in (
        ("none", "cannot be read"),
        ("text", "not a picture"),
        ("empty", "not a picture"),
        ("black", "all black"),
    ):
        with pytest.raises(SettingsError, match=rf"{name}\.png.*{cause}"):
            valid_with(mask_file=tmp_path / f"{name}.png")
    with pytest.raises(FrameError, match="is 96x96, but the image is 192x96"):
        valid_with(mask_file=tmp_path / "square.png")


@pytest.mark.parametrize(("background", "offset"), [(4, 0), (100, 0), (4, -30.5)])
def test_speckles_go_while_poles_and_floors_stay(background, offset):
    disparity, valid = np.full((120, 160), background, np.float32), np.ones((120, 160), bool)
    disparity[80:] += np.arange(40)[:, None] * 0.35  # the floor, from a low camera
    disparity[:80, 30] *= 1.5  # a pole, one pixel wide and with holes
    valid[:80, 27:34] = False
    valid[:80, 30] = np.arange(80) % 8 < 4
    disparity[10:15, 60:65] *= 1.05  # 0.2 px before the far wall
    disparity[10:15, 80:86] *= 1.05
    valid[30:70, 100:140] = False
    valid[50:53, 120:123] = True
    confidence, image = np.ones_like(disparity), np.zeros((120, 160), np.uint8)
    result = Reconstruction(
        disparity + np.float32(offset), confidence, valid, None, rig_of(160, 120, offset), image, 128, {}
    )

    filtered, expected = drop_speckles(result, 25), valid.copy()
    expected[10:15, 60:65] = expected[50:53, 120:123] = False
    np.testing.assert_array_equal(filtered.valid, expected)
    np.testing.assert_array_equal(np.isfinite(filtered.points[..., 0]), expected)
    np.testing.assert_array_equal(filtered.depth[expected], result.depth[expected])
