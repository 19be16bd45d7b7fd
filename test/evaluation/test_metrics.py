import runpy

import cv2
import numpy as np
import pytest

from stereo_depth_ros.errors import SettingsError
from stereo_depth_ros.evaluation import metrics
from stereo_depth_ros.evaluation.datasets import open_dataset
from stereo_depth_ros.evaluation.sgbm import fill_holes, sgbm
from test.wall import DISPARITY, wall

NAN = np.nan


def step(height=100):
    """10 px on the left half and 30 on the right."""
    return np.repeat(np.repeat(np.float32([[10, 30]]), 20, axis=1), height, axis=0)


def test_errors_count_where_there_is_both_truth_and_estimate():
    truth = np.float32([[10, 10, 10, 10, 100, 10, NAN]])
    estimate = np.float32([[10, 11.5, 12.5, 14, 104, NAN, 50]])
    expected = {"density": 500 / 6, "epe": 2.4, "bad1": 80, "bad2": 60, "bad3": 40, "d1": 20}
    assert metrics.score(estimate, truth) == pytest.approx(expected)


def test_nothing_to_score_gives_no_figure():
    nothing = np.full_like(step(), NAN)
    assert metrics.score(nothing, step()) == {"density": 0}
    assert metrics.score(step(), nothing) == {}


def test_a_shifted_edge_is_forgiven_but_a_smeared_one_flies():
    assert np.flatnonzero(metrics.edge_band(step())[50]).tolist() == [18, 19, 20, 21]
    shifted, smeared, outside = step(), step(), step()
    shifted[:, 19], smeared[:, 19], outside[:, 19] = 30, 20, 40
    scores = [metrics.score(estimate, step(), windows=[1]) for estimate in (shifted, smeared, outside)]
    assert [(each["see1"], each["see5"], each["see5_3px"], each["flying"]) for each in scores] == [
        (5, 0, 0, 0),
        (2.5, 2.5, 25, 25),
        (7.5, 2.5, 25, 0),
    ]


@pytest.mark.parametrize("k", range(1, 16))
def test_soft_edge_error_follows_its_definition(k):
    rng = np.random.default_rng(k)
    truth, estimate = rng.uniform(0, 200, (2, 12, 18)).astype(np.float32)
    truth[rng.random(truth.shape) < 0.2] = NAN
    band = np.isfinite(truth)
    before, after = (k - 1) // 2, k // 2
    expected = [
        np.nanmin(abs(truth[max(y - before, 0) : y + after + 1, max(x - before, 0) : x + after + 1] - estimate[y, x]))
        for y, x in np.argwhere(band)
    ]
    assert metrics.against_window(estimate, truth, band, k).error.tolist() == expected


def test_a_window_out_of_range_is_refused():
    with pytest.raises(SettingsError, match="1 to 15"):
        metrics.score(step(), step(), windows=[16])


def test_sparse_truth_takes_its_edges_from_instances():
    truth, estimate = step(300), step(300)
    truth[np.arange(300) % 3 > 0] = NAN
    estimate[:, 19] = 20
    assert "see5" not in metrics.score(estimate, truth)
    assert metrics.score(estimate, truth, instances=step(300).astype(int))["flying"] == 25


def test_mean_iou_pools_pixels_and_skips_unknown_labels():
    counts = metrics.confusion(np.array([0, 0, 1, 1, 7]), np.array([0, 1, 1, 1, 255]))
    assert metrics.mean_iou(counts) == pytest.approx(100 * (1 / 2 + 2 / 3) / 2)
    assert metrics.mean_iou(counts + metrics.confusion(np.array([0]), np.array([0]))) == pytest.approx(200 / 3)


@pytest.mark.parametrize(("largest", "expected"), [(5, 64), (63.9, 64), (64, 96), (190, 192), (NAN, 64)])
def test_the_range_holds_the_truth(largest, expected):
    assert metrics.disparity_range(np.float32([[largest, NAN]])) == expected


def test_sgbm_finds_the_wall_in_colour_and_in_grey():
    left, right = wall()
    for pair in (
        (left, right),
        (left[..., 0].copy(), right[..., 0].copy()),
        (left, cv2.cvtColor(right, cv2.COLOR_RGB2GRAY)),
    ):
        assert np.mean(abs(sgbm(*pair, 50, dense=True)[:, 30:] - DISPARITY) < 0.5) > 0.98


def test_holes_take_the_background():
    holes = np.float32([[NAN, 9, NAN, NAN, 4, NAN], [NAN] * 6])
    assert fill_holes(holes).tolist() == [[9, 9, 4, 4, 4, 4], [0] * 6]


@pytest.mark.parametrize(("folder", "index"), [("middlebury2014", 1), ("middlebury2014", 6), ("kitti2015", 0)])
def test_scores_and_baseline_agree_with_the_reference_script(data, folder, index):
    if not (data.parent / "score.py").exists():
        pytest.skip("no score.py lies beside the data")
    reference = runpy.run_path(str(data.parent / "score.py"))
    sample = open_dataset(data / folder)[index]
    pair = sample.load()
    np.testing.assert_array_equal(pair.truth, reference["read_truth"](sample.truth.path, 256 ** ("kitti" in folder)))
    search = metrics.disparity_range(pair.truth)
    assert search == reference["disparity_range"](pair.truth)
    for dense in (False, True):
        estimate = sgbm(pair.left, pair.right, search, dense)
        np.testing.assert_array_equal(estimate, reference["sgbm"](pair.left, pair.right, search, dense))
        scores = metrics.score(estimate, pair.truth)
        del scores["bad3"]
        assert scores == pytest.approx(reference["score"](estimate, pair.truth), rel=1e-6)
