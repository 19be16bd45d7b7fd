"""The fixed rules that withhold what a network gets wrong with confidence."""

import cv2
import numpy as np
import pytest
import torch
from stereo_depth_training.networks.compact.layers import halved
from stereo_depth_training.networks.compact.masks import (
    pattern_mask,
    pole_mask,
    rail_mask,
    sky_mask,
    veil_mask,
)
from torch.nn import functional

from test import traps


def half_grey(image):
    return halved(torch.from_numpy(image).permute(2, 0, 1)[None].float()).mean(1, keepdim=True)


@pytest.mark.parametrize(("width", "tone", "contrast"), [(6, 125, 0.2), (8, 110, 1)])
def test_a_plain_pole_is_masked_only_where_it_got_the_walls_disparity(width, tone, contrast):
    left, _, truth, pole = traps.poles(width, tone, contrast=contrast)
    right = functional.max_pool2d(torch.from_numpy(truth)[None, None].float(), 2)
    missed, found = (
        pole_mask(half_grey(left), disparity)[0, 0].numpy().repeat(8, 0).repeat(2, 1)
        for disparity in (torch.full_like(right, 6), right)
    )
    assert missed[pole].mean() > 0.95 and missed[~pole].mean() < 0.03 and not found[pole].any()


@pytest.mark.parametrize(("count", "gap", "masked"), [(1, 40, False), (4, 40, False), (5, 40, True), (5, 95, True)])
def test_found_poles_are_masked_only_if_five_stand_in_a_row(count, gap, masked):
    def poles(x):
        return (x >= 100) & (x < 100 + count * gap) & ((x - 100) % gap < 8)

    left, _, truth, pole = traps.before(traps.wall(0), 5, poles, lambda x: 200, 40)
    disparity = functional.max_pool2d(torch.from_numpy(truth)[None, None].float(), 2)
    found = pole_mask(half_grey(left), disparity)[0, 0].numpy().repeat(8, 0).repeat(2, 1)
    assert found[pole].mean() == pytest.approx(float(masked), abs=0.05) and found[~pole].mean() < 0.01 * count


def test_a_pixel_between_two_surfaces_is_masked_but_no_edge_and_no_steep_floor():
    rows, columns = torch.meshgrid(torch.arange(24.0), torch.arange(24.0), indexing="ij")
    edge, floor = 8 + 2.0 * (columns >= 12), 3 + 0.8 * rows
    assert not veil_mask(edge[None, None]).any() and not veil_mask(floor[None, None])[..., 3:-3, :].any()
    assert torch.equal(veil_mask(torch.where(columns == 11, 8.5, edge)[None, None])[0, 0], (columns == 11).float())


@pytest.mark.parametrize(("thickness", "tone", "contrast"), [(6, 200, 1), (12, 128, 0.2), (22, 40, 0.5)])
def test_a_plain_level_rail_is_found_and_the_wall_around_it_is_not(thickness, tone, contrast):
    left, _, _, rail = traps.rail(thickness, tone, contrast=contrast)
    found = rail_mask(half_grey(left))[0, 0].numpy().repeat(2, 0).repeat(8, 1)
    assert found[rail].mean() > 0.95 and found[~rail].mean() < 0.07


def pixels(mask, image):
    return mask(half_grey(image))[0, 0].numpy().repeat(8, 0).repeat(8, 1) > 0


@pytest.mark.parametrize(("tone", "fade"), [(255, 0), (150, 50), ((140, 180, 240), 40)])
def test_sky_is_masked_down_to_the_skyline(tone, fade):
    left, _, _, sky = traps.sky(tone, fade)
    found = pixels(sky_mask, left)
    assert found[sky].mean() > 0.99 and found[~sky].mean() < 0.05


def test_a_dim_wall_is_no_sky_nor_is_a_blank_patch_under_texture():
    left = traps.sky()[0]
    assert not pixels(sky_mask, left[::-1].copy()).any()
    assert not pixels(sky_mask, traps.sky(25)[0]).any()


@pytest.mark.parametrize("period", [7, 12, 25, 29, 53, 90])
@pytest.mark.parametrize("pattern", [traps.tiles, traps.ribs, traps.wallpaper])
def test_a_pattern_that_fills_the_view_is_masked_at_any_period(pattern, period):
    assert pixels(pattern_mask, pattern(period)[0]).all()


@pytest.mark.parametrize(("period", "slat", "tone"), [(33, 6, 100), (60, 40, 128), (99, 74, 200), (106, 51, 50)])
def test_a_low_fence_before_a_texture_is_a_pattern_and_the_wall_well_above_it_is_not(period, slat, tone):
    left, _, _, fence = traps.fence(period, slat, tone, rows=(140, 200))
    found = pixels(pattern_mask, left)
    assert found[fence].mean() > 0.95 and not found[:96].any()


def test_the_mask_ends_about_where_the_pattern_does():
    wide = np.hstack([traps.tiles(32)[0], traps.wall(0)[:, :544].astype(np.uint8)])
    wide[128:, :512] = wide[128:, 512:1024]
    found = pixels(pattern_mask, wide)
    assert found[:128, :384].all() and not found[160:].any() and not found[:, 640:].any()


def tiled_floor(size):
    """Plain tiles of `size` metres, from half a metre above them."""
    rows, columns = np.indices((4 * traps.HEIGHT, 4 * traps.WIDTH)) / 4
    depth = 450 * 0.5 / (rows + 1)
    grout = ((columns - 256) / 450 * depth % size < 0.008) | (depth % size < 0.008)
    grey = cv2.resize(np.where(grout, 80, 180).astype(np.uint8), None, fx=0.25, fy=0.25, interpolation=cv2.INTER_AREA)
    return np.dstack([grey] * 3)


def two_poles():
    return traps.before(traps.wall(0, 0), 0, lambda x: abs(abs(x - 256) - 50) < 4, lambda x: 0, 9)[0]


NO_PATTERN = {
    "small floor tiles": lambda: tiled_floor(0.1),
    "large floor tiles": lambda: tiled_floor(0.4),
    "two like poles": two_poles,
    "blank": lambda: np.full((64, 64, 3), 128, np.uint8),
    "faint stripes over a texture": lambda: (traps.wall(0) * 0.9 + 4 * (np.arange(640) % 8 < 4)[:, None]).astype("u1"),
}


@pytest.mark.parametrize("case", NO_PATTERN)
def test_what_can_be_matched_is_no_pattern(case):
    assert not pixels(pattern_mask, NO_PATTERN[case]()).any()
