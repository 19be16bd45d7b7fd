"""The output topics. Each is built only while it has a subscriber."""

from typing import Any

from rclpy.node import Node

from stereo_depth_ros.messages.outputs import RECTIFIED_LEFT, TOPICS, has_output, message_fields
from stereo_depth_ros.pipeline import Frame
from stereo_depth_ros.ros.messages import message_class, to_message
from stereo_depth_ros.ros.qos import PUBLISHER_OPTIONS, checked_overrides
from stereo_depth_ros.settings import Settings

# The middleware holds this many messages of each topic, to send again whatever a subscriber has missed.
_DEPTH = 5


class Publishers:
    def __init__(self, node: Node, settings: Settings, input_topics: set[str]) -> None:
        self._publishers: dict[str, Any] = {}
        for topic, kind in TOPICS.items():
            if topic == RECTIFIED_LEFT and not (settings.rectify or settings.side_by_side):
                continue
            resolved = node.resolve_topic_name(topic)
            if resolved in input_topics:
                if topic != RECTIFIED_LEFT or settings.rectify:
                    node.get_logger().warning(f"{topic} is not published, because {resolved} is also an input.")
                continue
            with checked_overrides(resolved):
                self._publishers[topic] = node.create_publisher(message_class(kind), topic, _DEPTH, **PUBLISHER_OPTIONS)

    def wanted(self) -> list[str]:
        """The topics that have a subscriber."""
        return [topic for topic, publisher in self._publishers.items() if publisher.get_subscription_count()]

    def publish(self, topics: list[str], frame: Frame, header: Any) -> None:
        # Building leaves Python's lock to the thread that is just starting the next inference. Publishing does not.
        built = {topic: message_fields(topic, frame, header) for topic in topics if has_output(topic, frame)}
        for topic, fields in built.items():
            self._publishers[topic].publish(to_message(TOPICS[topic], fields))
