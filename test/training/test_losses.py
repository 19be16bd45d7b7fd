import math
from typing import get_args

import numpy as np
import pytest
import torch
from stereo_depth_training.batch import NO_LABEL
from stereo_depth_training.losses import Kind, Loss, boundary_loss, segmentation_loss

from stereo_depth_ros.errors import SettingsError
from stereo_depth_ros.evaluation.metrics import edge_band

BINS = np.arange(0, 24, 2.0)


def normalised(weights):
    return weights / weights.sum()


def gaussian(centre):
    return normalised(np.exp(-((BINS - centre) ** 2) / (2 * 3.0)))


def plain_loss(kind, p, truth, y, x):
    own = truth[y, x]
    if kind == "smooth-l1":
        error = abs(p @ BINS - own)
        return error**2 / 2 if error < 1 else error - 0.5
    target = gaussian(own)
    if kind == "laplace":
        target = normalised(np.exp(-abs(BINS - own) / 1.5))
    if kind == "cell":
        target = np.maximum(0, 1 - abs(BINS - own) / 2)
    if kind == "mixture" and edge_band(truth)[y, x]:
        window = truth[max(0, y - 2) : y + 3, max(0, x - 2) : x + 3].ravel()
        target = 0.6 * target + 0.4 * gaussian(window[np.nanargmax(abs(window - own))])
    return -target @ np.log(p)


@pytest.mark.parametrize("kind", get_args(Kind))
@pytest.mark.parametrize("cell", [1, 4])
def test_each_loss_equals_its_formula(kind, cell):
    rng = np.random.default_rng(cell)
    truth = rng.uniform(4, 5, (12, 16)).astype(np.float32)
    truth[5:, 9:] += 12
    truth[rng.random(truth.shape) < 0.1] = np.nan
    logits = torch.from_numpy(rng.normal(0, 2, (1, len(BINS), 12 // cell, 16 // cell)))
    p = logits.softmax(1)[0].numpy()
    scored = [
        (y, x)
        for y, x in np.argwhere(np.isfinite(truth))
        if kind == "cell" or (y % cell, x % cell) == (cell // 2, cell // 2)
    ]
    expected = np.mean([plain_loss(kind, p[:, y // cell, x // cell], truth, y, x) for y, x in scored])

    loss = Loss(kind, variance=3.0, scale=1.5, own_share=0.6)
    actual = loss.volume(logits, torch.from_numpy(BINS), torch.from_numpy(truth)[None, None])
    assert actual.item() == pytest.approx(expected, rel=1e-5)


@pytest.mark.parametrize("kind", get_args(Kind))
@pytest.mark.parametrize("unusable", [math.nan, math.inf, -math.inf, 22.5, -1.0])
def test_truth_that_is_unknown_or_out_of_range_costs_nothing(kind, unusable):
    logits = torch.randn(1, len(BINS), 4, 4, requires_grad=True)
    value = Loss(kind).volume(logits, torch.from_numpy(BINS), torch.full((1, 1, 4, 4), unusable))
    value.backward()
    assert value.item() == 0
    assert not logits.grad.any()


@pytest.mark.parametrize(
    "wrong", [{"kind": "l2"}, {"variance": 0}, {"scale": math.nan}, {"own_share": 1.1}, {"class_balance": math.nan}]
)
def test_a_loss_that_cannot_work_is_refused(wrong):
    with pytest.raises(SettingsError, match=next(iter(wrong))):
        Loss(**wrong)


def test_the_boundary_loss_equals_its_formula_and_widens_the_jump():
    labels = torch.tensor([[[[0, 7, 7], [0, 3, NO_LABEL]]]])
    disparity = torch.tensor([[[[1.0, 3.0, 9.0], [1.0, 1.5, 0.0]]]], requires_grad=True)
    value = boundary_loss(disparity, labels)
    value.backward()
    assert value.item() == pytest.approx((math.exp(-2) + math.exp(-0.5) + math.exp(-1.5)) / 5)
    assert disparity.grad[0, 0, 0].sign().tolist() == [1, -1, 0]


def test_the_segmentation_loss_counts_only_labelled_pixels():
    classes = torch.tensor([[[[0.0, 5.0]], [[math.log(3), 0.0]]]])
    assert segmentation_loss(classes, torch.tensor([[[[1, NO_LABEL]]]])).item() == pytest.approx(-math.log(0.75))
    assert segmentation_loss(classes, torch.full((1, 1, 1, 2), NO_LABEL)).item() == 0


@pytest.mark.parametrize(("balance", "rare_share"), [(0, 1 / 5), (0.5, 1 / 3), (1, 1 / 2)])
def test_class_balance_raises_the_share_of_a_rare_class(balance, rare_share):
    """Four pixels of one class are right, and the one pixel of the other costs log 2."""
    classes, labels = torch.zeros(1, 2, 1, 6), torch.tensor([[[[0, 0, 0, 0, 1, NO_LABEL]]]])
    classes[0, 0, 0, :4] = 50
    assert segmentation_loss(classes, labels, balance).item() == pytest.approx(rare_share * math.log(2))
