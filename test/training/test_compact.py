import itertools
import math

import pytest
import torch
from stereo_depth_training.muon import Muon
from stereo_depth_training.networks import build_network
from stereo_depth_training.networks.compact.aggregation import CrossCheck
from stereo_depth_training.networks.compact.candidates import support, voted_surfaces
from stereo_depth_training.networks.compact.layers import unit_length
from stereo_depth_training.networks.compact.objective import choice_loss, estimate_loss, surfaces_nearby
from stereo_depth_training.networks.compact.refinement import Choice, upsample_surfaces
from stereo_depth_training.networks.compact.tolerance import Tolerance
from stereo_depth_training.networks.compact.volume import PARTS, correlate, unfold_cells
from torch.nn import functional

from stereo_depth_ros.errors import SettingsError

PIXELS, RELATIVE = Tolerance(False), Tolerance(True)


@pytest.mark.parametrize(("width", "bins"), [(8, 8), (16, 24), (24, 64)])
def test_the_volume_equals_a_plain_loop(width, bins):
    torch.manual_seed(width)
    left, right = torch.randn(2, 8, 4, width), torch.randn(2, 8, 4, 2 * width)
    cells = correlate(left, torch.cat([right[..., ::2], right[..., 1::2]], 3), bins, groups=2)
    for group, part in enumerate(cells.split(PARTS, 4)):
        a, b = (unit_length(view[:, 4 * group : 4 * group + 4], 1) for view in (left, right))
        expected = torch.zeros(2, bins, 4, width)
        for x in range(width):
            for step in range(min(bins, 2 * x + 1)):
                expected[:, step, :, x] = (a[..., x] * b[..., 2 * x - step]).sum(1)
        torch.testing.assert_close(unfold_cells(part).permute(0, 3, 1, 2), expected)


def test_a_claim_reaches_the_cells_that_share_either_of_its_pixels():
    torch.manual_seed(0)
    rivals, volume = CrossCheck(8), torch.ones(1, 8, 4, 1, 10)
    claimed = volume.clone()
    claimed[0, :, 3, 0, 7] = 20 * torch.randn(8)
    changed = (rivals(claimed) != rivals(volume)).any(1)[0, :, 0].nonzero().tolist()
    assert changed == [[d, x] for d in range(4) for x in range(10) if x == 7 or x - d == 4]


def test_upsampling_keeps_a_plane_a_plane_and_an_edge_an_edge():
    rows, columns = torch.meshgrid(torch.arange(16.0), torch.arange(16.0), indexing="ij")
    plane = (10 + 0.3 * rows - 0.2 * columns)[None, None]
    for truth, tolerance in ((plane, 1e-5), (plane + 20 * (columns >= 8), 0.11)):
        result = functional.pixel_shuffle(upsample_surfaces(functional.avg_pool2d(truth, 2)), 2)
        assert (result - truth)[..., 2:-2, 2:-2].abs().max() < tolerance


def cell(values):
    return torch.tensor(values).float().view(1, 3, 1, 1, 1).repeat(1, 1, 4, 1, 1)


@pytest.mark.parametrize(
    ("candidates", "right", "phantom", "chosen"),
    [
        ((10, 20, 30), (0.7, 0.1, 0.2), (0.1, 0.9, 0.1), 0),
        ((10, 20, 30), (0.2, 0.3, 0.5), (0.1, 0.1, 0.1), 2),
        ((10, 20, 30), (0.1, 0.8, 0.1), (0.1, 0.1, 0.1), 1),
        ((10, 20, 30), (0.1, 0.4, 0.2), (0.8, 0.6, 0.1), 2),
        ((10, 20, 30), (0.5, 0.1, 0.5), (0.1, 0.9, 0.1), 2),
        ((19.5, 20, 20.5), (0.9, 0.8, 0.9), (0.1, 0.2, 0.1), 1),
    ],
)
def test_the_refinement_takes_one_surface_and_shuns_phantoms(candidates, right, phantom, chosen):
    choice = Choice(cell(candidates), cell(right).logit(), cell(phantom).logit(), None)
    disparity, confidence = choice.single_modal(PIXELS, (7.5, 6.25, 5))
    assert disparity.flatten().tolist() == [candidates[chosen]] * 4
    assert confidence.flatten().tolist() == pytest.approx([right[chosen]] * 4)
    mean = sum(value * chance for value, chance in zip(candidates, right, strict=True)) / sum(right)
    assert choice.full_band()[0].flatten().tolist() == pytest.approx([mean] * 4, abs=1e-3)


