"""The input topics. Each subscription suits whoever publishes, and can say why it hears nothing."""

import difflib
import time
from collections.abc import Callable
from functools import partial
from typing import Any

from rclpy.node import Node
from rclpy.qos import QoSProfile

from stereo_depth_ros.ros.messages import CAMERA_INFO, COMPRESSED_IMAGE, IMAGE, message_class
from stereo_depth_ros.ros.qos import POLICIES, SUBSCRIPTION_OPTIONS, checked_overrides, declare_subscription_policies
from stereo_depth_ros.settings import Settings
from stereo_depth_ros.sync.stamps import SIDES, Side, stamp_of

_SUGGESTIONS = 4
_LOOK_SECONDS = 0.5  # between looks at the publishers, once there are any
_SILENCE_SECONDS = 3.0
_LATE_INFO_SECONDS = 1.0  # after the first images
_INFO_DEPTH = 5

Callback = Callable[[Side, Any], None]


class Subscriptions:
    def __init__(self, node: Node, settings: Settings, on_image: Callback, on_info: Callback) -> None:
        self._infos: list[_Subscription] = []
        self._raw_infos: dict[_Subscription, _Subscription] = {}
        for side in () if settings.calibration_file else SIDES:
            self._subscribe_to_info(node, f"{side}/camera_info", settings.rectify, partial(on_info, side))
        name, kind = "image_raw" if settings.rectify else "image_rect", IMAGE
        if settings.image_transport == "compressed":
            name, kind = f"{name}/compressed", COMPRESSED_IMAGE
        self._images = [
            _Subscription(
                node, _image_topic(node, f"{side}/{name}"), kind, settings.queue_size, partial(on_image, side)
            )
            for side in SIDES[: 1 if settings.side_by_side else 2]
        ]
        self._all = [*self._images, *self._infos]
        self.topics = [each.topic for each in self._all]

    def _subscribe_to_info(self, node: Node, name: str, raw: bool, callback: Callable[[Any], None]) -> None:
        """Where a driver also has `camera_info_raw`, its `camera_info` is of the rectified images."""
        raw_name = f"{node.resolve_topic_name(name)}_raw"

        def unless_replaced(message: Any) -> None:
            if not (raw and node.count_publishers(raw_name)):
                callback(message)

        self._infos.append(_Subscription(node, name, CAMERA_INFO, _INFO_DEPTH, unless_replaced))
        if raw:
            self._raw_infos[self._infos[-1]] = _Subscription(node, raw_name, CAMERA_INFO, _INFO_DEPTH, callback)

    @property
    def images_come(self) -> bool:
        return all(each.first_heard and not each.is_silent for each in self._images)

    def follow_publishers(self) -> None:
        """Call several times a second."""
        for each in (*self._all, *self._raw_infos.values()):
            each.follow_publishers()

    def silences(self) -> dict[str, str | None]:
        """For each topic, why nothing arrives; None where all is well. One CameraInfo is enough."""
        now = time.monotonic()
        overdue = all(now - (each.first_heard or now) > _LATE_INFO_SECONDS for each in self._images)
        silent = [each for each in self._images if each.is_silent]
        unheard = [
            each for each in self._infos if not (each.first_heard or self._raw_infos.get(each, each).first_heard)
        ]
        silent += [each for each in unheard if overdue or each.is_silent]
        return {each.topic: each.explain_silence(self._all) if each in silent else None for each in self._all}


def _image_topic(node: Node, name: str) -> str:
    """As in image_transport, remapping an image's topic takes its /compressed along."""
    base = name.removesuffix("/compressed")
    is_remapped = node.resolve_topic_name(name) != node.resolve_topic_name(name, only_expand=True)
    return name if base == name or is_remapped else f"{node.resolve_topic_name(base)}/compressed"


