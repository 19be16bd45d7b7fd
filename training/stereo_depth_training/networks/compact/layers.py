"""Convolution blocks without normalisation, so that no statistic depends on the crop or the range of training."""

import torch
from torch import Tensor, nn
from torch.nn import functional

Triple = int | tuple[int, int, int]


def conv2d(inputs: int, outputs: int, kernel: int = 3, stride: int = 1, dilation: int = 1) -> nn.Conv2d:
    layer = nn.Conv2d(inputs, outputs, kernel, stride, dilation * ((kernel - 1) // 2), dilation)
    _initialise(layer)
    return layer


def conv3d(inputs: int, outputs: int, kernel: Triple = 3, stride: Triple = 1, dilation: Triple = 1) -> nn.Conv3d:
    sizes, gaps = ((value,) * 3 if isinstance(value, int) else value for value in (kernel, dilation))
    depth, height, width = (gap * ((size - 1) // 2) for size, gap in zip(sizes, gaps, strict=True))
    layer = nn.Conv3d(inputs, outputs, kernel, stride, (depth, height, width), dilation)
    _initialise(layer)
    return layer


def damped(layer: nn.Conv2d | nn.Conv3d) -> nn.Conv2d | nn.Conv3d:
    """The last layer of a branch starts small, so that the branch starts close to doing nothing."""
    with torch.no_grad():
        layer.weight.mul_(0.2)
    return layer


def zeroed(layer: nn.Conv2d | nn.Conv3d) -> nn.Conv2d | nn.Conv3d:
    """Ends a branch that starts by doing nothing at all, so that weights from before it existed stay good."""
    nn.init.zeros_(layer.weight)
    return layer


def _initialise(layer: nn.Conv2d | nn.Conv3d) -> None:
    nn.init.kaiming_normal_(layer.weight, a=0.5)
    assert layer.bias is not None
    nn.init.zeros_(layer.bias)


class Residual(nn.Module):
    def __init__(self, first: nn.Conv2d | nn.Conv3d, second: nn.Conv2d | nn.Conv3d) -> None:
        super().__init__()
        self.first, self.second = first, damped(second)

    def forward(self, x: Tensor) -> Tensor:
        return functional.relu(self.second(self.first(x).relu_()) + x, inplace=True)


def residual2d(channels: int, dilation: int = 1) -> Residual:
    return Residual(conv2d(channels, channels, dilation=dilation), conv2d(channels, channels))


def doubled(x: Tensor) -> Tensor:
    return functional.interpolate(x, scale_factor=2.0)


def halved(x: Tensor) -> Tensor:
    return functional.interpolate(x, scale_factor=0.5, mode="bilinear")


def slope(x: Tensor) -> Tensor:
    """Each pixel's right neighbour less its left one."""
    x = functional.pad(x, (1, 1, 0, 0), mode="replicate")
    return x[..., 2:] - x[..., :-2]


def unit_length(x: Tensor, dim: int) -> Tensor:
    """The epsilon is large enough for FP16, and lets a blank patch have a short vector, which matches nothing well."""
    return x * torch.rsqrt((x * x).sum(dim, keepdim=True) + 0.01)
