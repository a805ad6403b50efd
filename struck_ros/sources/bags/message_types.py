"""The message types that the package reads from bags and writes to them."""

from __future__ import annotations

from functools import cache
from typing import Any

from rosbags.typesys import Stores, get_types_from_msg, get_typestore
from rosbags.typesys.store import Typestore

IMAGE = "sensor_msgs/msg/Image"
COMPRESSED_IMAGE = "sensor_msgs/msg/CompressedImage"
VIDEO_PACKET = "ffmpeg_image_transport_msgs/msg/FFMPEGPacket"
FOXGLOVE_VIDEO = "foxglove_msgs/msg/CompressedVideo"
FOXGLOVE_IMAGE = "foxglove_msgs/msg/CompressedImage"
IMAGE_TYPES = IMAGE, COMPRESSED_IMAGE, VIDEO_PACKET, FOXGLOVE_VIDEO, FOXGLOVE_IMAGE
DIAGNOSTICS = "diagnostic_msgs/msg/DiagnosticArray"
CAMERA_INFO = "sensor_msgs/msg/CameraInfo"
TRANSFORMS = "tf2_msgs/msg/TFMessage"
DETECTIONS = "vision_msgs/msg/Detection2DArray"
IMAGE_MARKER = "visualization_msgs/msg/ImageMarker"

# As they have been since Humble. rosbags knows only the core packages.
VISION_MSGS = {
    "Point2D": ["float64 x", "float64 y"],
    "Pose2D": ["Point2D position", "float64 theta"],
    "BoundingBox2D": ["Pose2D center", "float64 size_x", "float64 size_y"],
    "ObjectHypothesis": ["string class_id", "float64 score"],
    "ObjectHypothesisWithPose": [
        "ObjectHypothesis hypothesis",
        "geometry_msgs/PoseWithCovariance pose",
    ],
    "Detection2D": [
        "std_msgs/Header header",
        "ObjectHypothesisWithPose[] results",
        "BoundingBox2D bbox",
        "string id",
    ],
    "Detection2DArray": ["std_msgs/Header header", "Detection2D[] detections"],
}
# Bags from before Iron define no types, so these are needed to read them.
_FOXGLOVE = [
    "builtin_interfaces/Time timestamp",
    "string frame_id",
    "uint8[] data",
    "string format",
]
_VIDEO_MSGS = {
    VIDEO_PACKET: [
        *("std_msgs/Header header", "int32 width", "int32 height", "string encoding"),
        *("uint64 pts", "uint8 flags", "bool is_bigendian", "uint8[] data"),
    ],
    FOXGLOVE_VIDEO: _FOXGLOVE,
    FOXGLOVE_IMAGE: _FOXGLOVE,
}


@cache
def standard_types() -> Typestore:
    """ROS 2's core types and those above."""
    types = get_typestore(Stores.ROS2_HUMBLE)
    vision = {f"vision_msgs/msg/{name}": fields for name, fields in VISION_MSGS.items()}
    for name, fields in (vision | _VIDEO_MSGS).items():
        types.register(get_types_from_msg("\n".join(fields), name))
    return types


@cache
def recorded_types(name: str, definition: str) -> Typestore:
    """One type as a bag defines it. No other is parsed, so that odd ones do no harm."""
    types = get_typestore(Stores.EMPTY)
    types.register(get_types_from_msg(definition, name))
    return types


def create(name: str, /, *values: Any, **fields: Any) -> Any:
    """A message of a standard type, such as "std_msgs/Header"."""
    package, *_, kind = name.split("/")
    return standard_types().types[f"{package}/msg/{kind}"](*values, **fields)
