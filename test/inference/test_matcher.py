import math
import weakref
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from stereo_depth_ros import Limits, StereoMatcher
from stereo_depth_ros.errors import CalibrationError, FrameError, SettingsError
from stereo_depth_ros.inference import cpu
from stereo_depth_ros.inference.buffers import BufferPool
from stereo_depth_ros.inference.trivial import write_trivial_model
from stereo_depth_ros.matcher import default_range
from test.inference.models import channel, rig_for, wall, write_model


def on_cpu(model, **options):
    return StereoMatcher(model, backend="cpu", threads=1, **options)


@pytest.fixture(scope="module")
def matcher(blocks):
    return on_cpu(blocks)


@pytest.fixture(scope="module")
def mirrored(mirror_model):
    return on_cpu(mirror_model)


@pytest.fixture
def compiled(monkeypatch):
    """Every runner that is made."""
    runners = []

    class Counted(cpu.CpuRunner):
        def __init__(self, *arguments):
            super().__init__(*arguments)
            runners.append(self)

    monkeypatch.setattr(cpu, "CpuRunner", Counted)
    return runners


@pytest.mark.parametrize(("width", "expected"), [(1, 64), (320, 64), (321, 96), (640, 128), (741, 160), (1280, 256)])
def test_default_range(width, expected):
    assert default_range(width) == expected


@pytest.mark.parametrize(("width", "height", "channels"), [(96, 32, 3), (97, 19, 3), (75, 33, 1)])
def test_a_wall_is_matched_at_any_size(matcher, width, height, channels):
    result = matcher.match(*wall(25, width, height, channels))
    assert result.disparity.shape == result.confidence.shape == result.valid.shape == (height, width)
    assert (result.disparity.dtype, result.confidence.dtype, result.valid.dtype) == (np.float32, np.float32, bool)
    assert result.valid[:, 28:-3].all()
    np.testing.assert_allclose(result.disparity[:, 28:-3], 25, atol=0.01)


@pytest.mark.parametrize("offset", [0, 12, -12, -31, 7.25, -30.6])
def test_the_search_starts_at_infinity(matcher, offset):
    raw = 25 + math.floor(offset)
    left, right = wall(raw)
    result = matcher.reconstruct(left, right, rig_for(left, offset), Limits())
    seen = np.s_[:, max(raw, 25) + 3 : 96 + min(raw, 0) - 3]
    np.testing.assert_allclose(result.disparity[seen], raw, atol=0.01)
    np.testing.assert_allclose(result.depth[seen], 50 / (raw - offset), rtol=1e-3)


@settings(max_examples=60, deadline=None, derandomize=True)
@given(
    seed=st.integers(0, 1000),
    offset=st.integers(-780, 780).map(lambda eighths: eighths / 8),
    near=st.sampled_from([0, 0.913, 2.017]),
    far=st.sampled_from([None, 3.011, math.inf]),
    threshold=st.sampled_from([None, 0, 0.901]),
)
def test_the_graph_equals_the_definition(mirrored, seed, offset, near, far, threshold):
    random = np.random.default_rng(seed)
    left, right = random.integers(0, 256, (2, 9, 101, 3), np.uint8)
    left[..., 0] %= 64
    rig = rig_for(left, offset)
    result = mirrored.reconstruct(left, right, rig, Limits(near, far, threshold))

    shift, (row, column), found = math.floor(offset), np.indices((9, 101)), left[..., 0].astype(float)
    confidence = right[row, np.clip(column - shift, 0, 100), 1] / 255
    disparity = np.maximum(found + shift - offset, 0)
    depth = 50 / np.where(disparity > 0, disparity, np.nan)
    in_view = (column - found >= 0) & (column - found - shift >= 0) & (column - found - shift <= 100)
    valid = (
        in_view & (confidence >= (0.5 if threshold is None else threshold)) & (near <= depth) & (depth <= (far or 25))
    )
    depth[~valid] = np.nan
    points = np.dstack([(column - rig.cx) * depth / rig.fx, (row - rig.cy) * depth / rig.fy, depth])
    np.testing.assert_allclose(result.confidence, confidence, atol=1e-6)
    np.testing.assert_array_equal(result.disparity, disparity + offset)
    np.testing.assert_array_equal(result.parallax, np.where(valid, disparity, -1))
    np.testing.assert_allclose(result.depth, depth, rtol=1e-6)
    np.testing.assert_allclose(result.points[..., :3], points, rtol=1e-5)
    np.testing.assert_array_equal(result.points[..., 3].view(np.uint32), left @ [65536, 256, 1])


