import itertools

import pytest
import torch
from stereo_depth_training.batch import Batch
from stereo_depth_training.losses import Loss
from stereo_depth_training.networks import NETWORKS, build_network
from stereo_depth_training.trainer.precision import prepare_convolutions
from torch import nn

from test.training.pairs import box_batch

SHAPES = [*itertools.product((1, 2, 3, 4), (3, 4), (4,)), (4, 1, 4), (4, 2, 4), (4, 4, 1), (4, 4, 2), (3, 3, 3)]


@pytest.mark.parametrize(
    ("kind", "geometry"),
    [
        (nn.Conv3d, (3, 1, 1)),
        (nn.Conv3d, (3, 2, 1)),
        (nn.Conv3d, ((3, 1, 1), 1, (1, 0, 0))),
        (nn.Conv3d, (1,)),
        (nn.ConvTranspose3d, (3, 2, 1, 1)),
        (nn.ConvTranspose3d, (4, 2, 1)),
    ],
)
def test_mixed_precision_gives_the_right_gradient_on_thin_volumes(kind, geometry):
    torch.manual_seed(0)
    for shape in SHAPES:
        layer, volume = kind(32, 32, *geometry), torch.randn(2, 32, *shape)
        (expected,) = torch.autograd.grad(layer(volume).square().sum(), layer.weight)
        prepare_convolutions(layer)
        with torch.autocast("cpu"):
            result = layer(volume)
        (actual,) = torch.autograd.grad(result.float().square().sum(), layer.weight)
        assert (actual - expected).norm() < 0.03 * expected.norm(), shape


@pytest.mark.parametrize("channels", [2, 4, 6, 16])
def test_a_narrow_shortcut_gives_the_right_gradient(channels):
    torch.manual_seed(0)
    layer, image = nn.Conv2d(channels, 8, 1, 2), torch.randn(2, channels, 15, 32)
    (expected,) = torch.autograd.grad(layer(image).square().sum(), layer.weight)
    prepare_convolutions(layer)
    result = layer(image.contiguous(memory_format=torch.channels_last))
    torch.testing.assert_close(
        torch.autograd.grad(result.square().sum(), layer.weight)[0], expected, rtol=1e-4, atol=1e-2
    )


@pytest.mark.parametrize("name", NETWORKS)
def test_the_fast_layout_gives_the_right_gradient_for_a_batch_of_one(name):
    torch.manual_seed(0)
    network, one = build_network(name, width=0.06), box_batch(128 if name == "pdsnet" else 64)

    def gradient(batch):
        parts = torch.autograd.grad(sum(network(batch, Loss()).values()), list(network.parameters()))
        return torch.cat([part.flatten() for part in parts])

    expected = gradient(Batch(*(torch.cat([tensor, tensor]) for tensor in one[:4]), one.disparity_range))
    prepare_convolutions(network)
    assert (gradient(one) - expected).norm() < 0.03 * expected.norm()
