import json
from itertools import combinations

import cv2
import numpy as np
import pytest

from stereo_depth_ros.evaluation.cloud_metrics import depth_of
from stereo_depth_ros.evaluation.comparison import Comparison, Estimate
from stereo_depth_ros.evaluation.consistency import ConsistencyCheck
from stereo_depth_ros.evaluation.datasets import StereoSample
from stereo_depth_ros.evaluation.methods import sgbm_estimate
from stereo_depth_ros.evaluation.odometry import camera_motion
from stereo_depth_ros.evaluation.report.fused_map import MapPreview
from stereo_depth_ros.evaluation.verdict import compare_models, judge
from stereo_depth_ros.inference.trivial import write_trivial_model
from test import wall
from test.evaluation.rendered import sequence


@pytest.fixture(scope="module")
def walk():
    return list(sequence(1, 3, speed=2))


def methods(left, right, truth, rng):
    """From the best to the worst. The last two make the same error in every frame."""
    everywhere = np.ones(truth.shape, bool)
    blobs = cv2.resize(rng.normal(size=(20, 32)).astype(np.float32), truth.shape[::-1]) > 0.6
    return {
        "ours": Estimate(truth, everywhere),
        "sgbm": sgbm_estimate(left, right, 32),
        "blobs": Estimate(np.where(blobs, 1.4 * truth, truth), everywhere),
        "too near": Estimate(1.3 * truth, everywhere),
        "flat": Estimate(np.full_like(truth, 30), everywhere),
    }


@pytest.mark.parametrize(("seed", "speed"), [(1, 0), (2, 1), (3, 3)])
def test_the_score_orders_methods_as_the_truth_does_for_a_still_and_a_moving_camera(seed, speed):
    check, rng = ConsistencyCheck(), np.random.default_rng(seed)
    for left, right, truth, rig, _ in sequence(seed, 2, speed=speed, blank=0.2):
        pair = Comparison("", left, right, methods(left, right, truth, rng), rig, truth)
        scores = {method: each.scores for method, each in check.add(pair).items()}
    assert scores["ours"]["contradicted"] < 2
    assert scores["ours"]["flicker"] == 0 < scores["sgbm"]["flicker"]
    wrong = {method: pair.cloud_scores(method, 5)["wrong"] for method in scores}
    for better, worse in set(combinations(scores, 2)) - {("too near", "flat"), ("blobs", "too near")}:
        assert wrong[better] < wrong[worse]
        assert scores[better]["score"] > scores[worse]["score"], (better, worse)


def test_the_cameras_motion_is_found_to_a_few_millimetres_and_never_between_two_scenes(walk):
    (before, _, truth, rig, start), (after, *_, end) = walk[:2]
    depth = depth_of(truth, rig)
    np.testing.assert_allclose(camera_motion(before, after, depth, rig), np.linalg.inv(end) @ start, atol=0.005)
    assert camera_motion(before, before[::-1, ::-1].copy(), depth, rig) is None
    assert camera_motion(0 * before, after, depth, rig) is None
    assert camera_motion(before, after, depth * np.nan, rig) is None


def test_a_projectors_dots_do_not_hide_the_motion(walk):
    (before, _, truth, rig, start), (after, *_, end) = walk[:2]
    spots = np.float32(np.random.default_rng(0).random(before.shape) < 0.012)
    before, after = (
        cv2.add(image // 2, np.uint8(np.minimum(cv2.GaussianBlur(spots, (0, 0), 0.8) * 500, 255)))
        for image in (before, after)
    )
    motion = camera_motion(before, after, depth_of(truth, rig), rig)
    np.testing.assert_allclose(motion, np.linalg.inv(end) @ start, atol=0.015)


@pytest.mark.parametrize("posed", [True, False])
def test_the_reports_map_fuses_the_frames_with_or_without_poses(walk, posed):
    """The world is shifted, which must not matter. The far wall is 4.5 m from the first camera."""
    check, preview, world = ConsistencyCheck(), MapPreview(max_depth=9), np.eye(4)
    world[:3, 3] = 5e6
    for left, right, truth, rig, pose in walk:
        estimates = dict.fromkeys(("ours", "sgbm"), Estimate(truth, np.isfinite(truth)))
        pair = Comparison("", left, right, estimates, rig, pose=world @ pose if posed else None)
        check.add(pair)
        preview.add(pair, check.motion)
    points = preview.fuse()["ours"]
    assert (preview.frames, preview.has_poses) == (3, posed)
    assert np.percentile(points[points[:, 2] > 4.2, 2], (30, 99)) == pytest.approx([4.5, 4.5], abs=0.015)


@pytest.mark.parametrize(
    ("old", "new", "truth", "finding"),
    [
        (20, 25, False, "is better than the old one: in consistency"),
        (25, 20, False, "is worse than the old one: in consistency"),
        (25, 25, False, "is no better than the old one"),
        (20, 25, True, "is better than the old one: against the true disparity"),
    ],
)
def test_two_models_are_compared_on_unrelated_pairs(tmp_path, old, new, truth, finding):
    models = [write_trivial_model(tmp_path / f"{index}.onnx", each) for index, each in enumerate((old, new))]
    known = np.full((wall.HEIGHT, wall.WIDTH), 25, np.float32) if truth else None
    pairs = ((str(seed), StereoSample(*wall.wall(seed=seed), known)) for seed in range(3))
    verdict = compare_models(*models, pairs, tmp_path, source="<bag>", threads=1)
    assert finding in verdict.text
    assert verdict.text in (tmp_path / "report.html").read_text()
    assert json.loads((tmp_path / "metrics.json").read_text())["better"] is verdict.better is (new > old)


@pytest.mark.parametrize(
    ("covered", "wrong", "better"),
    [((82, 83, 82), 1, True), ((82, 83, 82), 2, False), ((95, 70, 82), 1, False), ((90, 90), 0, False)],
)
def test_a_gain_counts_only_if_it_is_steady_and_not_bought_with_wrong_points(covered, wrong, better):
    empty = {"published": {}, "consistency": {}}
    rows = [
        {
            "ours": {"cloud": {"covered": each, "wrong": wrong}, **empty},
            "second": {"cloud": {"covered": 80, "wrong": 1}, **empty},
        }
        for each in covered
    ]
    assert judge(rows)[0] is better
