"""The node on a playing bag, in simulated time. It also takes the arguments of stereo.launch.py."""

import json
import math
import subprocess
from pathlib import Path

from ament_index_python.packages import get_package_prefix
from launch.actions import DeclareLaunchArgument, ExecuteProcess, GroupAction, Shutdown, TimerAction

from launch import LaunchDescription
from stereo_depth_ros.bringup.actions import (
    CONFIG,
    PACKAGE,
    declarations,
    failure,
    guarded,
    launch_arguments,
    process_options,
    stereo_actions,
)
from stereo_depth_ros.bringup.plan import flag
from stereo_depth_ros.errors import DataError, SettingsError

SECONDS_FOR_LAST_PAIR = 5.0


def generate_launch_description():
    arguments = [
        DeclareLaunchArgument("bag", description="A ROS 2 bag: its folder, or one .mcap or .db3 file."),
        DeclareLaunchArgument("rate", default_value="1.0", description="Times real time."),
        DeclareLaunchArgument("loop", default_value="false", description="true plays the bag again and again."),
        DeclareLaunchArgument("delay", default_value="3.0", description="Seconds for DDS to connect the player."),
        *declarations(leave_out=("demo", "use_sim_time")),
    ]
    return LaunchDescription([GroupAction([*arguments, guarded(start)])])


def start(context):
    values = context.launch_configurations
    options = ["--clock", "100", "--rate", positive(values, "rate"), "--delay", positive(values, "delay")]
    options += ["--loop"] if flag(values, "loop") else []
    arguments = launch_arguments(context) | {"use_sim_time": "true", "demo": "false"}
    found = survey(
        bag_path=values["bag"],
        arguments=arguments,
        presets=str(CONFIG / "cameras"),
        outer_namespace=values.get("ros_namespace", ""),
    )

    def finish(event, context):
        if context.is_shutdown:
            return None
        if event.returncode:
            return failure(DataError("ros2 bag play has failed. Its error is above."))
        if flag(arguments, "rviz"):
            return None
        return TimerAction(period=SECONDS_FOR_LAST_PAIR, actions=[Shutdown(reason="the bag has ended")])

    command = ["ros2", "bag", "play", *found["play"], *options]
    player = ExecuteProcess(cmd=command, name="bag", on_exit=finish, **process_options(context))
    node = ["stereo_depth_for_bag", json.dumps(found["camera"])]
    return stereo_actions(context, arguments | found["arguments"], node, when_ready=[player])


def positive(values, name):
    try:
        if 0 < float(values[name]) < math.inf:
            return values[name]
    except ValueError:
        pass
    raise SettingsError(f"{name} must be a number above 0, not {values[name]!r}.")


def survey(**request):
    executable = Path(get_package_prefix(PACKAGE), "lib", PACKAGE, "stereo_depth_bag_camera")
    result = subprocess.run([executable], input=json.dumps(request), capture_output=True, text=True)
    if result.returncode:
        raise DataError(result.stderr.strip())
    return json.loads(result.stdout)
