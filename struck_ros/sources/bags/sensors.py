"""The topics that go with a bag's images: depth, the calibration and TF."""

from __future__ import annotations

from dataclasses import replace
from types import SimpleNamespace
from typing import Any

from struck_ros.sources.bags.finding import Topic
from struck_ros.sources.bags.images import TRANSPORTS, BagImages, transported_topic
from struck_ros.sources.bags.message_types import CAMERA_INFO, IMAGE_TYPES, TRANSFORMS
from struck_ros.sources.bags.reading import named_topic
from struck_ros.sources.readers.footage import Footage

DEPTH, INFO, TF, STATIC_TF = "depth", "camera_info", "/tf", "/tf_static"


def sensor_topics(frames: Footage, depth: str = "", camera_info: str = "") -> dict[Topic, str]:
    """Return the role of each such topic. Raises ValueError if one that is named is missing.

    With no name, `camera_info` is looked for beside the images.
    """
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


def with_depth(frames: Footage, name: str, tolerance: float) -> BagImages:
    """Return a bag's images with the depth on this topic that is within so many seconds of each."""
    if not isinstance(frames, BagImages):
        raise ValueError(f"{frames.files[0]} is not a bag, so it has no depth on {name}")
    [topic] = (topic for topic, role in sensor_topics(frames, name).items() if role == DEPTH)
    return replace(frames, depth=topic, depth_tolerance=tolerance)


def as_camera_info(message: Any) -> Any:
    """Return a `CameraInfo` in ROS 2's form. ROS 1 spells the matrices in capitals."""
    fields = {name.lower(): each for name, each in vars(message).items()}
    return SimpleNamespace(**fields | {"__msgtype__": CAMERA_INFO})
