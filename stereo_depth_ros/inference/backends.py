"""Which runtime runs the graph, and why."""

from collections.abc import Callable
from dataclasses import dataclass

from stereo_depth_ros.errors import BackendError, SettingsError
from stereo_depth_ros.inference.model_file import Model
from stereo_depth_ros.inference.runner import Runner
from stereo_depth_ros.inference.size import GraphSize
from stereo_depth_ros.inference.tensorrt.device import NoGpuError

BACKENDS = ("auto", "tensorrt", "cpu")


@dataclass(frozen=True)
class Backend:
    name: str
    description: str
    open: Callable[[Model, GraphSize], Runner]


def choose_backend(wanted: str, threads: int | None, log: Callable[[str], None]) -> Backend:
    """`auto` takes the CPU only where there is no NVIDIA GPU: one that cannot be used is an error."""
    if wanted not in BACKENDS:
        raise SettingsError(f"backend must be one of {', '.join(BACKENDS)}, not {wanted!r}")
    reason = "it was asked for"
    if wanted == "cpu":
        backend = _cpu(threads)
    else:
        try:
            backend = _tensorrt(log)
            reason = "an NVIDIA GPU was found" if wanted == "auto" else reason
        except BackendError as error:
            if wanted == "tensorrt" or not isinstance(error, NoGpuError):
                raise BackendError(f"{error}. To run on the CPU instead, set backend:=cpu or --backend cpu") from error
            backend, reason = _cpu(threads), str(error)
    log(f"Backend {backend.name} ({backend.description}), because {reason}")
    return backend


def _cpu(threads: int | None) -> Backend:
    from stereo_depth_ros.inference.cpu import CpuRunner, load_openvino
    from stereo_depth_ros.inference.graph.build import build_graph

    description = f"OpenVINO {load_openvino().__version__.partition('-')[0]}, FP32"
    return Backend("cpu", description, lambda model, size: CpuRunner(build_graph(model, size), threads))


def _tensorrt(log: Callable[[str], None]) -> Backend:
    from stereo_depth_ros.inference.tensorrt.engines import Engines

    engines = Engines(log)
    return Backend("tensorrt", f"{engines.description}, FP16", engines.open)
