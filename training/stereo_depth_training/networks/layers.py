"""The layers that the published networks are made of."""

import math

import torch
from torch import Tensor, nn
from torch.nn import functional

from stereo_depth_ros.errors import SettingsError


def scaled(channels: int, width: float, least: int = 4, multiple: int = 1) -> int:
    """A number of channels, in a network of this width."""
    if not (math.isfinite(width) and width > 0):
        raise SettingsError(f"the network's width is {width}; it must be above 0")
    return max(least, round(channels * width / multiple) * multiple)


def conv2d(
    inputs: int, outputs: int, kernel: int = 3, stride: int = 1, dilation: int = 1, relu: bool = True
) -> nn.Sequential:
    return _conv_bn(
        nn.Conv2d(inputs, outputs, kernel, stride, dilation * (kernel // 2), dilation, bias=False),
        nn.BatchNorm2d(outputs),
        relu,
    )


def conv3d(inputs: int, outputs: int, stride: int = 1, relu: bool = True) -> nn.Sequential:
    return _conv_bn(nn.Conv3d(inputs, outputs, 3, stride, 1, bias=False), nn.BatchNorm3d(outputs), relu)


def deconv3d(inputs: int, outputs: int, relu: bool = True) -> nn.Sequential:
    """Doubles disparities, height and width."""
    return _conv_bn(nn.ConvTranspose3d(inputs, outputs, 3, 2, 1, 1, bias=False), nn.BatchNorm3d(outputs), relu)


def classifier3d(channels: int) -> nn.Sequential:
    """From a volume to one logit a voxel."""
    return nn.Sequential(conv3d(channels, channels), nn.Conv3d(channels, 1, 3, padding=1, bias=False))


def _conv_bn(convolution: nn.Module, norm: nn.Module, relu: bool) -> nn.Sequential:
    return nn.Sequential(convolution, norm, *([nn.ReLU(inplace=True)] if relu else []))


def resize(features: Tensor, like: Tensor) -> Tensor:
    return functional.interpolate(features, size=like.shape[2:], mode="bilinear")


class Residual(nn.Module):
    """The input, through `shortcut` if there is one, plus what the layers make of it."""

    def __init__(self, *layers: nn.Module, shortcut: nn.Module | None = None) -> None:
        super().__init__()
        self.body = nn.Sequential(*layers)
        self.shortcut = shortcut or nn.Identity()

    def forward(self, features: Tensor) -> Tensor:
        result: Tensor = self.body(features) + self.shortcut(features)
        return result


class PyramidPooling(nn.Module):
    """Context: means over windows of 8 to 64 cells, each through a 1×1 convolution, at the input's size again."""

    WINDOWS = (8, 16, 32, 64)

    def __init__(self, inputs: int, branch: int) -> None:
        super().__init__()
        self.branches = nn.ModuleList(conv2d(inputs, branch, 1) for _ in self.WINDOWS)
        self.outputs = branch * len(self.WINDOWS)

    def forward(self, features: Tensor) -> Tensor:
        # A window that overhangs the image is averaged over its part inside, so that any size works.
        sums, area, done = features, torch.ones_like(features[:, :1]), 1
        contexts = []
        for window, branch in zip(self.WINDOWS, self.branches, strict=True):
            step, done = window // done, window
            sums, area = (functional.avg_pool2d(functional.pad(x, (0, step - 1) * 2), step) for x in (sums, area))
            contexts.append(resize(branch(sums / area), features))
        return torch.cat(contexts, 1)
