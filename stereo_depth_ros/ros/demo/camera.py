"""The `demo_camera` executable: the Motorcycle pair, unscaled, with its true calibration."""

from typing import Any

from stereo_depth_ros.errors import SettingsError
from stereo_depth_ros.ros.process import run_executable, spin

_FASTEST = 1000.0


def create_camera(namespace: str | None = None) -> Any:
    from rcl_interfaces.msg import ParameterDescriptor
    from rclpy.node import Node

    from stereo_depth_ros.ros.camera import StillCamera
    from stereo_depth_ros.ros.demo.motorcycle import RIG, load_scene

    scene = load_scene()
    node = Node("demo_camera", namespace=namespace)
    descriptor = ParameterDescriptor(description="Pairs a second.", read_only=True, dynamic_typing=True)
    rate = node.declare_parameter("rate", 5.0, descriptor).value
    if not (isinstance(rate, int | float) and 0 < rate <= _FASTEST):
        raise SettingsError(f"rate must be above 0 and at most {_FASTEST:g}, not {rate!r}.")
    node.create_timer(1 / rate, StillCamera(node, scene.left, scene.right, RIG).publish)
    return node


def main() -> None:
    run_executable(lambda arguments: spin(create_camera, arguments))


if __name__ == "__main__":
    main()
