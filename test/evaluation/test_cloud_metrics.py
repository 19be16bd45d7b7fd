import runpy
from dataclasses import replace

import numpy as np
import pytest

from stereo_depth_ros.camera.rig import StereoRig
from stereo_depth_ros.evaluation.cloud_metrics import depth_of, score_cloud
from stereo_depth_ros.evaluation.datasets import open_dataset
from stereo_depth_ros.evaluation.reprojection import resample
from stereo_depth_ros.evaluation.sgbm import sgbm

RIG = StereoRig(40, 10, 1000, 1000, -0.5, -0.5, -0.5, 0.1)
STEP = np.repeat(np.float32([[1, 3]]), 20, axis=1).repeat(10, axis=0)


@pytest.mark.parametrize(
    ("column", "depth", "expected"),
    [
        pytest.param(30, 3.1, (100, 0, 0, 0, 0), id="within 5 %"),
        pytest.param(30, 3.2, (97.5, 0, 0, 0, 0), id="neither right nor wrong"),
        pytest.param(30, np.nan, (97.5, 0, 0, 0, 0), id="a hole"),
        pytest.param(20, 1, (97.5, 0, 0, 0, 0), id="an edge one pixel off"),
        pytest.param(20, 2, (97.5, 2.5, 0, 100 / 7, 1), id="a veil"),
        pytest.param(30, 4, (97.5, 2.5, 2.5, 0, 0), id="through the wall"),
        pytest.param(30, 9, (97.5, 2.5, 2.5, 0, 0), id="through it, beyond the reach"),
        pytest.param(30, 1.1, (97.5, 2.5, 0, 0, 0), id="wrong, but beside a true surface"),
    ],
)
def test_each_kind_of_error_shows_in_its_own_measure(column, depth, expected):
    estimate = STEP.copy()
    estimate[:, column] = depth
    assert tuple(score_cloud(estimate, STEP, RIG).values()) == pytest.approx(expected)


def test_only_truth_and_points_within_the_depth_count():
    estimate = np.where(STEP > 2, np.float32(4), STEP)
    assert [score_cloud(estimate, STEP, RIG, reach)["covered"] for reach in (5, 2)] == [50, 100]
    assert score_cloud(estimate, STEP, RIG, 0.5) == {"phantoms": 0}
    assert score_cloud(STEP, STEP * np.nan, RIG) == {}


@pytest.mark.parametrize("seed", range(6))
def test_phantoms_are_those_of_a_search_through_all_points(seed):
    rng = np.random.default_rng(seed)
    scale = (1, 60)[seed % 2]
    rig = StereoRig(40, 30, 60 * scale, 50 * scale, 11, 20, 11, 0.1)
    truth = scale * np.kron(rng.uniform(1, 6, (6, 8)), np.ones((5, 5))).astype(np.float32)
    depth = (truth - rng.exponential(0.3, truth.shape)).clip(0.1).astype(np.float32)
    truth[rng.random(truth.shape) < 0.3] = np.nan
    rows, columns = np.indices(truth.shape)
    rays = np.dstack([(columns - rig.cx) / rig.fx, (rows - rig.cy) / rig.fy, np.ones(truth.shape)])
    suspects = (rays * depth[..., None])[(depth < truth - 0.2) & (depth <= 5 * scale)]
    distances = np.linalg.norm(suspects[:, None] - (rays * truth[..., None])[np.isfinite(truth)], axis=2)
    expected = len(np.unique(np.floor(suspects[distances.min(axis=1) > 0.2] / 0.05), axis=0))
    assert score_cloud(depth, truth, rig, 5 * scale)["phantoms"] == expected > 100


def test_resampling_keeps_each_rays_depth():
    full = StereoRig(40, 10, 100, 100, 19.5, 4.5, 24.5, 0.1)
    part = replace(full, width=10, height=5, fx=50, fy=50, cx=4.5, cy=2, cx_right=7)
    np.testing.assert_allclose(depth_of(resample(10 / STEP - 5, full, part), part), STEP[:5, 15:25], rtol=1e-6)


def test_the_scores_agree_with_the_reference_script(data):
    if not (data.parent / "score_cloud.py").exists():
        pytest.skip("no score_cloud.py lies beside the data")
    pytest.importorskip("scipy")
    pair = open_dataset(data / "rooms")[0].load(keep_grey=True)
    depth, truth = (depth_of(each, pair.rig) for each in (sgbm(pair.left, pair.right, 64), pair.truth))
    expected = runpy.run_path(str(data.parent / "score_cloud.py"))["score_cloud"](depth, truth, pair.rig.fx)
    assert score_cloud(depth, truth, pair.rig) == pytest.approx(expected)
