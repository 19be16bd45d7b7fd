import numpy as np
import pytest
from stereo_depth_training.data.reflections import add_reflections

from test.wall import DISPARITY, texture, wall


@pytest.mark.parametrize("seed", range(4))
def test_a_reflection_lies_on_its_surface_and_shows_something_farther(seed):
    def reflected(picture):
        views, truth = np.zeros((2, 96, 384, 3), np.uint8), np.full((96, 384), np.nan, np.float32)
        truth[48, 192] = DISPARITY
        add_reflections(views, truth, picture, 64, np.random.default_rng(seed))
        return views[..., 0].astype(int)

    left, right = reflected(np.full((8, 8, 3), 100, np.uint8))
    assert left[48, 192] >= 15
    np.testing.assert_array_equal(left, np.roll(right, DISPARITY, 1))
    left, right = reflected(texture(384, 96) // 2)
    misfits = [np.abs(left - np.roll(right, shift, 1))[44:53, 182:202].mean() for shift in range(40)]
    assert np.argmin(misfits) < DISPARITY


def test_a_crop_without_truth_stays_as_it_is():
    views = np.stack(wall())
    add_reflections(views, np.full(views.shape[1:3], np.nan, np.float32), views[0], 64, np.random.default_rng(0))
    np.testing.assert_array_equal(views, wall())
