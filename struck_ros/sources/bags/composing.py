"""Build messages for a bag, with no ROS."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import cv2
import numpy as np

from struck_ros.geometry import Box
from struck_ros.ops.crop import to_bgr8
from struck_ros.sources.bags.message_types import (
    COMPRESSED_IMAGE,
    DETECTIONS,
    IMAGE,
    IMAGE_MARKER,
    create,
    standard_types,
)
from struck_ros.sources.labels.polygons import corners_of
from struck_ros.sources.readers.messages import SECOND

_ENCODINGS = {
    ("uint8", 1): "mono8",
    ("uint8", 3): "bgr8",
    ("uint16", 1): "mono16",
    ("uint16", 3): "bgr16",
    ("float32", 1): "32FC1",
    ("float32", 3): "32FC3",
}
_LINE_LIST, _ADD = 2, 0  # ImageMarker's constants
_LINE_WIDTH = 2.0  # pixels


def header(stamp: int, frame_id: str) -> Any:
    time = create("builtin_interfaces/Time", *divmod(stamp, SECOND))
    return create("std_msgs/Header", time, frame_id)


def serialised(message: Any) -> bytes:
    return bytes(standard_types().serialize_cdr(message, message.__msgtype__))


def raw_image(header: Any, image: np.ndarray) -> Any:
    """An `Image` that holds a grey or BGR array."""
    pixels = np.ascontiguousarray(np.atleast_3d(image))
    height, width, channels = pixels.shape
    encoding = _ENCODINGS.get((pixels.dtype.name, channels))
    if encoding is None:
        raise ValueError(f"cannot put an image of {channels} {pixels.dtype} channels into a bag")
    data = pixels.view(np.uint8).ravel()
    return create(IMAGE, header, height, width, encoding, 0, len(data) // height, data)


def compressed_image(header: Any, image: np.ndarray, codec: str) -> Any:
    """A `CompressedImage` as image_transport would send it. `codec` is png or jpeg."""
    if codec == "png" and image.dtype not in (np.uint8, np.uint16):
        raise ValueError(f"PNG cannot hold {image.dtype} pixels; write raw images")
    pixels = to_bgr8(image) if codec == "jpeg" and image.dtype != np.uint8 else image
    # image_transport takes a format that names only the codec for 8-bit pixels.
    is_grey = np.atleast_3d(pixels).shape[2] == 1
    encoding = f"{'mono' if is_grey else 'bgr'}{8 * pixels.itemsize}"
    format = f"{encoding}; {codec} compressed {'' if is_grey else encoding}"
    return create(COMPRESSED_IMAGE, header, format, cv2.imencode(f".{codec}", pixels)[1].ravel())


def detections(
    header: Any, targets: Mapping[str, tuple[Box, float]], classes: Mapping[str, str] | None = None
) -> Any:
    """A `Detection2DArray` from each id's box and score, and its class if it has one."""
    origin = create("geometry_msgs/Point", 0.0, 0.0, 0.0)
    pose = create("geometry_msgs/Pose", origin, create("geometry_msgs/Quaternion", 0, 0, 0, 1.0))
    no_pose = create("geometry_msgs/PoseWithCovariance", pose, np.zeros(36))
    found = []
    for id, (box, score) in targets.items():
        centre = create("vision_msgs/Pose2D", create("vision_msgs/Point2D", *box.centre), 0.0)
        bbox = create("vision_msgs/BoundingBox2D", centre, box.width, box.height)
        hypothesis = create("vision_msgs/ObjectHypothesis", (classes or {}).get(id, ""), score)
        result = create("vision_msgs/ObjectHypothesisWithPose", hypothesis, no_pose)
        found.append(create("vision_msgs/Detection2D", header, [result], bbox, id))
    return create(DETECTIONS, header, found)


def outlines(header: Any, boxes: list[Box]) -> Any:
    """The boxes as an `ImageMarker`, which viewers draw over an image with no plug-in."""
    ends = [corners_of(box)[index] for box in boxes for index in (0, 1, 1, 2, 2, 3, 3, 0)]
    green = create("std_msgs/ColorRGBA", 0.0, 0.86, 0.0, 1.0)
    return create(
        IMAGE_MARKER,
        header=header,
        ns="tracks",
        id=0,
        type=_LINE_LIST,
        action=_ADD,
        position=create("geometry_msgs/Point", 0.0, 0.0, 0.0),
        scale=_LINE_WIDTH,
        outline_color=green,
        filled=0,
        fill_color=green,
        lifetime=create("builtin_interfaces/Duration", 0, 0),
        points=[create("geometry_msgs/Point", x, y, 0.0) for x, y in ends],
        outline_colors=[],
    )