class _Subscription:
    """No one profile serves every camera: best effort loses large images and latched messages, and anything stronger
    gets nothing from a best-effort publisher. So this starts weak, and then takes what all its publishers offer.
    """

    def __init__(self, node: Node, topic: str, kind: str, depth: int, callback: Callable[[Any], None]) -> None:
        self.topic: str = node.resolve_topic_name(topic)
        self.kind = kind
        self.first_heard: float | None = None
        self._last_heard = time.monotonic()
        self._node, self._name, self._depth, self._callback = node, topic, depth, callback
        self._subscriptions: dict[int, Any] = {}  # by generation; the old one stays until the new one delivers
        self._generation = self._delivering = 0
        self._stamp = -1
        self._possible_repeats = 0
        self._next_look = 0.0
        with checked_overrides(self.topic):
            self._fixed = declare_subscription_policies(node, self.topic)
            self._subscribe({policy: weak for policy, (weak, _) in POLICIES.items()} | self._fixed)

    @property
    def is_silent(self) -> bool:
        return time.monotonic() - self._last_heard > _SILENCE_SECONDS

    def follow_publishers(self) -> None:
        for generation in [number for number in self._subscriptions if number != self._generation]:
            if generation != self._delivering:
                self._node.destroy_subscription(self._subscriptions.pop(generation))
        now = time.monotonic()
        if now < self._next_look:
            return
        offers = self._offers()
        if offers:
            self._next_look = now + _LOOK_SECONDS
            wanted = {
                policy: strong if all(getattr(offer, policy) == strong for offer in offers) else weak
                for policy, (weak, strong) in POLICIES.items()
            } | self._fixed
            if wanted != self._policies:
                self._subscribe(wanted)

    def explain_silence(self, others: list["_Subscription"]) -> str:
        """Why nothing arrives, as far as the ROS graph shows. `others` are all the node's inputs."""
        opening = f"Nothing {'more ' if self.first_heard else ''}arrives on {self.topic}"
        offers = self._offers()
        for policy, (weak, strong) in POLICIES.items():
            if self._policies[policy] == strong and any(getattr(offer, policy) == weak for offer in offers):
                return f"{opening}: its publisher is {weak.name}, but qos_overrides asks for {strong.name}."
        if offers:
            return f"{opening}, though it has a publisher."
        published = self._published_elsewhere({other.topic for other in others if other.first_heard})
        if self.topic in published:
            cause = f"it carries {published.pop(self.topic)}, not {self.kind}"
        else:
            cause = "it has no publisher"
        kinds = (CAMERA_INFO,) if self.kind == CAMERA_INFO else (IMAGE, COMPRESSED_IMAGE)
        similar = difflib.get_close_matches(
            self.topic, [name for name, kind in published.items() if kind in kinds], _SUGGESTIONS, cutoff=0
        )
        if not similar:
            return f"{opening}: {cause}, and no similar topic exists. Is the camera running, in this ROS_DOMAIN_ID?"
        listed = ", ".join(name + self._setting_for(name, published[name]) for name in similar)
        return f"{opening}: {cause}. Similar topics: {listed}."

    def _setting_for(self, name: str, kind: str) -> str:
        if kind != self.kind:
            return f" (needs image_transport:={'raw' if kind == IMAGE else 'compressed'})"
        return " (needs rectify:=true)" if name == self.topic.replace("image_rect", "image_raw") else ""

    def _offers(self) -> list[QoSProfile]:
        publishers = self._node.get_publishers_info_by_topic(self._name)
        return [publisher.qos_profile for publisher in publishers if publisher.topic_type == self.kind]

    def _published_elsewhere(self, taken: set[str]) -> dict[str, str]:
        """The type of this topic, and of each image or CameraInfo topic, that another node publishes."""
        own = {publisher.topic_name for publisher in self._node.publishers}
        return {
            name: publisher.topic_type
            for name, kinds in self._node.get_topic_names_and_types()
            if name == self.topic or {CAMERA_INFO, IMAGE, COMPRESSED_IMAGE}.intersection(kinds)
            if name not in own | taken and "/_" not in name
            for publisher in self._node.get_publishers_info_by_topic(name)
        }

    def _subscribe(self, policies: dict[str, Any]) -> None:
        self._generation += 1
        self._policies = policies
        self._subscriptions[self._generation] = self._node.create_subscription(
            message_class(self.kind),
            self._name,
            partial(self._receive, self._generation),
            QoSProfile(depth=self._depth, **policies),
            **SUBSCRIPTION_OPTIONS,
        )
        self._delivering = self._delivering or self._generation

    def _receive(self, generation: int, message: Any) -> None:
        if generation < self._delivering:
            return
        if generation > self._delivering:
            self._delivering = generation
            # It may begin with images that the old one has delivered. A repeated calibration does no harm.
            self._possible_repeats = self._depth if self.kind != CAMERA_INFO else 0
        stamp = stamp_of(message)
        if self._possible_repeats and stamp <= self._stamp:
            self._possible_repeats = 0 if stamp == self._stamp else self._possible_repeats - 1
            return
        self._stamp, self._possible_repeats = stamp, 0
        self._last_heard = time.monotonic()
        self.first_heard = self.first_heard or self._last_heard
        self._callback(message)
