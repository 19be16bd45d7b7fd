import numpy as np
import pytest

from stereo_depth_ros.image.bit_depth import BitDepth
from test.wall import texture

SCENE = texture(120, 90)[..., 0]


def flat(value):
    return np.full((90, 90), value, np.uint16)


def thermal(low=7800, high=8200):
    return (low + (SCENE - 20.0) * (high - low) / 230).astype(np.uint16)


def test_both_views_get_one_scale_that_a_dim_frame_does_not_change():
    depth = BitDepth()
    scaled = [[view[9, 9] for view in depth.to_bytes(*map(flat, pair))] for pair in [(800, 4000), (800, 800), (16, 0)]]
    assert scaled == [[50, 250], [50, 50], [1, 0]]


def test_the_scale_follows_a_camera_that_changes_its_mode():
    depth = BitDepth()
    assert [depth.to_bytes(flat(200 << shift))[0][0, 0] for shift in (2, 8, 4)] == [200, 200, 200]
    assert depth.to_bytes(flat(800), bits=10)[0][0, 0] == 200


def test_hot_pixels_and_a_metadata_row_do_not_darken_the_image():
    image = flat(1000)
    image[0] = image[-1] = image[4, 4] = 65535
    scaled = BitDepth().to_bytes(image)[0]
    assert (scaled[9, 9], scaled[4, 4]) == (250, 255)


@pytest.mark.parametrize("counts", [(7800, 8200), (29_000, 30_000), (3000, 3300)])
def test_a_thermal_image_is_stretched_whatever_else_is_in_view(counts):
    image = thermal(*counts)
    image[:, :8], image[40:50, 40:60] = 0, counts[1] * 1.3  # a border, and a fire
    left, right = BitDepth().to_bytes(image, image)
    assert not left[:, :8].any()
    assert left[:, 8:].min() > 2
    assert left[50:, 8:].std() > 25
    assert np.corrcoef(left[50:, 8:].ravel(), SCENE[50:, 8:].ravel())[0, 1] > 0.99
    assert np.array_equal(left, right)


def test_the_stretch_holds_still_and_evens_out_the_cameras_offsets():
    depth = BitDepth()
    left, right = depth.to_bytes(thermal(), thermal() + 900)
    assert np.array_equal(left, right)
    warmer = thermal()
    warmer[:9] += 20
    assert np.array_equal(depth.to_bytes(warmer, warmer + 900)[0][9:], left[9:])


def test_a_dim_image_and_a_stated_depth_are_not_stretched():
    depth = BitDepth()
    depth.to_bytes(thermal(0, 4000))
    assert np.array_equal(depth.to_bytes(thermal(20, 400))[0], thermal(20, 400) >> 4)
    assert np.array_equal(depth.to_bytes(thermal(), bits=14)[0], thermal() >> 6)
