"""Finds the topics of a bag that hold the true depth, and the camera's own."""

from __future__ import annotations

import re

from stereo_depth_ros.bags.messages import CLOUD, COMPRESSED_IMAGE, DISPARITY_IMAGE, IMAGE
from stereo_depth_ros.bags.reader import Bag
from stereo_depth_ros.replay.depth_messages import is_depth_image
from stereo_depth_ros.replay.topics import StereoTopics, named_topic

TYPES = (IMAGE, COMPRESSED_IMAGE, DISPARITY_IMAGE, CLOUD)
_CALLED_TRUTH = re.compile(r"truth|(?<![a-z])gt(?![a-z])", re.IGNORECASE)
CALLED_DISPARITY = re.compile(r"dispar|(?<![a-z])disp(?![a-z])", re.IGNORECASE)
_NOT_A_DISTANCE = re.compile(r"confidence|label|segment|semantic|instance|mask", re.IGNORECASE)
_STEREO_OUTPUT = re.compile(
    r"(^|/)(disparity|disparity_image|points2|depth/color/points|points2_\w+|depth/image_rect(_raw)?|\w+_registered|aligned_depth_to_\w+/\w+)"
    r"(/compressedDepth)?$"
)
"""The estimates of stereo_image_proc, RealSense, ZED and this node, which are the truth only if the user says so."""


def find_truth(bag: Bag, given: str | None, camera: StereoTopics, notes: list[str]) -> str | None:
    """The topic that the user names, or the only one that can serve."""
    if given:
        return None if given.lower() == "none" else named_topic(bag, given, *TYPES)
    offered = _depth_topics(bag, camera)
    estimates = list(filter(_is_an_estimate, offered))
    offered = [topic for topic in offered if topic not in estimates]
    if estimates and not offered:
        notes.append(
            f"No truth is used, since these are another matcher's estimates: {', '.join(estimates)}. "
            "To score against one all the same, name it with --truth."
        )
    offered = list(filter(_CALLED_TRUTH.search, offered)) or offered
    if len(offered) > 1:
        notes.append(
            f"No truth is used, since several topics could be it. Name one with --truth: {', '.join(offered)}."
        )
    elif offered and not _CALLED_TRUTH.search(offered[0]):
        notes.append(f"{offered[0]} is taken as the truth. If it is only another estimate, pass --truth none.")
    return offered[0] if len(offered) == 1 else None


def find_camera_depth(
    bag: Bag, given: str | None, camera: StereoTopics, truth: str | None, notes: list[str]
) -> str | None:
    """The topic that the user names, or the only other matcher's estimate. Its copies in other forms do not count."""
    if given:
        return None if given.lower() == "none" else named_topic(bag, given, *TYPES)
    estimates = [topic for topic in _depth_topics(bag, camera) if _is_an_estimate(topic)]
    if truth in estimates:
        return None

    def distance_from_the_source(topic: str) -> tuple[bool, ...]:
        type = bag.types[topic]
        return type == CLOUD, "aligned_depth_to" in topic, type == COMPRESSED_IMAGE, type == DISPARITY_IMAGE

    nearest = min(map(distance_from_the_source, estimates), default=None)
    estimates = [topic for topic in estimates if distance_from_the_source(topic) == nearest]
    if len(estimates) > 1:
        notes.append(f"To score the camera's own depth too, name one with --camera-depth: {', '.join(estimates)}.")
    return estimates[0] if len(estimates) == 1 else None


def _depth_topics(bag: Bag, camera: StereoTopics) -> list[str]:
    return bag.topics_of(DISPARITY_IMAGE, CLOUD) + [
        topic
        for topic in bag.topics_of(IMAGE, COMPRESSED_IMAGE)
        if topic not in camera and _is_named_as_a_map(topic) and is_depth_image(bag.first(topic))
    ]


def _is_named_as_a_map(topic: str) -> bool:
    depth = re.search("depth(?!ai)", topic.replace("stereo_depth/", "/"), re.IGNORECASE)
    return bool(depth or CALLED_DISPARITY.search(topic) or _CALLED_TRUTH.search(topic)) and not (
        _NOT_A_DISTANCE.search(topic)
    )


def _is_an_estimate(topic: str) -> bool:
    return bool(_STEREO_OUTPUT.search(topic)) and not _CALLED_TRUTH.search(topic)
