"""The node as launch actions, for the package's launch files and for your own."""

import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

from ament_index_python.packages import PackageNotFoundError, get_package_prefix, get_package_share_directory
from launch.action import Action
from launch.actions import (
    DeclareLaunchArgument,
    ExecuteProcess,
    OpaqueFunction,
    RegisterEventHandler,
    Shutdown,
    TimerAction,
)
from launch.event_handlers import OnProcessIO
from launch.logging import get_logger
from launch.substitution import Substitution
from launch.utilities import normalize_to_list_of_substitutions, perform_substitutions
from launch_ros.actions import Node

from stereo_depth_ros.bringup.plan import (
    ARGUMENTS,
    Plan,
    flag,
    given_arguments,
    make_plan,
    misspelt_arguments,
    refuse_unknown_arguments,
)
from stereo_depth_ros.bringup.view import frame_command, transform_arguments, view_frame
from stereo_depth_ros.errors import SettingsError, StereoError
from stereo_depth_ros.ros.dds import profile_environment
from stereo_depth_ros.ros.status import BAD_SETUP, READY
from stereo_depth_ros.settings import NODE_NAME

PACKAGE = "stereo_depth_ros"
CONFIG = Path(get_package_share_directory(PACKAGE), "config")
RESTART_SECONDS = 3.0


class StereoDepth(Action):  # type: ignore[misc]
    """What stereo.launch.py starts, with its arguments as keywords: values or substitutions.

    Of the surrounding file's arguments it takes only use_sim_time. PushRosNamespace, SetRemap and SetParameter apply.
    """

    def __init__(self, *, condition: Any = None, **arguments: Any) -> None:
        super().__init__(condition=condition)
        refuse_unknown_arguments(arguments)
        self._arguments = arguments

    def execute(self, context: Any) -> list[Action]:
        texts = {"use_sim_time": context.launch_configurations.get("use_sim_time", "")}
        texts |= {name: _text(value, context) for name, value in self._arguments.items() if value is not None}
        return [guarded(lambda context: stereo_actions(context, given_arguments(texts)))]


def _text(value: Any, context: Any) -> str:
    parts = value if isinstance(value, list | tuple) else [value]
    if any(isinstance(part, Substitution) for part in parts):
        return str(perform_substitutions(context, normalize_to_list_of_substitutions(parts)))
    return ",".join(map(str, parts))  # a roi, or two calibration files


def declarations(leave_out: Iterable[str] = ()) -> list[Action]:
    names = (name for name in ARGUMENTS if name not in leave_out)
    return [DeclareLaunchArgument(name, default_value="", description=ARGUMENTS[name]) for name in names]


def launch_arguments(context: Any) -> dict[str, str]:
    for warning in misspelt_arguments(context.launch_configurations):
        get_logger(NODE_NAME).warning(warning)
    return given_arguments(context.launch_configurations)


def guarded(create: Callable[[Any], list[Action]]) -> Action:
    """The actions that `create` gives for a launch context or, if it refuses, the end of the launch."""

    def attempt(context: Any) -> list[Action]:
        try:
            return create(context)
        except StereoError as error:
            return [failure(error)]

    return OpaqueFunction(function=attempt)


def failure(error: StereoError) -> Action:
    """Ends the launch with status 1.

    Only an exception gives that status. It must come from an event of its own: one that interrupts a launch file makes
    launch forget the processes above it in the file, which then run on as orphans.
    """

    def fail(context: Any) -> None:
        raise error

    return TimerAction(period=0.1, actions=[OpaqueFunction(function=fail)])


def process_options(context: Any) -> dict[str, Any]:
    """The whole environment is copied, for a process that starts after the surrounding group has ended."""
    return {"additional_env": {**context.environment, **profile_environment(context.environment)}, "output": "screen"}


def stereo_actions(
    context: Any,
    arguments: Mapping[str, str],
    command: Sequence[str] = ("stereo_depth",),
    when_ready: Iterable[Action] = (),
) -> list[Action]:
    """The node, and the demo camera and RViz if asked for. `when_ready` runs once the node has first started."""
    plan = make_plan(arguments, CONFIG / "cameras", context.launch_configurations.get("ros_namespace", ""))
    options = {"namespace": plan.namespace, **process_options(context)}
    actions = _restarting_node(command, plan, options, list(when_ready))
    if flag(arguments, "demo"):
        actions.append(_demo_camera(plan, options))
    if flag(arguments, "rviz"):
        actions += _view(plan, options, list(context.launch_configurations.get("ros_remaps", [])))
    return actions


