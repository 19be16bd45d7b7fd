"""Which runtime runs the graph, and why."""

from collections.abc import Callable
from typing import Protocol

from stereo_depth_ros.errors import BackendError, SettingsError
from stereo_depth_ros.inference.model_file import Model
from stereo_depth_ros.inference.runner import Runner
from stereo_depth_ros.inference.size import GraphSize
from stereo_depth_ros.inference.tensorrt.device import NoGpuError

Log = Callable[[str], None]


class Backend(Protocol):
    name: str
    description: str

    def open(self, model: Model, size: GraphSize) -> Runner: ...


def _tensorrt(model: Model, threads: int | None, log: Log) -> Backend:
    from stereo_depth_ros.inference.tensorrt.engines import Engines

    try:
        return Engines(log)
    except BackendError as error:
        error.args = (f"{error}. To run on the CPU instead, set backend:=cpu or --backend cpu",)
        raise


def _cpu(model: Model, threads: int | None, log: Log) -> Backend:
    from stereo_depth_ros.inference.cpu import CpuBackend

    return CpuBackend(model, threads)


_TABLE = {"tensorrt": _tensorrt, "cpu": _cpu}
BACKENDS = ("auto", *_TABLE)


def choose_backend(wanted: str, model: Model, threads: int | None, log: Log) -> Backend:
    """`auto` takes the CPU only where there is no NVIDIA GPU: one that cannot be used is an error."""
    if wanted not in BACKENDS:
        raise SettingsError(f"backend must be one of {', '.join(BACKENDS)}, not {wanted!r}")
    if wanted != "auto":
        backend, reason = _TABLE[wanted](model, threads, log), "it was asked for"
    else:
        try:
            backend, reason = _tensorrt(model, threads, log), "an NVIDIA GPU was found"
        except NoGpuError as error:
            backend, reason = _cpu(model, threads, log), error.reason
    log(f"Backend {backend.name} ({backend.description}), because {reason}")
    return backend
