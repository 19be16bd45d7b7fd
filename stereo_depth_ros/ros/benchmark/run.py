"""What the node costs around the network. `stereo-depth bench --node` prints it."""

import tempfile
from functools import partial
from pathlib import Path
from statistics import median
from typing import Any

from stereo_depth_ros.inference.trivial import write_trivial_model
from stereo_depth_ros.ros import require_ros
from stereo_depth_ros.ros.child import NODE, keep_to_localhost
from stereo_depth_ros.ros.process import start_ros

LARGE, SMALL = (1280, 720), (640, 480)


def run(model: str = "default", backend: str = "auto", scale: float = 1.0) -> dict[str, Any]:
    """Overhead, delivery and each form of input with a trivial model; the age of clouds and the start with `model`.

    `scale` multiplies the number of frames. Everything stays on this machine.
    """
    require_ros()
    namespace = keep_to_localhost()
    start_ros([])
    import rclpy

    from stereo_depth_ros.ros.benchmark import nodes as benchmark_nodes
    from stereo_depth_ros.ros.benchmark.processes import testbed
    from stereo_depth_ros.ros.camera import NODE_PARAMETERS

    figures: dict[str, Any] = {}
    try:
        with tempfile.TemporaryDirectory() as folder:
            trivial = {"model": str(write_trivial_model(Path(folder, "trivial.onnx"))), "backend": backend}
            with testbed(f"{namespace}/large", LARGE, NODE, trivial) as ours:
                with testbed(f"{namespace}/bare", LARGE, benchmark_nodes.__name__, {"role": "bare"}) as bare:
                    figures["overhead_1280x720"] = _overhead(ours, bare, round(40 * scale))
                figures["delivery_1280x720_15_hz"] = _delivery(ours, 15, round(120 * scale))
            with testbed(f"{namespace}/small", SMALL, NODE, trivial) as ours:
                figures["delivery_640x480_30_hz"] = _delivery(ours, 30, round(180 * scale))
            latencies = figures["callback_to_published_ms"] = {}
            for name, size in (("640x480", SMALL), ("1280x720", LARGE)):
                for form in NODE_PARAMETERS:
                    with testbed(f"{namespace}/{form}_{name}", size, NODE, trivial, form) as ours:
                        latencies[f"{form}_{name}"] = _latency(ours, round(30 * scale))
        with testbed(f"{namespace}/model", SMALL, NODE, {"model": model, "backend": backend}) as ours:
            figures["first_cloud_640x480_s"] = ours.first_cloud_seconds
            figures["fast_camera_640x480"] = _age(ours, max(2, round(15 * scale)))
    finally:
        rclpy.try_shutdown()
    return figures


def _overhead(ours: Any, bare: Any, frames: int) -> dict[str, Any]:
    """In turns, one pair at a time, so that both meet the same machine."""
    for each in (ours, bare):
        each.begin()
    for _ in range(frames):
        ours.round_trip()
        bare.round_trip()
    for each in (ours, bare):
        each.wait(partial(len, each.ages))
    reports = ours.report(), bare.report()
    spans = {
        "callback_to_published": [float(report["latency (ms)"]) for report in reports],
        "sent_to_published": [float(report["image age (ms)"]) for report in reports],
        "sent_to_subscriber": [1e3 * median(each.ages) for each in (ours, bare)],
    }
    return {name: {"node_ms": node, "bare_ms": least, "ratio": node / least} for name, (node, least) in spans.items()}


def _latency(ours: Any, frames: int) -> float:
    for _ in range(frames):
        ours.round_trip()
    return float(ours.report()["latency (ms)"])


def _delivery(ours: Any, rate: float, pairs: int) -> dict[str, Any]:
    ours.begin()
    before = int(ours.report()["pairs published"])
    sent = ours.stream(rate, lambda sent: sent >= pairs)
    ours.drain()
    published = int(ours.report()["pairs published"]) - before
    received = len(ours.ages)
    return {"pairs_sent": sent, "clouds_published": published, "clouds_received": received, "share": received / sent}


def _age(ours: Any, clouds: int) -> dict[str, Any]:
    """A camera ten times faster than the network, or as fast as this process can send."""
    ours.stream(10, lambda _: len(ours.ages) >= 4)
    rate = 10 / (max(float(ours.report()["inference (ms)"]), 1.0) / 1e3)
    ours.begin()
    sent = ours.stream(rate, lambda _: len(ours.ages) >= clouds)
    ages = ours.ages.copy()
    inference = float(ours.report()["inference (ms)"])
    return {
        "pairs_per_cloud": sent / len(ages),
        "inference_ms": inference,
        "median_age_in_inference_times": 1e3 * median(ages) / inference,
        "greatest_age_in_inference_times": 1e3 * max(ages) / inference,
    }
