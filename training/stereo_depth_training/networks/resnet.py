"""ResNet (He et al., CVPR 2016), with the parameter names of its published ImageNet weights."""

import os
from pathlib import Path

import torch
from safetensors import SafetensorError
from safetensors.torch import load_file
from torch import Tensor, nn

from stereo_depth_ros.errors import ModelError
from stereo_depth_training.networks.layers import conv2d, scaled

WEIGHTS_FILE = "model.safetensors"


class ResNet(nn.Module):
    """Gives the first stage, at 1/4, and the last, which stays at 1/8 if dilation stands in for the later strides."""

    def __init__(
        self, block: "type[BasicBlock | Bottleneck]", depths: tuple[int, ...], width: float, dilated: bool
    ) -> None:
        super().__init__()
        inputs, dilation = scaled(64, width), 1
        self.conv1 = nn.Conv2d(3, inputs, 7, 2, 3, bias=False)
        self.bn1 = nn.BatchNorm2d(inputs)
        self.maxpool = nn.MaxPool2d(3, 2, 1)
        self._stages: list[nn.Module] = []
        for index, depth in enumerate(depths):
            planes, dilates = scaled(64 * 2**index, width), dilated and index >= 2
            # The first block works on the previous stage's grid, and so keeps that stage's dilation.
            first = block(inputs, planes, 1 if dilates or index == 0 else 2, dilation)
            inputs, dilation = block.expansion * planes, 2 * dilation if dilates else 1
            self._stages.append(nn.Sequential(first, *(block(inputs, planes, 1, dilation) for _ in range(depth - 1))))
            self.add_module(f"layer{index + 1}", self._stages[-1])
        self.channels = (block.expansion * scaled(64, width), inputs)

    def forward(self, images: Tensor) -> tuple[Tensor, Tensor]:
        shallow = deep = self._stages[0](self.maxpool(torch.relu(self.bn1(self.conv1(images)))))
        for stage in self._stages[1:]:
            deep = stage(deep)
        return shallow, deep

    def load_imagenet(self, source: str) -> None:
        """`source` is a safetensors file, a folder that holds model.safetensors, or a name on the Hugging Face hub."""
        path = Path(source).expanduser()
        try:
            if not path.exists():
                os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")
                from huggingface_hub import hf_hub_download

                path = Path(hf_hub_download(source, WEIGHTS_FILE))
        except Exception as error:  # The hub's client passes on its HTTP library's errors, which share no base.
            raise ModelError(
                f"pretrained weights {source}: no such folder, and the Hugging Face hub did not give them "
                f"({type(error).__name__}); name a folder that holds {WEIGHTS_FILE}"
            ) from error
        try:
            weights = load_file(path / WEIGHTS_FILE if path.is_dir() else path)
            layers = dict(self.named_children())
            self.load_state_dict({name: value for name, value in weights.items() if name.split(".")[0] in layers})
        except (OSError, SafetensorError) as error:
            raise ModelError(f"pretrained weights {source} cannot be read: {error}") from error
        except RuntimeError as error:
            raise ModelError(f"pretrained weights {source} do not fit the network's backbone") from error


class BasicBlock(nn.Module):
    expansion = 1

    def __init__(self, inputs: int, planes: int, stride: int, dilation: int) -> None:
        super().__init__()
        self.conv1, self.bn1 = conv2d(inputs, planes, 3, stride, dilation, relu=False)
        self.conv2, self.bn2 = conv2d(planes, planes, 3, 1, dilation, relu=False)
        self.downsample = nn.Identity() if inputs == planes else conv2d(inputs, planes, 1, stride, relu=False)

    def forward(self, features: Tensor) -> Tensor:
        return torch.relu(self.bn2(self.conv2(torch.relu(self.bn1(self.conv1(features))))) + self.downsample(features))


class Bottleneck(nn.Module):
    expansion = 4

    def __init__(self, inputs: int, planes: int, stride: int, dilation: int) -> None:
        super().__init__()
        outputs = self.expansion * planes
        self.conv1, self.bn1 = conv2d(inputs, planes, 1, relu=False)
        self.conv2, self.bn2 = conv2d(planes, planes, 3, stride, dilation, relu=False)
        self.conv3, self.bn3 = conv2d(planes, outputs, 1, relu=False)
        same = (inputs, stride) == (outputs, 1)
        self.downsample = nn.Identity() if same else conv2d(inputs, outputs, 1, stride, relu=False)
        nn.init.zeros_(self.bn3.get_parameter("weight"))

    def forward(self, features: Tensor) -> Tensor:
        inner = torch.relu(self.bn2(self.conv2(torch.relu(self.bn1(self.conv1(features))))))
        return torch.relu(self.bn3(self.conv3(inner)) + self.downsample(features))
