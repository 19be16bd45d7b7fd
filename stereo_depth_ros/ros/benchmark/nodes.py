"""The benchmark's other processes: a bare node to compare with, and a subscriber."""

import time
from array import array
from typing import Any

from rclpy.node import Node
from sensor_msgs.msg import Image, PointCloud2
from std_msgs.msg import Header
from stereo_msgs.msg import DisparityImage

from stereo_depth_ros.messages.outputs import DISPARITY, POINTS
from stereo_depth_ros.ros.diagnostics import Diagnostics
from stereo_depth_ros.ros.process import run_executable, spin
from stereo_depth_ros.ros.statistics import Statistics
from stereo_depth_ros.sync.stamps import stamp_of

RECEIPTS = "receipts"


def _add_bare(node: Node) -> None:
    """Answers each pair with a disparity image and a cloud of its size, which it never fills or copies."""
    statistics, diagnostics = Statistics(), Diagnostics(node)
    disparity, cloud = DisparityImage(), PointCloud2()
    disparities, clouds = (
        node.create_publisher(DisparityImage, DISPARITY, 5),
        node.create_publisher(PointCloud2, POINTS, 5),
    )
    waiting: list[Any] = []

    def receive(image: Any) -> None:
        if not waiting or waiting[0].header.stamp != image.header.stamp:
            waiting[:] = [image]
            return
        start, pixels = time.monotonic(), image.width * image.height
        if len(cloud.data) != 16 * pixels:
            disparity.image.data, cloud.data = array("B", b"\1") * (4 * pixels), array("B", b"\1") * (16 * pixels)
        disparity.header = cloud.header = waiting.pop().header
        disparities.publish(disparity)
        clouds.publish(cloud)
        latency, age = time.monotonic() - start, node.get_clock().now().nanoseconds - stamp_of(image)
        statistics.sample({"latency (ms)": latency * 1e3, "image age (ms)": age / 1e6})

    for side in ("left", "right"):
        node.create_subscription(Image, f"{side}/image_rect", receive, 5)
    node.create_timer(1.0, lambda: diagnostics.publish([], "Bare.", statistics.values()))


def _add_subscriber(node: Node) -> None:
    """Takes disparity and cloud, and gives each cloud's header back as a receipt."""
    receipts = node.create_publisher(Header, RECEIPTS, 1000)
    node.create_subscription(DisparityImage, DISPARITY, lambda _: None, 5)
    node.create_subscription(PointCloud2, POINTS, lambda cloud: receipts.publish(cloud.header), 5)


def _create_node() -> Node:
    node = Node("benchmark")
    {"bare": _add_bare, "subscriber": _add_subscriber}[node.declare_parameter("role", "bare").value](node)
    return node


if __name__ == "__main__":
    run_executable(lambda arguments: spin(_create_node, arguments))