def test_match_calls_valid_what_the_node_publishes(mirrored):
    left, right = np.random.default_rng(0).integers(0, 256, (2, 9, 101, 3), np.uint8)
    left[..., 0] %= 8
    valid = mirrored.match(left, right).valid
    assert valid[left[..., 0] == 2].any()
    np.testing.assert_array_equal(valid, np.isfinite(mirrored.reconstruct(left, right, rig_for(left)).depth))


def test_padding_repeats_the_edges(tmp_path):
    def corners(op):
        flipped = (
            op(
                "Slice",
                channel(op, side, 0),
                *(op.integers(n, n) for n in (-1, -999)),
                op.integers(2, 3),
                op.integers(-1, -1),
            )
            for side in ("left", "right")
        )
        return next(flipped), op("Div", next(flipped), op.constant(255))

    left, right = wall(3, 21, 10)
    result = on_cpu(write_model(tmp_path / "corners.onnx", corners)).match(left, right)
    for found, image in ((result.disparity, left), (result.confidence * 255, right)):
        np.testing.assert_allclose(found, np.pad(image[..., 0], ((0, 6), (0, 11)), "edge")[::-1, ::-1][:10, :21], 1e-6)


@pytest.mark.parametrize("value", [math.nan, math.inf, -math.inf])
@pytest.mark.parametrize("faulty", [0, 1])
def test_what_is_not_finite_is_never_valid(tmp_path, value, faulty):
    def body(op):
        outputs = [op("Add", op("Mul", channel(op, "left", 0), op.constant(1e-9)), op.constant(n)) for n in (5, 1)]
        bright = op("Less", op.constant(127), channel(op, "left", 0))
        outputs[faulty] = op("Where", bright, op.constant(value), outputs[faulty])
        return outputs

    left, right = wall(0)
    result = on_cpu(write_model(tmp_path / "faulty.onnx", body)).reconstruct(
        left, right, rig_for(left), Limits(0, math.inf, 0)
    )
    bad = left[..., 0] > 127
    assert (result.parallax[bad] == -1).all() and (result.confidence[bad] == 0).all()
    assert np.isnan(result.points[bad][:, :3]).all()
    np.testing.assert_array_equal(np.isfinite(result.depth)[:, 5:], ~bad[:, 5:])


def test_grey_beside_colour_keeps_the_colour(matcher):
    grey, right = wall(25, channels=1)
    left = np.dstack([grey] * 3)
    for pair in ((left, right), (grey[..., None], np.dstack([right] * 3))):
        result = matcher.reconstruct(*pair, rig_for(left))
        np.testing.assert_allclose(result.depth[:, 30:], 2, rtol=1e-3)
        np.testing.assert_array_equal(result.points[..., 3].view(np.uint32), grey.astype(np.uint32) * 0x010101)


def test_views_and_read_only_images_give_the_same(matcher):
    left, right = (image.copy() for image in wall(25))
    expected = matcher.reconstruct(left, right, rig_for(left))
    left.flags.writeable = right.flags.writeable = False
    for view in (np.asarray, np.asfortranarray, lambda image: image[..., ::-1].copy()[..., ::-1]):
        assert matcher.reconstruct(view(left), view(right), rig_for(left)).points.tobytes() == expected.points.tobytes()


def test_results_stay_good_while_any_part_is_held(matcher):
    def depth_at(shift):
        left, right = wall(shift)
        return matcher.reconstruct(left, right, rig_for(left)).points[5, 60:62, 2]

    with ThreadPoolExecutor(3) as pool:
        held = list(pool.map(depth_at, range(10, 22)))
    matcher.close()
    np.testing.assert_allclose([depths[0] for depths in held], 50 / np.arange(10, 22), rtol=1e-3)


def test_a_plane_that_is_not_wanted_leaves_earlier_results_alone(mirrored):
    bright, dark = np.full((2, 9, 101, 3), 255, np.uint8), np.zeros((2, 9, 101, 3), np.uint8)
    first = mirrored.reconstruct(*bright, rig_for(dark[0]))
    assert mirrored.reconstruct(*dark, rig_for(dark[0]), confidence=False).confidence.size == 0
    assert (first.confidence == 1).all()


