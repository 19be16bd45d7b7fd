"""PSMNet: Chang and Chen, "Pyramid Stereo Matching Network", CVPR 2018."""

import torch
from torch import Tensor, nn

from stereo_depth_training.networks.layers import (
    PyramidPooling,
    Residual,
    classifier3d,
    conv2d,
    conv3d,
    deconv3d,
    scaled,
)
from stereo_depth_training.networks.volume import Logits, VolumeNetwork, concatenation_volume, upsample_volume


class PsmNetBasic(VolumeNetwork):
    """Twelve 3D convolutions at a quarter of the size."""

    size_multiple = range_multiple = 16

    def __init__(self, width: float = 1.0) -> None:
        super().__init__()
        channels = scaled(32, width)
        self.matching = _CostVolume(width)
        self.aggregation = nn.Sequential(*(_residual3d(channels) for _ in range(3)), classifier3d(channels))

    def logits(self, views: Tensor, disparities: Tensor) -> Logits:
        return Logits([upsample_volume(self.aggregation(self.matching(views, disparities)), 4)[:, 0]])


class PsmNetHourglass(VolumeNetwork):
    """Three stacked hourglasses, each of which adds to the logits and has a loss."""

    size_multiple = range_multiple = 16
    stage_weights = (0.5, 0.7, 1.0)

    def __init__(self, width: float = 1.0) -> None:
        super().__init__()
        channels = scaled(32, width)
        self.matching = _CostVolume(width)
        self.hourglasses = nn.ModuleList(_Hourglass(channels) for _ in self.stage_weights)
        self.classifiers = nn.ModuleList(classifier3d(channels) for _ in self.stage_weights)

    def logits(self, views: Tensor, disparities: Tensor) -> Logits:
        volume = entry = self.matching(views, disparities)
        first_encoded = decoded = None
        stages: list[Tensor] = []
        for hourglass, classifier in zip(self.hourglasses, self.classifiers, strict=True):
            residual, first_encoded, decoded = hourglass(volume, first_encoded, decoded)
            volume = entry + residual
            stages.append(classifier(volume) + stages[-1] if stages else classifier(volume))
        return Logits([upsample_volume(stage, 4)[:, 0] for stage in (stages if self.training else stages[-1:])])


class _CostVolume(nn.Module):
    """Residual features with pyramid pooling, their volume at a quarter of the size, and its first convolutions."""

    def __init__(self, width: float) -> None:
        super().__init__()
        narrow, middle, wide = (scaled(channels, width) for channels in (32, 64, 128))
        self.shallow = nn.Sequential(
            conv2d(3, narrow, stride=2),
            conv2d(narrow, narrow),
            conv2d(narrow, narrow),
            _make_layer(narrow, narrow, 3),
            _make_layer(narrow, middle, 16, stride=2),
        )
        self.deep = nn.Sequential(_make_layer(middle, wide, 3), _make_layer(wide, wide, 3, dilation=2))
        self.context = PyramidPooling(wide, narrow)
        self.fusion = nn.Sequential(
            conv2d(middle + wide + self.context.outputs, wide), nn.Conv2d(wide, narrow, 1, bias=False)
        )
        self.entry = nn.Sequential(conv3d(2 * narrow, narrow), conv3d(narrow, narrow), _residual3d(narrow))

    def forward(self, views: Tensor, disparities: Tensor) -> Tensor:
        shallow = self.shallow(views)
        deep = self.deep(shallow)
        features = self.fusion(torch.cat([shallow, deep, self.context(deep)], 1))
        volume: Tensor = self.entry(concatenation_volume(features, disparities, 4))
        return volume


class _Hourglass(nn.Module):
    """At half the volume's size, skip connections come from the previous decoder and from the first encoder."""

    def __init__(self, channels: int) -> None:
        super().__init__()
        wide = 2 * channels
        self.down = nn.Sequential(conv3d(channels, wide, stride=2), conv3d(wide, wide, relu=False))
        self.waist = nn.Sequential(conv3d(wide, wide, stride=2), conv3d(wide, wide), deconv3d(wide, wide, relu=False))
        self.up = deconv3d(wide, channels, relu=False)

    def forward(
        self, volume: Tensor, first_encoded: Tensor | None, decoded: Tensor | None
    ) -> tuple[Tensor, Tensor, Tensor]:
        encoded = torch.relu(self.down(volume) if decoded is None else self.down(volume) + decoded)
        first_encoded = encoded if first_encoded is None else first_encoded
        decoded = torch.relu(self.waist(encoded) + first_encoded)
        return self.up(decoded), first_encoded, decoded


def _make_layer(inputs: int, outputs: int, blocks: int, stride: int = 1, dilation: int = 1) -> nn.Sequential:
    def block(inputs: int, stride: int) -> Residual:
        return Residual(
            conv2d(inputs, outputs, stride=stride, dilation=dilation),
            conv2d(outputs, outputs, dilation=dilation, relu=False),
            shortcut=None if (inputs, stride) == (outputs, 1) else conv2d(inputs, outputs, 1, stride, relu=False),
        )

    return nn.Sequential(block(inputs, stride), *(block(outputs, 1) for _ in range(blocks - 1)))


def _residual3d(channels: int) -> Residual:
    return Residual(conv3d(channels, channels), conv3d(channels, channels, relu=False))
