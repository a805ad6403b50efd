"""Read the fields of ROS messages, whether they come from rclpy or from a bag."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from struck_ros.geometry import Box
from struck_ros.sources.readers.pixels import decode_compressed, decode_raw
from struck_ros.targets.frames import checked_frame

SECOND = 10**9  # nanoseconds


def nanoseconds(stamp: Any) -> int:
    return int(stamp.sec * SECOND + stamp.nanosec)


def seconds(stamp: Any) -> float:
    return nanoseconds(stamp) / SECOND


def decode(message: Any) -> np.ndarray:
    """The pixels of an `Image` or a `CompressedImage`."""
    if hasattr(message, "encoding"):
        return checked_frame(decode_raw(message))
    return checked_frame(decode_compressed(message.data, message.format))


def upright_box(bbox: Any) -> Box:
    """A `BoundingBox2D`'s upright bounds. A NaN anywhere gives a box that the tracker refuses."""
    theta = bbox.center.theta if math.isfinite(bbox.center.theta) else math.nan
    cos, sin = abs(math.cos(theta)), abs(math.sin(theta))
    width, height = abs(bbox.size_x), abs(bbox.size_y)
    centre = getattr(bbox.center, "position", bbox.center)  # ROS 1's has x and y itself
    return Box.around(centre.x, centre.y, width * cos + height * sin, width * sin + height * cos)
