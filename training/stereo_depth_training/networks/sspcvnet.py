"""SSPCV-Net: Wu et al., "Semantic Stereo Matching with Pyramid Cost Volumes", ICCV 2019."""

from typing import Literal

import torch
from torch import Tensor, nn
from torch.nn import functional

from stereo_depth_ros.errors import SettingsError
from stereo_depth_training.batch import NO_LABEL, Batch
from stereo_depth_training.estimators import full_band
from stereo_depth_training.losses import Loss, boundary_loss, segmentation_loss
from stereo_depth_training.networks.layers import (
    PyramidPooling,
    Residual,
    classifier3d,
    conv2d,
    conv3d,
    deconv3d,
    resize,
    scaled,
)
from stereo_depth_training.networks.resnet import BasicBlock, Bottleneck, ResNet
from stereo_depth_training.networks.volume import (
    Logits,
    VolumeNetwork,
    concatenation_volume,
    left_view,
    upsample_volume,
)


class SspcvNet(VolumeNetwork):
    """Spatial volumes at three scales and a semantic one, fused from coarse to fine.

    The switches are the rows of the paper's ablation. Without `joint`, only the labels train the semantic head. Without
    `fusion`, volumes are added. `alpha` is the disparity loss's share beside the boundary loss; 1 turns that off.
    The backbone "resnet18" is for small runs: that network's first three stages, which `width` does not narrow.
    """

    def __init__(
        self,
        width: float = 1.0,
        classes: int = 19,
        semantic: bool = True,
        joint: bool = True,
        pyramid: bool = True,
        dilation: bool = True,
        fusion: bool = True,
        alpha: float = 0.9,
        pretrained: str | None = None,
        backbone: Literal["resnet50", "resnet18"] = "resnet50",
    ) -> None:
        super().__init__()
        if not 2 <= classes <= NO_LABEL:
            raise SettingsError(f"the network's classes is {classes}; it must be from 2 to {NO_LABEL}")
        if not 0 < alpha <= 1:
            raise SettingsError(f"the network's alpha is {alpha}; it must be above 0 and at most 1")
        if pretrained and width != 1 and backbone == "resnet50":
            raise SettingsError(f"a pretrained resnet50 fits only width 1, not {width}; set pretrained to null")
        self.joint, self.alpha, self.pretrained = joint, alpha, pretrained
        self.classes = classes if semantic else 0
        self.strides = (16, 8, 4) if pyramid else (4,)
        channels, wide = scaled(32, width), scaled(128, width)
        if backbone == "resnet50":
            self.backbone = ResNet(Bottleneck, (3, 4, 6, 3), width, dilation)
        else:
            self.backbone = ResNet(BasicBlock, (2, 2, 2), 1.0, dilation)
        shallow, deep = self.backbone.channels
        self.reduction = conv2d(deep, wide, 1)
        self.spatial = nn.ModuleList(
            nn.Sequential(nn.AvgPool2d(stride // 4), conv2d(shallow + wide, channels, 1, relu=False))
            for stride in self.strides
        )
        self.head = _SemanticHead(shallow, deep, width, classes) if semantic else None
        volumes = len(self.strides) + semantic
        self.entries = nn.ModuleList(conv3d(2 * channels, channels) for _ in range(volumes))
        self.hourglasses = nn.ModuleList(_hourglass(channels) for _ in range(volumes))
        self.fusions = nn.ModuleList(FeatureFusion(channels, fusion) for _ in range(volumes - 1))
        self.classifier = classifier3d(channels)

    def load_pretrained(self) -> None:
        if self.pretrained:
            self.backbone.load_imagenet(self.pretrained)

    def logits(self, views: Tensor, disparities: Tensor) -> Logits:
        shallow, deep = self.backbone(views)
        features = torch.cat([shallow, resize(self.reduction(deep), shallow)], 1)
        volumes = [
            self.entries[level](concatenation_volume(self.spatial[level](features), disparities, stride))
            for level, stride in enumerate(self.strides)
        ]
        volume = self.hourglasses[0](volumes[0])
        for level in range(1, len(volumes)):
            volume = self.hourglasses[level](self.fusions[level - 1](upsample_volume(volume, 2), volumes[level]))
        classes = None
        if self.head is not None:
            features = self.head(shallow, deep)
            classes = self.head.classify(left_view(features))
            semantic = concatenation_volume(features if self.joint else features.detach(), disparities, 4)
            volume = self.fusions[-1](self.hourglasses[-1](self.entries[-1](semantic)), volume)
        return Logits([upsample_volume(self.classifier(volume), 4)[:, 0]], classes)

    def forward(self, batch: Batch, loss: Loss) -> dict[str, Tensor]:
        if self.head is None or not self.segmentation_only:
            return super().forward(batch, loss)
        # Only the left view has labels. But batch normalisation of a pooled image needs two images.
        count = len(batch.left)
        views = self.stack_views(batch.left) if count > 1 else self.stack_views(batch.left, batch.right)
        features = self.head(*self.backbone(views))[:count]
        return {"segmentation": segmentation_loss(self.head.classify(features), batch.labels, loss.class_balance)}

    def terms(self, logits: Logits, bins: Tensor, batch: Batch, loss: Loss) -> dict[str, Tensor]:
        terms = super().terms(logits, bins, batch, loss)
        if logits.classes is None:
            return terms
        terms["segmentation"] = segmentation_loss(logits.classes, batch.labels, loss.class_balance)
        if self.alpha < 1:
            share = (1 - self.alpha) * (batch.labels != NO_LABEL).any()
            disparity, _ = full_band(logits.stages[-1].float().softmax(1), bins)
            terms["disparity"] = (1 - share) * terms["disparity"]
            terms["boundary"] = share * boundary_loss(disparity, batch.labels)
        return terms


class FeatureFusion(nn.Module):
    """Weighs the channels of one volume by what both hold, and adds the other."""

    def __init__(self, channels: int, weighted: bool) -> None:
        super().__init__()
        layers = nn.Linear(channels, channels), nn.ReLU(), nn.Linear(channels, channels), nn.Sigmoid()
        self.attention = nn.Sequential(*layers) if weighted else None

    def forward(self, upsampled: Tensor, other: Tensor) -> Tensor:
        if self.attention is None:
            return upsampled + other
        weights: Tensor = self.attention((upsampled + other).mean((2, 3, 4)))
        return upsampled * weights[:, :, None, None, None] + other


class _SemanticHead(nn.Module):
    """PSPNet's head. Gives the features before the classifier, at 1/4."""

    def __init__(self, shallow: int, deep: int, width: float, classes: int) -> None:
        super().__init__()
        wide, channels = scaled(512, width), scaled(32, width)
        self.context = PyramidPooling(deep, wide)
        self.bottleneck = conv2d(deep + self.context.outputs, wide, 1)
        self.features = conv2d(wide + shallow, channels)
        self.classifier = nn.Conv2d(channels, classes, 1)

    def forward(self, shallow: Tensor, deep: Tensor) -> Tensor:
        context = self.bottleneck(torch.cat([deep, self.context(deep)], 1))
        features: Tensor = self.features(torch.cat([resize(context, shallow), shallow], 1))
        return features

    def classify(self, features: Tensor) -> Tensor:
        """Class logits at the image's size."""
        return functional.interpolate(self.classifier(features), scale_factor=4.0, mode="bilinear")


def _hourglass(channels: int) -> Residual:
    wide = 2 * channels
    return Residual(conv3d(channels, channels), conv3d(channels, wide, stride=2), deconv3d(wide, channels, relu=False))