def test_memory_is_used_again_only_when_nobody_holds_it():
    pool = BufferPool()
    held = pool.take("plane", (4, 4), np.uint8)[1:].data
    owner = weakref.ref(held.obj.base)
    other = pool.take("plane", (4, 4), np.uint8)
    assert other.base is not owner()
    del held
    assert pool.take("plane", (4, 4), np.uint8).base is owner()


def test_only_two_sizes_stay_compiled_and_limits_compile_nothing(mirror_model, compiled):
    matcher = on_cpu(mirror_model)
    for step, width in enumerate((40, 41, 40, 42, 40)):
        left, right = wall(0, width)
        matcher.reconstruct(left, right, rig_for(left, step), Limits(max_depth=step + 1))
    assert [runner._request is not None for runner in compiled] == [True, False, True]


def test_a_range_is_rounded_up_and_searched(blocks):
    matcher = on_cpu(blocks, disparity_range=17)
    left, right = wall(31)
    result = matcher.reconstruct(left, right, rig_for(left))
    assert result.disparity_range == 32
    assert result.disparity[10, 60] == pytest.approx(31, abs=0.01)


def test_the_matchers_threshold_replaces_the_models(mirror_model):
    image = np.full((4, 40, 3), (5, 100, 0), np.uint8)
    assert not on_cpu(mirror_model).match(image, image).valid.any()
    assert on_cpu(mirror_model, confidence_threshold=0.3).match(image, image).valid[:, 5:].all()


def test_labels_come_through(tmp_path):
    result = on_cpu(write_trivial_model(tmp_path / "labels.onnx", 7.5, labels=True)).match(*wall(0, 33, 5))
    assert result.labels.dtype == np.int32
    assert (result.labels == 1).all() and (result.disparity == 7.5).all()


def blank(*shape, dtype=np.uint8):
    return np.broadcast_to(dtype(0), shape)


@pytest.mark.parametrize(
    ("left", "right", "message"),
    [
        (blank(8, 8), blank(8, 9), "8x8, but the right 9x8"),
        (blank(8, 8, dtype=np.float32), blank(8, 8), "left image must be uint8"),
        (blank(8, 8), blank(8, 8, 4), r"right image.*\[8, 8, 4\]"),
        (None, blank(8, 8), "NumPy array"),
        (blank(0, 8), blank(0, 8), "empty"),
        (blank(5000, 5000), blank(5000, 5000), "16 megapixels"),
        (blank(2160, 3840), blank(2160, 3840), "disparity_range of at most 256"),
    ],
)
def test_bad_images_are_refused_before_any_work(blocks, compiled, left, right, message):
    with pytest.raises(FrameError, match=message):
        on_cpu(blocks).match(left, right)
    assert not compiled


def test_a_rig_of_another_size_is_refused(matcher):
    with pytest.raises(CalibrationError, match="for 50x24"):
        matcher.reconstruct(*wall(0), rig_for(blank(24, 50)))


@pytest.mark.parametrize(
    "option",
    [
        *({"disparity_range": value} for value in (0, -16, 1025, 64.5)),
        *({"confidence_threshold": value} for value in (1.1, math.nan)),
        {"threads": 0},
        {"backend": "gpu"},
    ],
)
def test_bad_options_are_named(blocks, option):
    with pytest.raises(SettingsError, match=next(iter(option))):
        StereoMatcher(blocks, **option)


@pytest.mark.parametrize("limits", [(-1, None), (math.nan, None), (2, 1), (0, 0), (0, math.nan)])
def test_bad_limits_are_refused(limits):
    with pytest.raises(SettingsError, match="_depth"):
        Limits(*limits)


def test_masking_in_bands_changes_nothing(mirror_model, monkeypatch):
    left, right = np.random.default_rng(0).integers(0, 256, (2, 10, 101, 3), np.uint8)
    whole = on_cpu(mirror_model).match(left, right)
    monkeypatch.setattr("stereo_depth_ros.inference.cpu._BAND_PIXELS", 300)
    banded = on_cpu(mirror_model).match(left, right)
    assert whole.valid.any()
    for name in ("disparity", "confidence", "valid"):
        np.testing.assert_array_equal(getattr(banded, name), getattr(whole, name))
