"""PDSNet: Tulyakov, Ivanov and Fleuret, "Practical Deep Stereo", NeurIPS 2018."""

from itertools import pairwise

from torch import Tensor, nn

from stereo_depth_training.networks.layers import Residual, scaled
from stereo_depth_training.networks.volume import Logits, VolumeNetwork, concatenation_volume, left_view


class PdsNet(VolumeNetwork):
    """2D layers squeeze each disparity's pair of descriptors into a short signature before the 3D hourglass."""

    size_multiple = range_multiple = 64
    bin_step = 2

    def __init__(self, width: float = 1.0) -> None:
        super().__init__()
        wide, half = scaled(64, width), scaled(4, width)
        levels = [scaled(channels, width) for channels in (8, 16, 32, 64, 128)]
        signature = levels[0]
        self.embedding = nn.Sequential(
            nn.InstanceNorm2d(3),
            _conv_block(nn.Conv2d(3, wide, 5, 2, 2)),
            _conv_block(nn.Conv2d(wide, wide, 5, 2, 2)),
            *_residual_blocks(wide),
        )
        self.guide = _conv_block(nn.Conv2d(wide, signature, 3, 1, 1))
        self.matching = nn.Sequential(
            nn.Conv2d(2 * wide, wide, 3, 1, 1), *_residual_blocks(wide), nn.Conv2d(wide, signature, 3, 1, 1)
        )
        self.entry = _conv3d_block(signature)
        self.down = nn.ModuleList(_conv_block(nn.Conv3d(fine, coarse, 3, 2, 1)) for fine, coarse in pairwise(levels))
        self.after_down = nn.ModuleList(_conv3d_block(level) for level in levels[1:])
        self.up = nn.ModuleList(_deconv3d_block(coarse, fine) for coarse, fine in pairwise(reversed(levels)))
        self.after_up = nn.ModuleList(_conv3d_block(level) for level in reversed(levels[:-1]))
        self.classifier = nn.Sequential(
            _deconv3d_block(signature, half), nn.ConvTranspose3d(half, 1, (3, 4, 4), (1, 2, 2), 1)
        )

    def logits(self, views: Tensor, disparities: Tensor) -> Logits:
        descriptors = self.embedding(views)
        pairs = concatenation_volume(descriptors, disparities, 4).transpose(1, 2)
        batch, count, _, height, width = pairs.shape
        signatures = self.matching(pairs.flatten(0, 1)).reshape(batch, count, -1, height, width).transpose(1, 2)
        volume, shortcut = self.entry(signatures), self.guide(left_view(descriptors)).unsqueeze(2)
        skips = []
        for down, conv in zip(self.down, self.after_down, strict=True):
            skips.append(volume)
            shortcut = down(volume + shortcut)
            volume = conv(shortcut)
        for up, conv in zip(self.up, self.after_up, strict=True):
            volume = conv(up(volume) + skips.pop())
        return Logits([self.classifier(volume)[:, 0]])


def _conv_block(convolution: nn.Conv2d | nn.Conv3d | nn.ConvTranspose3d) -> nn.Sequential:
    norm = nn.InstanceNorm2d if isinstance(convolution, nn.Conv2d) else nn.InstanceNorm3d
    return nn.Sequential(convolution, nn.LeakyReLU(0.1, inplace=True), norm(convolution.out_channels, affine=True))


def _residual_blocks(channels: int) -> list[Residual]:
    return [Residual(*(_conv_block(nn.Conv2d(channels, channels, 3, 1, 1)) for _ in range(2))) for _ in range(2)]


def _conv3d_block(channels: int) -> nn.Sequential:
    return _conv_block(nn.Conv3d(channels, channels, 3, 1, 1))


def _deconv3d_block(inputs: int, outputs: int) -> nn.Sequential:
    return _conv_block(nn.ConvTranspose3d(inputs, outputs, 4, 2, 1))
