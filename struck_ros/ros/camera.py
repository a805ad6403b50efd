"""The image subscription, whose reliability follows the camera's."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from rclpy.node import Node
from rclpy.qos import QoSProfile, ReliabilityPolicy
from sensor_msgs.msg import CompressedImage, Image

# Room for a burst while the executor is busy. Frames leave it at once, for the history.
_DEPTH = 5


def image_topic(node: Node, transport: str) -> str:
    # Resolved first, so that remapping `image` moves `image/compressed` too.
    base = str(node.resolve_topic_name("image"))
    return base if transport == "raw" else f"{base.removesuffix('/compressed')}/compressed"


class Camera:
    """Best effort loses most large frames, and reliable cannot hear a best-effort publisher."""

    def __init__(self, node: Node, transport: str, receive: Callable[[Any], None]) -> None:
        self._node, self._receive = node, receive
        self._type = Image if transport == "raw" else CompressedImage
        self.topic = image_topic(node, transport)
        self.publishers: list[Any] = []
        self._subscribe(ReliabilityPolicy.RELIABLE)

    def match_publishers(self) -> None:
        self.publishers = self._node.get_publishers_info_by_topic(self.topic)
        offered = {publisher.qos_profile.reliability for publisher in self.publishers}
        has_best_effort = ReliabilityPolicy.BEST_EFFORT in offered
        wanted = ReliabilityPolicy.BEST_EFFORT if has_best_effort else ReliabilityPolicy.RELIABLE
        if offered and wanted != self.reliability:
            self._node.destroy_subscription(self._subscription)
            self._subscribe(wanted)

    def _subscribe(self, reliability: ReliabilityPolicy) -> None:
        self.reliability = reliability
        qos = QoSProfile(depth=_DEPTH, reliability=reliability)
        self._subscription = self._node.create_subscription(
            self._type, self.topic, self._receive, qos
        )
        self._node.get_logger().info(f"Listening to {self.topic} ({reliability.name.lower()})")
