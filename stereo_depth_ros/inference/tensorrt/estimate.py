"""A frame's time on a Jetson AGX Orin, from the kernels of an engine that is built with no GPU. See docs/jetson.md."""

import math
import re
import timeit
from collections.abc import Callable
from typing import Any

import numpy as np

from stereo_depth_ros.errors import BackendError
from stereo_depth_ros.inference.model_file import Model
from stereo_depth_ros.inference.runner import output_types
from stereo_depth_ros.inference.size import GraphSize
from stereo_depth_ros.inference.tensorrt.builder import Builder
from stereo_depth_ros.inference.tensorrt.engines import WORKSPACE_ELSEWHERE, engine_graph
from stereo_depth_ros.inference.tensorrt.library import library_for_target

_DEVICE, _BANDWIDTH = "Jetson AGX Orin 64GB", 204.8e9
_SHARES = {"best": 0.65, "worst": 0.4}
"""Of that peak, which real kernels reach."""
_TARGET = "sm89"
_TENSOR = re.compile(r"\{ Name: ([^,]+), [^{}]*?Dimensions: \[([\d,]*)\],[^{}]*?Datatype: (\w+)")
_BYTES = {"Bool": 1, "UInt8": 1, "Int8": 1, "Half": 2, "Float": 4, "Int32": 4, "Int64": 8}


def estimate(model: Model, size: GraphSize, log: Callable[[str], None]) -> dict[str, Any]:
    library = library_for_target(_TARGET)
    Builder(library, _TARGET, WORKSPACE_ELSEWHERE).build(engine_graph(model, size), log)
    traffic = kernel_traffic(library.logger.kernels)
    if not traffic:
        raise BackendError(f"{library.name} did not list the engine's kernels")
    planes = sum(np.dtype(kind).itemsize for kind in output_types(model).values())
    source, copy = np.ones((2, size.width * size.height * (2 * size.channels + planes)), np.uint8)
    host = min(timeit.repeat(lambda: np.copyto(copy, source), number=1, repeat=5))
    moved = sum(traffic) + 2 * source.nbytes  # the uploads and downloads share the same memory
    return {
        "device": _DEVICE,
        "kernels": len(traffic),
        "kernel_bytes": sum(traffic),
        "host_ms": host * 1e3,
        **{f"{case}_ms": (moved / (share * _BANDWIDTH) + host) * 1e3 for case, share in _SHARES.items()},
    }


def kernel_traffic(listing: str) -> list[int]:
    """For each kernel in the builder's list, the bytes of the tensors that it reads or writes, each counted once."""
    kernels = (set(_TENSOR.findall(line)) for line in listing.splitlines() if line.startswith("Name:"))
    return [
        sum(math.prod(map(int, re.findall(r"\d+", shape))) * _BYTES[kind] for _, shape, kind in tensors)
        for tensors in kernels
        if tensors
    ]
