import numpy as np
import pytest
import torch
from stereo_depth_training.data.obstacles import add_obstacles

from test.wall import texture

RANGE, BEHIND = 64, 9


def walls(count=48):
    picture = torch.from_numpy(texture(192 + BEHIND, 64)).permute(2, 0, 1) / 255
    pairs = torch.stack([picture[..., :-BEHIND], picture[..., BEHIND:]]).expand(count, -1, -1, -1, -1)
    return pairs, torch.full((count, 1, 64, 192), float(BEHIND))


@pytest.mark.parametrize("seed", range(3))
def test_an_obstacle_stands_before_the_scene_and_the_right_view_sees_it_at_its_truth(seed):
    before, wall = walls()
    pairs, truth, solid = add_obstacles(np.random.default_rng(seed), before, wall, RANGE, 1)
    assert (truth[~solid] == BEHIND).all() and (truth[solid] > BEHIND + 1).all()
    assert (truth[solid] < RANGE).any() and truth.isinf().any() and (truth[truth.isfinite()] > RANGE).any()

    changed = (pairs != before).any(2)
    crop, row, column = (solid & truth.isfinite())[:, 0].nonzero().T
    match = (column - truth[crop, 0, row, column]).round().long()
    assert changed[crop, 0, row, column].all()
    assert changed[crop, 1, row, match.clamp(min=0)][match >= 0].float().mean() > 0.99
    # Nothing else changes, but the pixels that an outline crosses.
    widened = torch.nn.functional.max_pool2d(solid.float(), 3, 1, 1)[:, 0] > 0
    assert (changed[:, 0] & ~widened).float().mean() < 0.002


def test_only_its_share_of_the_crops_gets_one():
    before, wall = walls()
    pairs, truth, solid = add_obstacles(np.random.default_rng(0), before, wall, RANGE, 0.25)
    untouched = (pairs == before).flatten(1).all(1)
    assert 30 <= untouched.sum() <= 42 and not solid[untouched].any() and torch.equal(truth[untouched], wall[untouched])


def test_none_is_pasted_over_something_nearer():
    before, wall = walls()
    wall[..., 90:110] = 1.5 * RANGE
    _, truth, solid = add_obstacles(np.random.default_rng(0), before, wall, RANGE, 1)
    assert solid.any() and (truth >= wall).all()


def test_sparse_truth_stays_unknown_beside_it():
    before, wall = walls(8)
    _, truth, solid = add_obstacles(np.random.default_rng(0), before, wall * torch.nan, RANGE, 1)
    assert torch.equal(truth.isnan(), ~solid)
