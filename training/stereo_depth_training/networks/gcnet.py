"""GC-Net: Kendall et al., "End-to-End Learning of Geometry and Context for Deep Stereo Regression", ICCV 2017."""

from itertools import pairwise

from torch import Tensor, nn

from stereo_depth_training.networks.layers import Residual, conv2d, conv3d, deconv3d, scaled
from stereo_depth_training.networks.volume import Logits, VolumeNetwork, concatenation_volume


class GcNet(VolumeNetwork):
    """A volume at half the size, a 3D encoder and decoder of five levels, and a learned upsampling."""

    def __init__(self, width: float = 1.0) -> None:
        super().__init__()
        narrow = scaled(32, width)
        self.features = nn.Sequential(
            conv2d(3, narrow, 5, stride=2),
            *(Residual(conv2d(narrow, narrow), conv2d(narrow, narrow)) for _ in range(8)),
            nn.Conv2d(narrow, narrow, 3, padding=1),
        )
        levels = [narrow, *(scaled(channels, width) for channels in (64, 64, 64, 128))]
        entries = [2 * narrow, *levels[1:]]
        self.down = nn.ModuleList(conv3d(fine, coarse, stride=2) for fine, coarse in pairwise(entries))
        self.across = nn.ModuleList(
            nn.Sequential(conv3d(entry, level), conv3d(level, level))
            for entry, level in zip(entries, levels, strict=True)
        )
        self.up = nn.ModuleList(deconv3d(coarse, fine) for coarse, fine in pairwise(reversed(levels)))
        self.classifier = nn.ConvTranspose3d(narrow, 1, 3, 2, 1, 1, bias=False)

    def logits(self, views: Tensor, disparities: Tensor) -> Logits:
        volumes = [concatenation_volume(self.features(views), disparities, 2)]
        for down in self.down:
            volumes.append(down(volumes[-1]))
        skips = [across(volume) for across, volume in zip(self.across, volumes, strict=True)]
        volume = skips.pop()
        for up in self.up:
            volume = up(volume) + skips.pop()
        return Logits([self.classifier(volume)[:, 0]])
