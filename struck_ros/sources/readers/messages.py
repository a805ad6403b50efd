"""Read the fields of ROS messages, whether they come from rclpy or from a bag."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from struck_ros.geometry import Box
from struck_ros.sources.readers.pixels import decode_compressed, decode_raw
from struck_ros.targets.frames import checked_frame

SECOND = 10**9  # nanoseconds

_DEPTH_ENCODINGS = "16UC1", "mono16", "32FC1"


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


def depth_pixels(message: Any, size: tuple[int, int]) -> np.ndarray:
    """Return the pixels of a depth image, raw or compressed, that goes with an image of `size`."""
    pixels = np.atleast_3d(decode(message))
    encoding = getattr(message, "encoding", "")
    if pixels.shape[2] != 1 or pixels.dtype == np.uint8 or encoding not in (*_DEPTH_ENCODINGS, ""):
        raise ValueError(f"depth must be 16UC1 or 32FC1; got {encoding or message.format!r}")
    if pixels.shape[1::-1] != size:
        sizes = "{}x{}, but the image is {}x{}".format(*pixels.shape[1::-1], *size)
        raise ValueError(f"the depth is {sizes}; use depth that is aligned to the image")
    return pixels[..., 0]


def upright_box(bbox: Any) -> Box:
    """A `BoundingBox2D`'s upright bounds. A NaN anywhere gives a box that the tracker refuses."""
    centre = getattr(bbox.center, "position", bbox.center)  # ROS 1's has x and y itself.
    return upright_bounds(centre.x, centre.y, abs(bbox.size_x), abs(bbox.size_y), bbox.center.theta)


def upright_bounds(x: float, y: float, width: float, height: float, radians: float) -> Box:
    """The smallest upright box around one that is turned about its centre at x, y."""
    radians = radians if math.isfinite(radians) else math.nan
    cos, sin = abs(math.cos(radians)), abs(math.sin(radians))
    return Box.around(x, y, width * cos + height * sin, width * sin + height * cos)
