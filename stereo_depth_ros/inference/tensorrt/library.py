"""TensorRT 10.3 to 11 or TensorRT-RTX, whose Python interfaces mirror each other."""

import importlib
import re
from collections import deque
from functools import cache
from typing import Any

from stereo_depth_ros.errors import BackendError, SettingsError
from stereo_depth_ros.inference.tensorrt.device import Device, tensorrt_advice

OLDEST = (10, 3)


class Library:
    def __init__(self, module: Any) -> None:
        self.trt = module
        self.is_rtx: bool = module.__name__ == "tensorrt_rtx"
        self.name = f"{'TensorRT-RTX' if self.is_rtx else 'TensorRT'} {module.__version__}"
        self.logger = _logger(module)

    @property
    def targets(self) -> list[str]:
        """The GPUs that TensorRT-RTX builds for."""
        return [name.lower() for name in self.trt.ComputeCapability.__members__ if name.startswith("SM")]

    def failure(self, what: str) -> BackendError:
        """TensorRT fails by returning None or False, and tells only its logger why."""
        reasons = "; ".join(self.logger.errors)
        self.logger.errors.clear()
        return BackendError(f"{self.name} {what}: {reasons or 'it gave no reason'}")

    def create(self, kind: str) -> Any:
        """A Builder or a Runtime. Where TensorRT cannot start CUDA, their constructors raise a bare TypeError."""
        try:
            return getattr(self.trt, kind)(self.logger)
        except TypeError as error:
            raise BackendError(
                f"{self.failure('does not start')}. It must fit the driver's CUDA version. Install {tensorrt_advice()}"
            ) from error


def library_for_device(device: Device) -> Library:
    """TensorRT if it is installed, or else TensorRT-RTX."""
    reasons = []
    for name in ("tensorrt", "tensorrt_rtx"):
        try:
            library = _load(name)
        except BackendError as error:
            reasons.append(str(error))
            continue
        if not library.is_rtx or device.target in library.targets:
            return library
        reasons.append(f"{library.name} does not support {device.target}")
    raise BackendError(
        f"the GPU {device.name} has no usable TensorRT ({'; '.join(reasons)}). Install {tensorrt_advice()}"
    )


def library_for_target(target: str) -> Library:
    """TensorRT-RTX, which needs no GPU to build."""
    try:
        library = _load("tensorrt_rtx")
    except BackendError as error:
        raise BackendError(f"a build for a named GPU needs TensorRT-RTX ({error}): pip install tensorrt-rtx") from error
    if target not in library.targets:
        raise SettingsError(
            f"{library.name} builds for {', '.join(library.targets)}, not '{target}'. "
            "For another GPU, a Jetson included, build on that machine with no target"
        )
    return library


def _load(name: str) -> Library:
    try:
        module = importlib.import_module(name)
        version = tuple(int(number) for number in re.findall(r"\d+", module.__version__))
    except (ImportError, OSError, AttributeError) as error:
        raise BackendError(f"{name} does not load: {error}") from error
    if name == "tensorrt" and version < OLDEST:
        raise BackendError(f"TensorRT {module.__version__} is too old")
    return Library(module)


@cache
def _logger(trt: Any) -> Any:
    """One for the life of the process, since TensorRT keeps the first that it is given."""

    class Logger(trt.ILogger):  # type: ignore[misc]
        def __init__(self) -> None:
            trt.ILogger.__init__(self)
            self.errors: deque[str] = deque(maxlen=3)
            self.kernels = ""  # of the latest build

        def log(self, severity: Any, message: str) -> None:
            if int(severity) <= int(trt.ILogger.Severity.ERROR):
                self.errors.append(" ".join(message.split()))
            elif message.startswith("Layers:"):
                self.kernels = message

    return Logger()
