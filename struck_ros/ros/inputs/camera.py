"""The image topic, and whether the camera is still sending."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from rclpy.node import Node
from sensor_msgs.msg import CompressedImage, Image

from struck_ros.ros.endpoints import Endpoints
from struck_ros.ros.inputs.subscription import SensorSubscription
from struck_ros.ros.inputs.video import VideoDecoder
from struck_ros.ros.parameters import Parameters
from struck_ros.sources.readers.messages import SECOND
from struck_ros.sources.readers.video_messages import video_codec
from struck_ros.targets.frames import Cadence

_WATCH_INTERVAL = 0.1  # seconds
_MAX_STEP = 0.5  # seconds; a longer step of the clock between two looks is a jump, not silence


def image_topic(node: Node, transport: str = "raw") -> str:
    # Resolved first, so that remapping `image` moves `image/compressed` too.
    base = str(node.resolve_topic_name("image"))
    return base if transport == "raw" else f"{base.removesuffix('/compressed')}/compressed"


def camera_info_topic(node: Node) -> str:
    """Beside the image, as ROS's cameras have it, unless it is remapped."""
    if is_remapped(node, "camera_info"):
        return "camera_info"
    return image_topic(node).removesuffix("/compressed").rpartition("/")[0] + "/camera_info"


def is_remapped(node: Node, topic: str) -> bool:
    return bool(node.resolve_topic_name(topic) != node.resolve_topic_name(topic, only_expand=True))


class Camera:
    """Subscribes to the images, and notices when they stop.

    Silence is timed by the node's clock, so a paused bag or simulation is not a dead camera.
    `stamps` is the tracker's record of the camera's rate, by which it tells a jump in the stamps.
    It is given `camera_timeout` too.
    """

    def __init__(
        self,
        endpoints: Endpoints,
        settings: Parameters,
        stamps: Cadence,
        receive: Callable[[Any], None],
        on_stop: Callable[[], None],
    ) -> None:
        self._settings, self._receive, self._on_stop = settings, receive, on_stop
        self._clock = endpoints.node.get_clock()
        self._video = VideoDecoder(lambda why: endpoints.warn("video", f"Skipped a frame: {why}"))
        self._stamps, self._arrivals = stamps, Cadence()
        self._follow_timeout()
        self.has_stopped = self.is_paused = False
        self._has_sent = self._has_just_sent = False
        self._silence, self._looked = 0.0, 0
        transport = settings.options.image_transport
        kind = Image if transport == "raw" else CompressedImage
        topic = image_topic(endpoints.node, transport)
        self.subscription = SensorSubscription(endpoints, kind, topic, self._on_image)
        endpoints.timer(_WATCH_INTERVAL, self._watch)

    def _on_image(self, message: Any) -> None:
        self._has_just_sent = True
        self.has_stopped = False
        for image in self._video.images(message) if video_codec(message) else [message]:
            self._receive(image)

    def _watch(self) -> None:
        before, self._looked = self._looked, self._clock.now().nanoseconds
        step = min(max((self._looked - before) / SECOND, 0.0), _MAX_STEP)
        self.is_paused = not step
        self._silence += step
        if self._has_just_sent:
            self._arrivals.append(self._silence if self._has_sent else 0.0)
            self._has_sent, self._has_just_sent, self._silence = True, False, 0.0
        self._follow_timeout()
        is_overdue = self._has_sent and self._silence > self._arrivals.limit
        if is_overdue and not self.has_stopped:
            self.has_stopped = True
            self._on_stop()

    def _follow_timeout(self) -> None:
        self._stamps.timeout = self._arrivals.timeout = self._settings.options.camera_timeout
