"""Which number format and memory layout a device trains fastest in, and rightly."""

from collections.abc import Callable
from functools import partial

import torch
from torch import Tensor, nn
from torch.nn import functional

PRECISIONS = {"fp32": torch.float32, "bf16": torch.bfloat16, "fp16": torch.float16}
_LAYOUTS = {4: torch.channels_last, 5: torch.channels_last_3d}
_THINNEST = 3


def fastest_precision(device: torch.device) -> str:
    """Emulated bfloat16 is many times slower than FP32."""
    if device.type == "cuda":
        return "bf16" if torch.cuda.is_bf16_supported(including_emulation=False) else "fp16"
    return "bf16" if torch.cpu._is_avx512_bf16_supported() else "fp32"


def prepare_convolutions(network: nn.Module) -> None:
    """Puts channels last, and steers a CPU around its faults.

    On a volume with a side of 1 or 2, oneDNN's bfloat16 3D convolutions give wrong gradients or corrupt memory. With
    channels last and a batch of one, torch's instance normalisation gives wrong gradients. With channels last and AVX2,
    a strided 1×1 convolution of under 8 channels corrupts memory.
    """
    channels_last = not any(isinstance(layer, nn.InstanceNorm2d | nn.InstanceNorm3d) for layer in network.modules())
    for layer in network.modules():
        if isinstance(layer, nn.Conv2d | nn.Conv3d | nn.ConvTranspose3d):
            if channels_last:
                layer.weight.data = layer.weight.data.contiguous(memory_format=_LAYOUTS[layer.weight.ndim])
            if layer.weight.ndim == 5 and layer.weight.is_cpu:
                convolve = partial(_across_planes, layer) if _is_across_planes(layer) else layer.forward
                layer.forward = partial(_in_fp32_if_thin, convolve)  # type: ignore[method-assign]
            elif (
                isinstance(layer, nn.Conv2d) and layer.weight.is_cpu and max(layer.kernel_size) == 1 < max(layer.stride)
            ):
                layer.forward = partial(_pointwise_on_a_subsample, layer)  # type: ignore[method-assign]


def _pointwise_on_a_subsample(layer: nn.Conv2d, image: Tensor) -> Tensor:
    return functional.conv2d(image[..., :: layer.stride[0], :: layer.stride[1]], layer.weight, layer.bias)


def _is_across_planes(layer: nn.Conv2d | nn.Conv3d | nn.ConvTranspose3d) -> bool:
    return layer.kernel_size[1:] == (1, 1) and set(layer.stride) == {1} and not layer.transposed


def _across_planes(layer: nn.Conv2d | nn.Conv3d | nn.ConvTranspose3d, volume: Tensor) -> Tensor:
    """As a 2D convolution, with each plane as one row. In 3D, torch takes a slow path for such a kernel."""
    rows = volume.movedim(1, -1).flatten(2, 3).movedim(-1, 1)
    weight, padding, dilation = layer.weight.squeeze(4), layer.padding[:2], layer.dilation[:2]
    result = functional.conv2d(rows, weight, layer.bias, 1, padding, dilation, layer.groups)
    return torch.unflatten(result.movedim(1, -1), 2, volume.shape[3:]).movedim(-1, 1)


def _in_fp32_if_thin(convolve: Callable[[Tensor], Tensor], volume: Tensor) -> Tensor:
    if min(volume.shape[2:]) >= _THINNEST:
        return convolve(volume)
    with torch.autocast("cpu", enabled=False):
        return convolve(volume.float())
