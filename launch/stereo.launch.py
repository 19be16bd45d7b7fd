"""The stereo_depth node, optionally with a demo camera and RViz. `--show-args` lists the arguments."""

from launch.actions import GroupAction

from launch import LaunchDescription
from stereo_depth_ros.bringup.actions import declarations, guarded, launch_arguments, stereo_actions


def generate_launch_description():
    start = guarded(lambda context: stereo_actions(context, launch_arguments(context)))
    # The group keeps these names from a launch file that includes this one.
    return LaunchDescription([GroupAction([*declarations(), start])])
