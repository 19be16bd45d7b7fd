"""Whole scenes, as two ideal cameras see them."""

import zlib
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cache, partial
from importlib import import_module
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import torch
from numba import njit
from numpy.typing import NDArray
from torch import Tensor

from stereo_depth_ros.errors import SettingsError
from stereo_depth_training.batch import upload
from stereo_depth_training.scenes.kernel import ZERO, Record, along, jit, mapped_back, vector
from stereo_depth_training.scenes.layout import Layout
from stereo_depth_training.scenes.shading import SAMPLES, radiance

_BLOCK = (16, 8)


class Views(NamedTuple):
    """Each is [scenes, 2, C, H, W], with the left view first."""

    images: Tensor
    """RGB, from 0 to about 1."""
    disparity: Tensor
    labels: Tensor
    """Uint8 values of `records.Label`."""


class Renderer:
    def __init__(self, parts: NDArray[np.void], planes: NDArray[np.int8], device: torch.device) -> None:
        self._device = device
        self._shared = (parts, planes)
        if device.type == "cuda":
            self._shared = (self._on_gpu(parts), self._on_gpu(planes))

    def empty(self, count: int, height: int, width: int, colour: torch.dtype = torch.float32) -> Views:
        kinds = (3, colour), (1, torch.float32), (1, torch.uint8)
        return Views(*(torch.empty(count, 2, n, height, width, dtype=kind, device=self._device) for n, kind in kinds))

    def __call__(self, layouts: Sequence[Layout], height: int, width: int) -> Views:
        result = self.empty(len(layouts), height, width)
        views = [view.flatten(0, 1) for view in result]
        records = [np.stack(tables) for tables in zip(*layouts, strict=True)]
        if self._device.type == "cuda":
            cuda, kernel = _cuda_kernel()
            blocks = (-(-width // _BLOCK[0]), -(-height // _BLOCK[1]), len(views[0]))
            outputs = (cuda.as_cuda_array(view, sync=False) for view in views)
            kernel[blocks, _BLOCK](*map(self._on_gpu, records), *self._shared, *outputs)
        else:
            threads = torch.get_num_threads()
            rows = partial(_cpu_kernel(), (*records, *self._shared), tuple(view.numpy() for view in views))
            with ThreadPoolExecutor(threads) as pool:
                list(pool.map(rows, range(threads), [threads] * threads))
        return result

    def _on_gpu(self, array: NDArray[Any]) -> Any:
        """In torch's memory, whose allocator does not wait for the device."""
        cuda, _ = _cuda_kernel()
        raw = upload(array.reshape(-1).view(np.uint8), self._device)
        memory = cuda.as_cuda_array(raw, sync=False).gpu_data
        return cuda.devicearray.DeviceNDArray(array.shape, array.strides, array.dtype, gpu_data=memory)


@jit
def _pixel(tables: Any, outputs: Any, number: int, y: int, x: int) -> None:
    scenes, instances, materials, parts, planes = tables
    images, disparity, labels = outputs
    index, view = number // 2, number % 2
    scene: Record = scenes[index]
    placed, total = instances[index, : scene.instances], (ZERO, ZERO, ZERO)
    drift = view * (scene.drift[0] + scene.drift[1] * x)
    for sample in range(SAMPLES):
        # No two samples share a row or a column, and the first is the pixel's centre.
        across, down = (sample + 2) % SAMPLES - 2, (2 * sample + 2) % SAMPLES - 2
        column, line = x + across / SAMPLES - scene.cx, y + down / SAMPLES + drift - scene.cy
        ray = mapped_back(scene.axes, vector(column / scene.focal, line / scene.focal, 1))
        light, depth, label = radiance(scene, placed, materials[index], parts, planes, view, sample, ray)
        total = along(total, light, 1 / SAMPLES)
        if sample == 0:
            disparity[number, 0, y, x] = scene.focal * scene.baseline / depth
            labels[number, 0, y, x] = label
    for channel in range(3):
        images[number, channel, y, x] = min(max(total[channel], np.float32(1e-8)), np.float32(50)) ** scene.gamma


@cache
def _cpu_kernel() -> Any:
    # Numba's cache watches only this file, and the values that a function closes over.
    sources = zlib.crc32(b"".join(path.read_bytes() for path in sorted(Path(__file__).parent.glob("*.py"))))

    def kernel(tables: Any, outputs: Any, first: int, step: int) -> int:
        count, _, height, width = outputs[0].shape
        for number in range(count):
            for y in range(first, height, step):
                for x in range(width):
                    _pixel(tables, outputs, number, y, x)
        return sources

    return njit(cache=True, nogil=True)(kernel)


@cache
def _cuda_kernel() -> tuple[Any, Any]:
    try:
        import_module("numba_cuda")
    except ImportError as error:
        raise SettingsError("scenes on a GPU need numba-cuda: pip install './training[cu13]', or [cu12]") from error
    cuda: Any = import_module("numba.cuda")

    def kernel(scenes, instances, materials, parts, planes, images, disparity, labels):  # type: ignore[no-untyped-def]
        x, y, number = cuda.grid(3)
        if y < images.shape[2] and x < images.shape[3]:
            _pixel((scenes, instances, materials, parts, planes), (images, disparity, labels), number, y, x)

    return cuda, cuda.jit(fastmath=True)(kernel)
