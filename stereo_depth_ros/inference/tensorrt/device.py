"""The CUDA device, through `cuda-bindings`."""

import importlib
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from stereo_depth_ros.errors import BackendError, FatalBackendError

ROOT = Path("/")
_JETSON_SIGNS = ("etc/nv_tegra_release", "dev/nvgpu", "dev/nvhost-gpu")
_GPU_SIGNS = (*_JETSON_SIGNS, "dev/nvidia[0-9]*", "usr/lib/wsl/lib/libcuda.so.1")
_BINDINGS = (
    "cuda-bindings of the driver's CUDA version: pip install 'cuda-bindings==12.*' for CUDA 12 and JetPack 6, "
    "'cuda-bindings==13.*' for CUDA 13 and JetPack 7"
)
_STICKY = frozenset({214, 220, 226, 700, 702, 709, 710, 714, 715, 716, 717, 718, 719, 721, 810, 911, 999})
"""After these errors, such as an illegal address or a failed launch, CUDA works again only in a new process."""


class NoGpuError(BackendError):
    """The machine has no NVIDIA GPU, or the user has hidden it."""

    def __init__(self, reason: str) -> None:
        super().__init__(reason)
        self.reason = reason


class Device:
    """The first visible GPU. A GPU that is there but cannot be used is a `BackendError`, never a `NoGpuError`."""

    def __init__(self) -> None:
        if os.environ.get("CUDA_VISIBLE_DEVICES", "0").strip() in ("", "-1"):
            raise NoGpuError("CUDA_VISIBLE_DEVICES hides every GPU")
        try:
            self.cuda: Any = importlib.import_module("cuda.bindings.runtime")
            # Before anything of TensorRT's, which can crash the process when there is no driver.
            if not self.call("cudaGetDeviceCount"):
                raise BackendError("it lists no device")
        except (ImportError, OSError, RuntimeError) as error:
            if (sign := _first(_GPU_SIGNS)) is None:
                raise NoGpuError("no NVIDIA GPU was found") from error
            advice = _BINDINGS if isinstance(error, ImportError) else f"NVIDIA's driver and {_BINDINGS}"
            raise BackendError(
                f"this machine has an NVIDIA GPU ({sign}), but CUDA does not start: {error}. "
                f"Install {advice}. It also needs {tensorrt_advice()}"
            ) from error
        properties = self.call("cudaGetDeviceProperties", 0)
        self.name: str = properties.name.partition(b"\0")[0].decode()
        self.target = f"sm{properties.major}{properties.minor}"
        self.memory: int = properties.totalGlobalMem

    def call(self, function: str, *arguments: Any) -> Any:
        """Call the CUDA runtime, and give the result without its status."""
        status, *results = getattr(self.cuda, function)(*arguments)
        if int(status) in _STICKY:
            raise FatalBackendError(
                f"{function} failed with {status.name}; the GPU works again only after a restart of this program"
            )
        if status != self.cuda.cudaError_t.cudaSuccess:
            raise BackendError(f"{function} failed with {status.name}")
        return results[0] if results else None

    @contextmanager
    def watched(self) -> Iterator[None]:
        """TensorRT gives no CUDA status when it fails, so the device is asked whether it still works."""
        try:
            yield
        except FatalBackendError:
            raise
        except BackendError as error:
            try:
                self.call("cudaDeviceSynchronize")
            except FatalBackendError as lost:
                raise FatalBackendError(f"{error}. Then {lost}") from error
            except BackendError:
                pass
            raise


def tensorrt_advice() -> str:
    if _first(_JETSON_SIGNS):
        return (
            "TensorRT 10.3 or later, from JetPack 6.1 or later: sudo apt install python3-libnvinfer "
            "(a virtual environment needs --system-site-packages)"
        )
    return "TensorRT 10.3 or later: pip install tensorrt-cu12, or tensorrt-cu13 for CUDA 13"


def _first(patterns: tuple[str, ...]) -> Path | None:
    return next((path for pattern in patterns for path in sorted(ROOT.glob(pattern))), None)
