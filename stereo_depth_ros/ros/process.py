"""A process that runs one node: the DDS profile before ROS starts, and exit status 0 on Ctrl-C or SIGTERM."""

import os
import signal
import sys
from collections.abc import Callable
from typing import Any

from stereo_depth_ros.errors import SettingsError, StereoError
from stereo_depth_ros.ros.dds import profile_environment
from stereo_depth_ros.ros.segments import remove_dead_segments

_STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM)
_SIGNAL_POLL_SECONDS = 0.2  # Python runs a signal's handler only between waits


def start_ros(arguments: list[str]) -> None:
    """rclpy.init, with the profile and without rclpy's signal handlers, which pull the context from under a thread."""
    remove_dead_segments()
    os.environ.update(profile_environment(os.environ))
    import rclpy
    from rclpy.signals import SignalHandlerOptions

    try:
        rclpy.init(args=arguments, signal_handler_options=SignalHandlerOptions.NO)
    except RuntimeError as error:
        raise SettingsError(f"ROS cannot start: {' '.join(str(error).split())}") from error


def spin(create_node: Callable[[], Any], arguments: list[str]) -> None:
    """Until a signal comes. `create_node` does the slow imports, so that a signal during them is clean too."""
    signals: list[int] = []
    for number in _STOP_SIGNALS:
        signal.signal(number, lambda received, _: signals.append(received))
    start_ros(arguments)
    import rclpy
    from rclpy.executors import SingleThreadedExecutor

    try:
        node = create_node()
        try:
            executor = SingleThreadedExecutor()
            executor.add_node(node)
            while not signals:
                executor.spin_once(timeout_sec=_SIGNAL_POLL_SECONDS)
        finally:
            node.destroy_node()
    finally:
        # ros2 launch passes on the Ctrl-C that the terminal has already sent.
        for number in _STOP_SIGNALS:
            signal.signal(number, signal.SIG_IGN)
        rclpy.try_shutdown()


def run_executable(run: Callable[[list[str]], None]) -> None:
    """For an entry point: a failure that the user can fix is one line and exit status 1."""
    try:
        run(sys.argv)
    except (StereoError, OSError) as error:
        sys.exit(f"Error: {error}")