@pytest.mark.parametrize(
    ("truth", "moves", "right", "phantom"),
    [
        (11.0, [-1, 0, 0], [-1, 1, 1], [1, -1, 1]),
        (300.0, [0, 0, 0], [4, 4, 4], [0, 0, 0]),
        (math.inf, [0, 0, 0], [4, 4, 4], [0, 0, 0]),
        (math.nan, [0, 0, 0], [0, 0, 0], [0, 0, 0]),
    ],
)
def test_a_candidate_is_taught_down_most_where_there_is_no_answer(truth, moves, right, phantom):
    choice = Choice(*(cell(values).requires_grad_() for values in ((10, 20, 30), (0, 0, 0), (0, 0, 0))), None)
    surfaces = torch.tensor([truth, 11, 30]).view(1, 3, 1, 1).expand(1, 3, 2, 2)
    choice_loss(choice, surfaces, 62, PIXELS).backward()
    gradients = [part.grad.sum(2).flatten() for part in choice[:3]]
    assert [(scale * part).tolist() for scale, part in zip((1.5, 4, 4), gradients, strict=True)] == [
        moves,
        right,
        phantom,
    ]


@pytest.mark.parametrize(("truth", "within"), [(4, 0.2), (10, 0.5), (30, 1.5), (100, 1.5)])
def test_right_means_within_5_per_cent_or_one_and_a_half_pixels_whichever_is_less(truth, within):
    errors = torch.tensor([0.98, 1.02]) * within
    assert RELATIVE.is_right(errors, torch.tensor(float(truth))).tolist() == [True, False]


@pytest.mark.parametrize(("tolerance", "targets"), [(RELATIVE, [0.4, 1, 0]), (PIXELS, [0, 0, 0])])
def test_between_surfaces_two_pixels_apart_is_a_phantom_and_behind_them_less_so(tolerance, targets):
    choice = Choice(*(cell(values).requires_grad_() for values in ((9, 12, 13), (0, 0, 0), (0, 0, 0))), None)
    choice_loss(choice, torch.tensor([11.0, 11, 13]).view(1, 3, 1, 1).expand(1, 3, 2, 2), 62, tolerance).backward()
    assert (0.5 - 2 * choice.phantom.grad.sum(2).flatten()).tolist() == pytest.approx(targets)


def test_the_estimate_is_sharpened_only_where_it_is_nearly_right():
    estimate = torch.tensor([10.5, 9.9, 20, 10]).view(1, 1, 1, 4).requires_grad_()
    truth = torch.tensor([10, 10, 10, math.nan]).repeat_interleave(4).expand(1, 1, 4, 16)
    estimate_loss(estimate, truth, 62, RELATIVE).backward()
    assert estimate.grad.sign().flatten().tolist() == [1, -1, 0, 0]


def test_the_surfaces_nearby_leave_out_what_has_no_answer():
    truth = torch.tensor([5, -1, 20, math.inf, 30, 70, 8.0]).view(1, 1, 1, -1)
    _, far, near = surfaces_nearby(truth, 62)[0, :, 0].tolist()
    assert (far, near) == ([5, 5, 5, 20, 8, 8, 8], [20, 20, 30, 30, 30, 30, 30])


@pytest.mark.parametrize(("stride", "taught"), [(1, True), (2, False), (6, False)])
def test_sparse_truth_teaches_nothing_about_phantoms(stride, taught):
    truth = torch.full((1, 1, 12, 12), math.nan)
    truth[..., ::stride, :] = 11
    choice = Choice(*(torch.full((1, 3, 4, 6, 6), value, requires_grad=True) for value in (10.0, 0.0, 0.0)), None)
    choice_loss(choice, surfaces_nearby(truth, 62), 62, PIXELS).backward()
    assert choice.phantom.grad.sum().item() == pytest.approx(0.75 * taught)
    assert choice.right.grad.sum().item() == pytest.approx(-0.75)


