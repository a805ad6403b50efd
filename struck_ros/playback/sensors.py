"""Play a bag's depth, `camera_info` and TF beside its images."""

from __future__ import annotations

from collections.abc import Generator, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing
from types import SimpleNamespace
from typing import Any, NamedTuple

from rclpy.node import Node
from rclpy.qos import DurabilityPolicy, QoSProfile
from sensor_msgs.msg import CameraInfo, Image
from tf2_msgs.msg import TFMessage

from struck_ros.ros.inputs.camera import camera_info_topic
from struck_ros.sources.bags import composing
from struck_ros.sources.bags.finding import Topic
from struck_ros.sources.bags.images import TRANSPORTS, BagImages, transported_topic
from struck_ros.sources.bags.message_types import CAMERA_INFO, IMAGE_TYPES, TRANSFORMS, create
from struck_ros.sources.bags.reading import named_topic, read_topics
from struck_ros.sources.readers.footage import Footage
from struck_ros.sources.readers.messages import SECOND, decode, stamp_and_frame

DEPTH, INFO, TF, STATIC_TF = "depth", "camera_info", "/tf", "/tf_static"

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
        self._roles = _sensor_topics(frames, depth, camera_info)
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
    elif role == INFO:  # ROS 1 spells the matrices in capitals.
        message = SimpleNamespace(**{name.lower(): each for name, each in vars(message).items()})
        message.__msgtype__ = CAMERA_INFO
    else:
        message = create(TRANSFORMS, message.transforms)
    return composing.serialised(message)


def _sensor_topics(frames: Footage, depth: str, camera_info: str) -> dict[Topic, str]:
    topics = sorted(frames.topics) if isinstance(frames, BagImages) else []
    images = [each for each in topics if each.type in IMAGE_TYPES]
    infos = [each for each in topics if each.type == CAMERA_INFO]
    transforms = [each for each in topics if each.type == TRANSFORMS]
    found = {name: named_topic(transforms, name) for name in (TF, STATIC_TF)}
    found[DEPTH] = transported_topic(images, depth) if depth else None
    found[INFO] = named_topic(infos, camera_info) if camera_info else None
    if not camera_info and isinstance(frames, BagImages):
        folder, _, last = frames.topic.name.rpartition("/")
        folder = folder.rpartition("/")[0] if last in TRANSPORTS else folder
        found[INFO] = named_topic(infos, f"{folder}/{INFO}")
    for role, name, choices in ((DEPTH, depth, images), (INFO, camera_info, infos)):
        if name and not found[role]:
            names = ", ".join(each.name for each in choices) or "none"
            raise ValueError(f"the bag has no {role} on {name}; it has {names}")
    return {topic: role for role, topic in found.items() if topic}
