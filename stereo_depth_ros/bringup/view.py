"""RViz's fixed frame.

An optical frame has y down, and RViz turns its view about z. So the view gets a frame of its own, with x forward and z
up. As a child of the camera's frame it needs no other TF, and cannot contradict a robot's.
"""

from collections.abc import Sequence

from stereo_depth_ros.bringup.plan import absolute
from stereo_depth_ros.errors import SettingsError
from stereo_depth_ros.messages.outputs import DEPTH_INFO, TOPICS

_UPRIGHT_IN_OPTICAL = {"--qx": "0.5", "--qy": "-0.5", "--qz": "0.5", "--qw": "0.5"}


def view_frame(namespace: str) -> str:
    return f"{namespace}/stereo_depth_view".lstrip("/")


def frame_command(namespace: str, remappings: Sequence[tuple[str, str]] = ()) -> list[str]:
    """Waits for the node's first output, prints its frame and a line of dashes, and ends."""
    topic = absolute(DEPTH_INFO, namespace)
    topic = next((absolute(new, namespace) for old, new in remappings if absolute(old, namespace) == topic), topic)
    options = ["--once", "--no-daemon", "--no-lost-messages", "--qos-reliability", "reliable"]
    return ["ros2", "topic", "echo", *options, "--field", "header.frame_id", topic, TOPICS[DEPTH_INFO]]


def transform_arguments(printed: str, namespace: str) -> list[str]:
    """For tf2_ros's static_transform_publisher, from what `frame_command` printed."""
    camera = printed.partition("\n---")[0].rpartition("\n")[2].strip().lstrip("/")
    if not camera:
        raise SettingsError("The left image has no frame_id, so RViz cannot show the cloud. Set it in the driver.")
    options = {**_UPRIGHT_IN_OPTICAL, "--frame-id": camera, "--child-frame-id": view_frame(namespace)}
    return [word for option in options.items() for word in option]
