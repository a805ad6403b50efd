"""Play a bag's depth, `camera_info` and TF beside its images."""

from __future__ import annotations

from collections.abc import Generator, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing
from typing import Any, NamedTuple

from rclpy.node import Node
from rclpy.qos import DurabilityPolicy, QoSProfile
from sensor_msgs.msg import CameraInfo, Image
from tf2_msgs.msg import TFMessage

from struck_ros.ros.inputs.camera import camera_info_topic
from struck_ros.sources.bags import composing
from struck_ros.sources.bags.message_types import TRANSFORMS, create
from struck_ros.sources.bags.reading import read_topics
from struck_ros.sources.bags.sensors import (
    DEPTH,
    INFO,
    STATIC_TF,
    TF,
    as_camera_info,
    sensor_topics,
)
from struck_ros.sources.readers.footage import Footage
from struck_ros.sources.readers.messages import SECOND, decode, stamp_and_frame

# Of what was logged before the first image, this many nanoseconds are played.
_LEADS = {DEPTH: SECOND // 10, TF: SECOND}
_LATCHED = QoSProfile(depth=100, durability=DurabilityPolicy.TRANSIENT_LOCAL)


class _Prepared(NamedTuple):
    role: str
    logged: int
    data: bytes


class SensorPlayer:
    """Publishes the topics that the node needs for 3D, in the order of their log times."""

    def __init__(self, node: Node, frames: Footage, depth: str, camera_info: str) -> None:
        """`depth` and `camera_info` name the bag's topics. Raises ValueError if it lacks one."""
        self._node, self._files = node, frames.files
        self._roles = sensor_topics(frames, depth, camera_info)
        outputs: dict[str, tuple[Any, str, QoSProfile | int]] = {
            DEPTH: (Image, DEPTH, 10),
            INFO: (CameraInfo, camera_info_topic(node), _LATCHED),
            TF: (TFMessage, TF, 100),
            STATIC_TF: (TFMessage, STATIC_TF, _LATCHED),
        }
        self._publishers = {
            role: node.create_publisher(*outputs[role]) for role in self._roles.values()
        }

    def start(self, first_image: int, running: ExitStack) -> None:
        """Begin to read, for a stretch whose first image has this log time."""
        self._messages = running.enter_context(closing(self._prepared(first_image)))
        self._reader = running.enter_context(ThreadPoolExecutor(1))
        self._upcoming = self._reader.submit(next, self._messages, None)

    def send_until(self, moment: int, waits: bool = True) -> None:
        """Publish what was logged by then. Unless it `waits`, only what is already read."""
        while waits or self._upcoming.done():
            message = self._upcoming.result()
            if message is None or message.logged > moment:
                return
            self._upcoming = self._reader.submit(next, self._messages, None)
            self._publishers[message.role].publish(message.data)

    def _prepared(self, first_image: int) -> Generator[_Prepared, None, None]:
        for role, logged, message in self._needed(first_image) if self._roles else ():
            try:
                yield _Prepared(role, logged, _serialised(role, logged, message))
            except ValueError as error:
                text = f"Skipped a message of {role}: {error}"
                self._node.get_logger().warning(text, throttle_duration_sec=5.0)

    def _needed(self, first_image: int) -> Iterator[tuple[str, int, Any]]:
        """Static transforms and the newest calibration count, however long ago they were logged."""
        calibration: list[tuple[str, int, Any]] = []
        for topic, logged, message in read_topics(self._files, self._roles):
            role = self._roles[topic]
            if logged >= first_image:
                yield from (*calibration, (role, logged, message))
                calibration = []
            elif role == INFO:
                calibration = [(role, logged, message)]
            elif role == STATIC_TF or first_image - logged <= _LEADS[role]:
                yield role, logged, message
        yield from calibration


def _serialised(role: str, logged: int, message: Any) -> bytes:
    """In ROS 2's form, whichever ROS recorded it. Depth is sent raw, as the node takes it."""
    if message is None:
        raise ValueError("it is damaged")
    if role == DEPTH:
        stamp, frame_id = stamp_and_frame(message)
        message = composing.raw_image(composing.header(stamp or logged, frame_id), decode(message))
    elif role == INFO:
        message = as_camera_info(message)
    else:
        message = create(TRANSFORMS, message.transforms)
    return composing.serialised(message)
