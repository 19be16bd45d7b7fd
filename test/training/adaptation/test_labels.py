import cv2
import numpy as np
import pytest
from stereo_depth_training.adaptation.labels import NO_ANSWER, Estimate, is_label, make_labels, with_truth

from test import traps
from test.training.pairs import FAR, NEAR, box_pair
from test.wall import wall


def labels_of(left, right, *disparities, confident=True):
    """From three estimates and two witnesses. One disparity stands for all five."""
    maps = [np.broadcast_to(np.float32(each), left.shape[:2]) for each in (disparities * 5)[:5]]
    estimates = [Estimate(each, np.full(each.shape, confident)) for each in maps[:3]]
    return make_labels(left, right, estimates, maps[3:], 64)


@pytest.mark.parametrize("confident", [True, False])
def test_a_textured_wall_gets_the_mean_of_the_estimates_that_agree(confident):
    labels = labels_of(*wall(), 24.8, 25.2, 40, 25.9, 9, confident=confident)
    assert np.isclose(labels[:, 30:], 25).mean() > 0.9
    assert not is_label(labels[:, :25]).any()


@pytest.mark.parametrize(("disparity", "labelled"), [(25, True), (5, False)])
def test_agreement_is_relative_to_the_disparity(disparity, labelled):
    estimates = disparity + np.array([0, 0.8, -0.8, 20, 30])
    assert is_label(labels_of(*wall(disparity=disparity), *estimates)).any() == labelled


def test_disagreement_teaches_doubt():
    labels = labels_of(*wall(), 25, 10, 40, 50, 3, confident=False)
    assert not is_label(labels).any()
    assert (labels == NO_ANSWER).mean() == pytest.approx(0.05, abs=0.01)


@pytest.mark.parametrize(
    ("trap", "mistake"),
    [
        (traps.fence(), 8),
        (traps.fence(24, 12, 130, contrast=0.3), 5),
        (traps.ribs(), 16),
        (traps.tiles(), 8),
        (traps.rail(), 8),
        (traps.rail(24, 130), 8),
        (traps.rail(6, 110, contrast=0.3), 8),
        (traps.poles(), 6),
        (traps.poles(4, 130), 6),
        (traps.poles(12, 200, 100, 10), 10),
    ],
)
def test_a_mistake_that_all_estimates_are_sure_of_is_no_label(trap, mistake):
    left, right, _, pixels = trap
    assert is_label(labels_of(left, right, mistake))[pixels].mean() < 0.02


def test_the_sky_does_not_get_the_skylines_disparity():
    left, right, _, sky = traps.sky()
    labels = labels_of(left, right, 20, confident=False)
    assert is_label(labels)[sky].mean() < 0.02
    assert is_label(labels)[~sky].mean() > 0.75


def test_a_blurred_edge_is_no_label():
    left, right, truth, _ = box_pair()
    labels = labels_of(left, right, cv2.GaussianBlur(truth, (0, 0), 1.5))
    values = labels[is_label(labels)]
    assert np.minimum(abs(values - NEAR), abs(values - FAR)).max() < 0.7
    assert (abs(values - NEAR) < 0.1).sum() > 300


def test_truth_replaces_labels_and_clears_those_that_it_contradicts():
    labels, truth = np.full((2, 20, 40), [[[20]], [[np.nan]]], np.float32)
    labels[0, 20], truth[0, 20], truth[10, 8], truth[10, 30] = NO_ANSWER, 7, 20.5, 30
    merged = with_truth(labels, truth)
    assert (merged[0, 20], merged[10, 8], merged[10, 9], merged[10, 30]) == (7, 20.5, 20, 30)
    assert np.isnan(merged).sum() == 9 * 9 - 1
