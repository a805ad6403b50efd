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
    """A `builtin_interfaces/Time` as one number."""
    return int(stamp.sec * SECOND + stamp.nanosec)


def seconds(stamp: Any) -> float:
    return nanoseconds(stamp) / SECOND


def stamp_and_frame(message: Any) -> tuple[int, str]:
    """The stamp in nanoseconds and the frame id. Foxglove's messages have no header."""
    if hasattr(message, "header"):
        return nanoseconds(message.header.stamp), message.header.frame_id
    return nanoseconds(message.timestamp), message.frame_id


def decode(message: Any) -> np.ndarray:
    """The pixels of an `Image` or a `CompressedImage`."""
    if hasattr(message, "encoding"):
        return checked_frame(decode_raw(message))
    return checked_frame(decode_compressed(message.data, message.format))


def upright_box(bbox: Any) -> Box:
    """A `BoundingBox2D`'s upright bounds. A NaN anywhere gives a box that the tracker refuses."""
    centre = getattr(bbox.center, "position", bbox.center)  # ROS 1's has x and y itself.
    return upright_bounds(centre.x, centre.y, abs(bbox.size_x), abs(bbox.size_y), bbox.center.theta)


def upright_bounds(x: float, y: float, width: float, height: float, radians: float) -> Box:
    """The smallest upright box around one that is turned about its centre at x, y."""
    radians = radians if math.isfinite(radians) else math.nan
    cos, sin = abs(math.cos(radians)), abs(math.sin(radians))
    return Box.around(x, y, width * cos + height * sin, width * sin + height * cos)
