"""The `stereo_depth_bag_camera` executable: finds a bag's camera for replay.launch.py, as `stereo-depth replay` does.

It is a process of its own because it needs rosbags, which the Python of `ros2 launch` may lack.
"""

import json
import re
import sys
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from stereo_depth_ros.bags.messages import COMPRESSED_IMAGE
from stereo_depth_ros.bags.reader import Bag
from stereo_depth_ros.bringup.plan import Plan, absolute, make_plan
from stereo_depth_ros.errors import DataError, StereoError
from stereo_depth_ros.messages.outputs import TOPICS
from stereo_depth_ros.replay.source import Source
from stereo_depth_ros.replay.topics import StereoTopics, find_topics
from stereo_depth_ros.sync.stamps import SIDES

_ARGUMENTS = ("left_image", "right_image", "left_info", "right_info")  # in the order of StereoTopics
_ARGUMENT_OF_OPTION = {
    "--left-info": "left_info:=",
    "--right-info": "right_info:=",
    "--left": "left_image:=",
    "--right": "right_image:=",
    "--calibration": "calibration_file:=",
    "--param ": "",
}


def survey(bag_path: str, arguments: Mapping[str, str], presets: str, outer_namespace: str = "") -> dict[str, Any]:
    """`arguments` are for stereo.launch.py, `camera` is for bag_node, and `play` follows `ros2 bag play`."""
    plan = make_plan(arguments, Path(presets), outer_namespace)
    with Bag(bag_path) as bag:
        if bag.path.suffix == ".bag" or any(bag.path.glob("*.bag")):
            raise DataError(f"{bag.path} is a ROS 1 bag, which ROS 2 cannot play. `stereo-depth replay` reads it.")
        topics = find_topics(bag, _named_topics(arguments, plan), plan.settings)
        rectify = Source(bag, topics, plan.settings, bag.start, bag.end).settled(plan.settings).rectify
    found = {name: absolute(topic, "/") for name, topic in zip(_ARGUMENTS, topics, strict=True) if topic}
    # A recording of the node's outputs or of the clock would mix with the live ones.
    live = {"/clock", *(absolute(topic, plan.namespace) for topic in TOPICS)} - set(found.values())
    played = sorted(topic for topic in bag.types if absolute(topic, "/") not in live)
    transport = "compressed" if bag.types[topics.left or ""] == COMPRESSED_IMAGE else "raw"
    return {
        "arguments": {**found, "rectify": arguments.get("rectify", str(rectify)), "image_transport": transport},
        "camera": {"path": str(bag.path.resolve()), "topics": topics},
        "play": [str(bag.path.resolve()), *(["--topics", *played] if len(played) < len(bag.types) else [])],
    }


def _named_topics(arguments: Mapping[str, str], plan: Plan) -> StereoTopics:
    named = {name for name in _ARGUMENTS if name in arguments or "camera" in arguments}
    named |= {f"{side}_image" for side in SIDES if f"{side}_namespace" in arguments}
    return StereoTopics(
        *(absolute(plan.topics[name], plan.namespace) if name in named else None for name in _ARGUMENTS)
    )


def in_launch_terms(message: str) -> str:
    """A message of `stereo-depth replay`, with its options named as launch arguments."""
    for option, argument in _ARGUMENT_OF_OPTION.items():
        message = message.replace(option, argument)
    return re.sub(r":= (?!and |or[ ,])", ":=", message)


def main() -> None:
    """The arguments of `survey` as JSON on standard input; its result on standard output."""
    try:
        json.dump(survey(**json.load(sys.stdin)), sys.stdout)
    except StereoError as error:
        sys.exit(in_launch_terms(str(error)))