def _restarting_node(
    command: Sequence[str], plan: Plan, options: dict[str, Any], when_ready: list[Action]
) -> list[Action]:
    was_ready = False
    log = b""

    def read_log(event: Any) -> list[Action] | None:
        nonlocal was_ready, log
        log = log[-len(READY) :] + event.text  # the word may come in two pieces
        if was_ready or READY.encode() not in log:
            return None
        was_ready = True
        return when_ready

    def on_exit(event: Any, context: Any) -> Action | None:
        if context.is_shutdown:
            return None
        # Once the node has run, its parameters are right. What it lacks now, such as a GPU, may come back.
        if event.returncode == BAD_SETUP and not was_ready:
            return failure(SettingsError(f"{NODE_NAME} cannot start. Its error is above."))
        get_logger(NODE_NAME).warning(f"{event.process_name} has ended. It restarts in {RESTART_SECONDS:g} s.")
        return None

    node = Node(
        package=PACKAGE,
        executable=command[0],
        arguments=list(command[1:]),
        name=NODE_NAME,
        parameters=[plan.parameters] if plan.parameters else None,
        remappings=plan.remappings,
        respawn=True,
        respawn_delay=RESTART_SECONDS,
        on_exit=on_exit,
        **options,
    )
    return [RegisterEventHandler(OnProcessIO(target_action=node, on_stdout=read_log, on_stderr=read_log)), node]


def _demo_camera(plan: Plan, options: dict[str, Any]) -> Action:
    if plan.settings.side_by_side or plan.settings.image_transport != "raw":
        raise SettingsError(
            "The demo camera sends two uncompressed images: leave out side_by_side and image_transport."
        )

    def on_exit(event: Any, context: Any) -> Action | None:
        if context.is_shutdown:
            return None
        reason = "The demo camera has ended."
        return failure(StereoError(reason)) if event.returncode else Shutdown(reason=reason)

    remappings = plan.remappings_from("image_rect")
    return Node(package=PACKAGE, executable="demo_camera", remappings=remappings, on_exit=on_exit, **options)


def _view(plan: Plan, options: dict[str, Any], outer_remappings: list[tuple[str, str]]) -> list[Action]:
    """RViz, and an upright fixed frame for it as soon as the camera's own frame is known."""
    for package in ("rviz2", "tf2_ros"):
        try:
            get_package_prefix(package)
        except PackageNotFoundError:
            name = f"ros-{os.environ.get('ROS_DISTRO', '$ROS_DISTRO')}-{package.replace('_', '-')}"
            raise SettingsError(f"rviz:=true needs {package}. Install it: sudo apt install {name}") from None
    printed = bytearray()

    def publish_frame(event: Any, context: Any) -> Action | None:
        if context.is_shutdown or event.returncode != 0:
            return None
        try:
            arguments = transform_arguments(printed.decode(), plan.namespace)
        except SettingsError as error:
            get_logger(NODE_NAME).error(str(error))
            return None
        return Node(
            package="tf2_ros",
            executable="static_transform_publisher",
            name="stereo_depth_view",
            arguments=arguments,
            remappings=outer_remappings,  # their group has ended by now
            **options,
        )

    listener = ExecuteProcess(
        cmd=frame_command(plan.namespace, outer_remappings), name="camera_frame", on_exit=publish_frame
    )
    clock = {name: value for name, value in plan.parameters.items() if name == "use_sim_time"}
    rviz = Node(
        package="rviz2",
        executable="rviz2",
        arguments=["-d", str(CONFIG / "stereo_depth.rviz"), "-f", view_frame(plan.namespace)],
        parameters=[clock] if clock else None,
        **options,
    )
    collect = OnProcessIO(target_action=listener, on_stdout=lambda event: printed.extend(event.text))
    return [rviz, RegisterEventHandler(collect), listener]