def test_sure_neighbours_outvote_unsure_ones():
    bins, probability = torch.arange(0.0, 32, 2), torch.zeros(1, 16, 5, 5)
    probability[:, 5:11] = 1 / 6
    for column, shares in ((0, {1: 0.75, 2: 0.25}), (4, {15: 1.0})):
        probability[..., column] = 0
        for place, share in shares.items():
            probability[:, place, :, column] = share
    far, near = voted_surfaces(probability, bins, torch.full((1, 1, 5, 5), 15.0))
    assert (far[0, 0, 2, 2].item(), near[0, 0, 2, 2].item()) == pytest.approx((2.5, 30), abs=1e-3)


def test_a_side_without_votes_takes_the_surface_beside_it():
    bins, probability = torch.arange(0.0, 32, 2), torch.zeros(1, 16, 5, 5)
    probability[:, 6, :, 1:] = probability[:, 12, :, 0] = 1
    own = torch.full((1, 1, 5, 5), 12.0)
    far, near = voted_surfaces(probability, bins, own, (own - 1, own + 1))
    assert (far[0, 0, 2, 2].item(), near[0, 0, 2, 2].item()) == pytest.approx((11, 24), abs=1e-3)


def test_the_support_equals_a_plain_loop():
    torch.manual_seed(0)
    probability, candidates = torch.rand(2, 8, 3, 4), 14 * torch.rand(2, 2, 3, 4)
    candidates[:, :, 0, 0] = 14
    result = support(probability, candidates).view(2, 2, 3, 3, 3, 4)
    for image, which, down, across, y, x in itertools.product(*map(range, result.shape)):
        lower = min(int(candidates[image, which, y, x] / 2), 6)
        row, column = min(max(y + down - 1, 0), 2), min(max(x + across - 1, 0), 3)
        assert result[image, which, down, across, y, x] == probability[image, lower : lower + 2, row, column].sum()


@pytest.mark.parametrize("shape", [(8, 4, 3, 3), (24, 6, 1, 1)])
def test_muon_moves_every_direction_of_a_kernel_alike(shape):
    torch.manual_seed(0)
    weight = torch.zeros(shape, requires_grad=True)
    weight.grad = torch.randn(shape) * torch.logspace(0, -1.5, shape[0]).view(-1, 1, 1, 1)
    Muon([weight], lr=0.01).step()
    strengths = torch.linalg.svdvals(weight.detach().flatten(1))
    assert strengths.max() < 2 * strengths.min()
    assert weight.detach().square().mean().sqrt() == pytest.approx(0.002, rel=0.3)
    assert (weight * weight.grad).sum() < 0


def test_muon_steps_weights_together_as_it_would_each_alone():
    torch.manual_seed(0)
    shapes = [(8, 4, 3, 3), (8,), (40, 6, 1, 1), (), (12, 20, 1, 3, 3), (70, 80)]
    together = [torch.randn(shape, requires_grad=True) for shape in shapes]
    together[0].data = together[0].data.contiguous(memory_format=torch.channels_last)
    alone = [weight.detach().contiguous().clone().requires_grad_() for weight in together]
    optimizers = [Muon(weights, lr=0.01, weight_decay=0.1) for weights in (together, *([weight] for weight in alone))]
    for _ in range(3):
        for one, other in zip(together, alone, strict=True):
            one.grad = other.grad = torch.randn(one.shape)
        for optimizer in optimizers:
            optimizer.step()
    torch.testing.assert_close(together, alone, atol=1e-4, rtol=0)


def test_a_network_with_one_block_starts_from_the_weights_of_one_with_two():
    two, one = (build_network("compact", width=0.25, revision=2, blocks=blocks) for blocks in (2, 1))
    one.load_state_dict(one.upgraded(two.state_dict()))
    kept = {name: weight for name, weight in two.state_dict().items() if not name.startswith("hourglass.up8.1.")}
    torch.testing.assert_close(one.state_dict(), kept, rtol=0, atol=0)
    assert len(kept) == len(two.state_dict()) - 4


@pytest.mark.parametrize("options", [{"width": 0}, {"width": -1}, {"revision": 3}])
@pytest.mark.parametrize("name", ["compact", "lean"])
def test_an_impossible_width_or_revision_is_refused(name, options):
    with pytest.raises(SettingsError, match=next(iter(options))):
        build_network(name, **options)
