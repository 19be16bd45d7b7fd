"""Finds the stereo camera among a bag's topics."""

from __future__ import annotations

import re
import shlex
from difflib import SequenceMatcher
from itertools import permutations
from typing import NamedTuple

from stereo_depth_ros.bags.messages import CAMERA_INFO, COMPRESSED_IMAGE, IMAGE
from stereo_depth_ros.bags.reader import Bag
from stereo_depth_ros.errors import DataError
from stereo_depth_ros.settings import Settings

_NOT_A_VIEW = re.compile(r"depth(?!ai)|disparity|confidence|label|segment|mask|truth", re.IGNORECASE)
_SIDES = {"left": "right", "l": "r", "lcam": "rcam"}
_RAW = {"raw", "unrect", "unrectified", "distorted"}


class StereoTopics(NamedTuple):
    left: str | None = None
    right: str | None = None
    left_info: str | None = None
    right_info: str | None = None


def named_topic(bag: Bag, name: str, *types: str) -> str:
    """The topic that the user means, with or without its leading slash or `/compressed`."""
    offered = bag.topics_of(*types)
    for ending in ("", "/compressed"):
        for topic in offered:
            if topic.strip("/") == name.strip().strip("/") + ending:
                return topic
    kinds = " or ".join(type.rpartition("/")[2] for type in types)
    raise DataError(
        f"{bag.path} has no {kinds} messages on {name}. It has them on: {', '.join(offered) or 'no topic'}."
    )


def is_rectified(topic: str) -> bool:
    return bool(re.search(r"(?<![a-z])(?<!not_)(?<!non_)rect(ified)?(?![a-z])", topic, re.IGNORECASE))


def _is_raw(topic: str) -> bool:
    """`image_rect_raw` is rectified: there, raw means uncompressed."""
    return not is_rectified(topic) and bool(_RAW & set(_words(topic)))


def _without_kind(topic: str) -> list[str]:
    return [word for word in _words(topic) if word.isalnum() and word not in {*_RAW, "rect", "rectified"}]


def _words(topic: str) -> list[str]:
    return [word.lower() for word in re.findall(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])|\d+|.", topic)]


def _camera_of(left: str, right: str) -> str | None:
    """If the names differ as left and right or as neighbouring numbers do: `left` up to that difference."""
    words = _words(left), _words(right)
    if len(words[0]) != len(words[1]):
        return None
    differing = [(index, a, b) for index, (a, b) in enumerate(zip(*words, strict=True)) if a != b]
    if differing and all(_SIDES.get(a) == b or ((a + b).isdigit() and int(b) == int(a) + 1) for _, a, b in differing):
        return "".join(words[0][: differing[0][0] + 1])
    return None


def info_topic(bag: Bag, image: str, partner: str | None = None, raw: bool = False) -> str | None:
    """The CameraInfo beside an image topic or, failing that, the one whose name is most like it and not `partner`.

    A driver may give two, as `camera_info` and `camera_info_raw`. The image's name picks, or else `raw`.
    """
    infos = bag.topics_of(CAMERA_INFO)
    namespace = "".join(re.sub(r"/compressed(Depth)?$", "", image).rpartition("/")[:2])
    closest = f"{namespace}camera_info"
    own = set(_words(image)) - set(_words(partner or image))
    twins = [info for info in infos if _without_kind(info) == _without_kind(closest)]
    if partner and (not twins or partner.startswith(namespace)):
        likely = [info for info in infos if own <= set(_words(info))]
        closest = max(likely, key=lambda info: SequenceMatcher(None, info, image).ratio(), default="")
        twins = [info for info in likely if _without_kind(info) == _without_kind(closest)]
    raw = (raw or _is_raw(image)) and not is_rectified(image)
    return max(
        twins,
        key=lambda info: (_is_raw(info) == raw, is_rectified(info) == is_rectified(image), info == closest),
        default=None,
    )


def find_topics(bag: Bag, given: StereoTopics, settings: Settings) -> StereoTopics:
    """Completes what the user has named. A choice between cameras is the user's."""
    left, right = (name and named_topic(bag, name, IMAGE, COMPRESSED_IMAGE) for name in given[:2])
    images = bag.topics_of(IMAGE, COMPRESSED_IMAGE)
    views = [topic for topic in images if not _NOT_A_VIEW.search(topic.replace("stereo_depth", ""))] or images
    if settings.side_by_side:
        if not left and len(views) != 1:
            raise DataError(f"Name the side-by-side topic with --left: {', '.join(views) or 'the bag has no images'}.")
        left, right = left or views[0], None
        sides = f"{left.rpartition('/')[0]}/left/image", f"{left.rpartition('/')[0]}/right/image"
    else:
        if not (left and right):
            left, right = _choose(bag, images if left or right else views, left, right, settings)
        if left == right:
            raise DataError(f"--left and --right both name {left}.")
        sides = left, right
    infos = [
        named_topic(bag, name, CAMERA_INFO) if name else info_topic(bag, image, partner, settings.rectify)
        for name, image, partner in zip(given[2:], sides, sides[::-1], strict=True)
    ]
    if settings.calibration_file:
        return StereoTopics(left, right)
    if None in infos:
        offered = ", ".join(bag.topics_of(CAMERA_INFO))
        fix = f"Name two of {offered} with --left-info and --right-info, or pass" if offered else "Pass"
        raise DataError(f"No CameraInfo was found for {sides[infos.index(None)]}. {fix} --calibration FILE.")
    return StereoTopics(left, right, *infos)


def _choose(bag: Bag, views: list[str], left: str | None, right: str | None, settings: Settings) -> tuple[str, str]:
    cameras: dict[str, list[tuple[str, str]]] = {}
    for pair in permutations(views, 2):
        if (camera := _camera_of(*pair)) and left in (None, pair[0]) and right in (None, pair[1]):
            cameras.setdefault(camera, []).append((pair[0], pair[1]))

    def preference(pair: tuple[str, str]) -> tuple[bool, bool, bool]:
        compressed = bag.types[pair[0]] == COMPRESSED_IMAGE
        as_set = is_rectified(pair[0]) != settings.rectify, compressed == (settings.image_transport == "compressed")
        return *as_set, "color" in pair[0]

    if len(cameras) == 1:
        return max(*cameras.values(), key=preference)
    if cameras:
        pairs = (pair for pairs in cameras.values() for pair in pairs)
        lines = "".join(f"\n  --left {shlex.quote(a)} --right {shlex.quote(b)}" for a, b in pairs)
        raise DataError(f"{bag.path} holds several stereo pairs. Choose one:{lines}")
    if not views:
        raise DataError(f"{bag.path} holds no images, only {', '.join(sorted(bag.types))}.")
    raise DataError(
        f"No left and right topics were recognised among {', '.join(views)}. Name them with --left and --right or, "
        "if one image holds both views, pass --param side_by_side:=true."
    )
