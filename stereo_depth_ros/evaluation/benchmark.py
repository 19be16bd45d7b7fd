"""The matcher's time and memory, beside SGBM's time in the same run."""

import math
import platform
import re
import time
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

import cv2
import numpy as np

from stereo_depth_ros.camera.rig import StereoRig
from stereo_depth_ros.evaluation.sgbm import sgbm
from stereo_depth_ros.inference.model_file import load_model
from stereo_depth_ros.inference.sample import sample_pair
from stereo_depth_ros.inference.size import MAX_RANGE, GraphSize, searched_range
from stereo_depth_ros.matcher import StereoMatcher

FORMAT_VERSION = 2
_WARM_UP_FRAMES = 2
_SCALE_FRAMES = 5


@dataclass(frozen=True)
class Workload:
    model: str = "default"
    width: int = 640
    height: int = 480
    disparity_range: int = 128
    threads: int = 2
    backend: str = "auto"
    frames: int = 30


def run(workload: Workload, log: Callable[[str], None], scale: bool = False) -> dict[str, Any]:
    """Times are in milliseconds. `scale` adds larger images and a longer range."""
    larger = _larger(workload) if scale else []
    for each in (workload, *larger):
        _size(each)  # what is past the limits is refused before any time is spent
    result = {"format_version": FORMAT_VERSION, "processor": _processor(), **measure(workload, log)}
    if scale:
        rows = [result, *(measure(each, log) for each in larger)]
        result["scale"] = [_growth(row, result) for row in rows]
    return result


def measure(workload: Workload, log: Callable[[str], None]) -> dict[str, Any]:
    """The node's path, from image bytes to finished cloud, in turn with SGBM, so that both meet the same machine."""
    size = _size(workload)
    left, right = sample_pair(size)
    width, height = size.width, size.height
    rig = StereoRig(width, height, width, width, width / 2, height / 2, width / 2, 0.1)
    log(f"Timing {workload.frames} frames of {size}")
    start = time.perf_counter()
    times: dict[str, list[float]] = defaultdict(list)
    opencv_threads = cv2.getNumThreads()
    with StereoMatcher(workload.model, size.disparity_range, workload.threads, workload.backend, log=log) as matcher:
        matcher.reconstruct(left, right, rig)
        first = time.perf_counter() - start
        cv2.setNumThreads(workload.threads)
        try:
            for _ in range(_WARM_UP_FRAMES + workload.frames):
                start = time.perf_counter()
                result = matcher.reconstruct(left, right, rig)
                matched, _, middle = time.perf_counter(), result.points, time.perf_counter()
                stages = result.timings | {"points": middle - matched}
                sgbm(left, right, size.disparity_range, dense=False)
                for name, seconds in {**stages, "total": middle - start, "sgbm": time.perf_counter() - middle}.items():
                    times[name].append(seconds)
        finally:
            cv2.setNumThreads(opencv_threads)
    spread = {name: percentiles(seconds[_WARM_UP_FRAMES:]) for name, seconds in times.items()}
    total, baseline = spread.pop("total"), spread.pop("sgbm")
    return asdict(workload) | {
        "disparity_range": size.disparity_range,
        "backend": matcher.backend,
        "runtime": matcher.runtime,
        "stages_ms": spread,
        "total_ms": total,
        "sgbm_ms": baseline,
        "ratio_to_sgbm": total["p50"] / baseline["p50"],
        "first_result_ms": first * 1e3,
        "peak_memory_mb": _peak_memory() / 1e6,
    }


def jetson_estimate(workload: Workload, log: Callable[[str], None]) -> dict[str, Any]:
    """Nothing runs on a GPU for it."""
    from stereo_depth_ros.inference.tensorrt.estimate import estimate

    return {"format_version": FORMAT_VERSION, **estimate(load_model(workload.model), _size(workload), log)}


def percentiles(seconds: Sequence[float]) -> dict[str, float]:
    return {f"p{share}": float(np.percentile(seconds, share)) * 1e3 for share in (50, 99)}


def _size(workload: Workload) -> GraphSize:
    info = load_model(workload.model).info
    return GraphSize(workload.width, workload.height, searched_range(info, workload.width, workload.disparity_range))


def _larger(workload: Workload) -> list[Workload]:
    """In rising order, so that the process's peak memory is that of the latest."""
    brief = replace(workload, frames=min(workload.frames, _SCALE_FRAMES))
    return [
        replace(brief, disparity_range=min(2 * workload.disparity_range, MAX_RANGE)),
        *(
            replace(brief, width=math.ceil(workload.width * side), height=math.ceil(workload.height * side))
            for side in (2, math.sqrt(10))
        ),
    ]


def _growth(row: dict[str, Any], base: dict[str, Any]) -> dict[str, Any]:
    sizes = ("width", "height", "disparity_range")
    return {name: row[name] for name in (*sizes, "total_ms", "ratio_to_sgbm", "peak_memory_mb")} | {
        "volume_growth": math.prod(row[name] / base[name] for name in sizes),
        "time_growth": row["total_ms"]["p50"] / base["total_ms"]["p50"],
        "memory_growth": row["peak_memory_mb"] / base["peak_memory_mb"],
    }


def _peak_memory() -> int:
    """Bytes. `getrusage` would report the parent's peak if that was higher."""
    return int(re.findall(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[0]) * 1024


def _processor() -> str:
    names: list[str] = re.findall(r"model name\s*:\s*(.+)", Path("/proc/cpuinfo").read_text())
    return names[0] if names else platform.machine()
