"""The CPU runtime: OpenVINO, on x86-64 and aarch64."""

import importlib
import sys
from functools import cache
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray
from onnx import ModelProto

from stereo_depth_ros.errors import BackendError
from stereo_depth_ros.inference.graph.build import build_graph
from stereo_depth_ros.inference.graph.cpu import for_cpu
from stereo_depth_ros.inference.graph.folding import fold
from stereo_depth_ros.inference.model_file import Model
from stereo_depth_ros.inference.runner import Arrays, output_name
from stereo_depth_ros.inference.size import GraphSize

_CONVERTER = "openvino.tools.ovc"
_CV_CPU_AVX2 = 11
_BAND_PIXELS, _MOST_BANDS = 200_000, 16


@cache
def load_openvino() -> Any:
    """Import OpenVINO without its model converter, which is optional and reports every import to its vendor."""
    hidden = _CONVERTER not in sys.modules
    if hidden:
        sys.modules[_CONVERTER] = None  # type: ignore[assignment]  # makes its import fail
    try:
        return importlib.import_module("openvino")
    except ImportError as error:
        raise BackendError(f"the CPU runtime does not load ({error}); install it: pip install openvino") from error
    finally:
        if hidden:
            del sys.modules[_CONVERTER]


@cache
def _core() -> Any:
    """One for the life of the process.

    Each gives its thread a new stack for signal handlers, and restores the earlier one when it dies. If two die out of
    order, a freed stack is left in place, and the next Ctrl-C is a segmentation fault.
    """
    return load_openvino().Core()


def int8_is_faster() -> bool:
    """OpenVINO has fast INT8 convolutions for AVX2 and its successors, but not for older x86 processors or for ARM."""
    return cv2.checkHardwareSupport(_CV_CPU_AVX2)


class CpuBackend:
    name = "cpu"

    def __init__(self, model: Model, threads: int | None) -> None:
        self._threads = threads
        precision = "INT8" if model.int8 and int8_is_faster() else "FP32"
        self.description = f"OpenVINO {load_openvino().__version__.partition('-')[0]}, {precision}"

    def open(self, model: Model, size: GraphSize) -> "CpuRunner":
        bands = min(max(size.width * size.height // _BAND_PIXELS, 1), _MOST_BANDS)
        graph = for_cpu(fold(build_graph(model, size, bands)), model.int8 if int8_is_faster() else {})
        return CpuRunner(graph.to_onnx(), self._threads)


class CpuRunner:
    """Reads the caller's images and writes the caller's planes in place."""

    def __init__(self, graph: ModelProto, threads: int | None = None) -> None:
        self._openvino = load_openvino()
        options: dict[str, Any] = {
            "PERFORMANCE_HINT": "LATENCY",
            # Left alone it takes bfloat16 or, on ARM, FP16, whose steps are whole pixels of disparity.
            "INFERENCE_PRECISION_HINT": "f32",
            # Pinned, two nodes on one machine would share the same cores.
            "ENABLE_CPU_PINNING": False,
        }
        if threads:
            options |= {"INFERENCE_NUM_THREADS": int(threads), "ENABLE_HYPER_THREADING": True}
        try:
            core = _core()
            compiled = core.compile_model(core.read_model(graph.SerializeToString()), "CPU", options)
            self._request = compiled.create_infer_request()
            # Some releases drop an input that the graph does not use.
            self._used = {name for port in compiled.inputs for name in port.names}
        except RuntimeError as error:
            raise BackendError(f"OpenVINO cannot compile the model: {_one_line(error)}") from error
        self._spare: dict[str, NDArray[Any]] = {}

    def run(self, inputs: Arrays, planes: Arrays) -> None:
        # A plane that is not wanted now must not go where it went last time: an earlier result may hold that array.
        for name in planes.keys() - self._spare.keys():
            self._spare[name] = np.empty_like(planes[name])
        try:
            for name, plane in {**self._spare, **planes}.items():
                tensor = self._openvino.Tensor(plane[None, None], shared_memory=True)
                self._request.set_tensor(output_name(name), tensor)
            used = {name: array for name, array in inputs.items() if name in self._used}
            self._request.infer(used, share_inputs=True, share_outputs=True)
        except RuntimeError as error:
            raise BackendError(f"OpenVINO failed: {_one_line(error)}") from error

    def close(self) -> None:
        self._request = None
        self._spare = {}


def _one_line(error: Exception) -> str:
    return " ".join(str(error).split())
