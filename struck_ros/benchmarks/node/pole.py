"""A thin pole that comes nearer, before a slanted wall, as a depth camera sees it."""

from __future__ import annotations

import numpy as np
from cv_bridge import CvBridge
from sensor_msgs.msg import CameraInfo, Image
from std_msgs.msg import Header

from struck_ros.geometry import Box
from struck_ros.sources.scene import Scene

POLE = Scene(target_size=(10, 120), length=80, hides=False)
LOOSE_BOX: Box = POLE.box(0).scaled(2.5, 1.0)  # Most of it is wall.

_FOCAL_LENGTH = 500.0  # pixels
_FIRST_DEPTH, _WALL_LEFT, _WALL_RIGHT = 2.0, 3.0, 4.0  # metres
_NOISE, _HOLES = 0.005, 0.1  # shares of the depth, and of the pixels


def position(index: int) -> np.ndarray:
    """Of the pole's middle, in the optical frame."""
    box = POLE.box(index)
    offset = np.subtract(box.centre, np.divide(POLE.size, 2)) / _FOCAL_LENGTH
    return np.append(offset, 1.0) * _FIRST_DEPTH * POLE.box(0).height / box.height


def depth_message(index: int, header: Header, encoding: str = "16UC1") -> Image:
    rng, (width, height) = np.random.default_rng(index), POLE.size
    wall = 1 / np.linspace(1 / _WALL_LEFT, 1 / _WALL_RIGHT, width, dtype=np.float32)
    metres = np.tile(wall, (height, 1))
    left, top, across, down = map(round, POLE.box(index))
    metres[top : top + down, left : left + across] = position(index)[2]
    metres *= 1 + _NOISE * rng.standard_normal(metres.shape, np.float32)
    metres[rng.random(metres.shape, np.float32) < _HOLES] = np.nan
    pixels = metres if encoding == "32FC1" else np.nan_to_num(1000 * metres).astype(np.uint16)
    message = CvBridge().cv2_to_imgmsg(pixels)
    message.header = header
    return message


def camera_info() -> CameraInfo:
    (width, height), focal = POLE.size, _FOCAL_LENGTH
    matrix = [focal, 0.0, (width - 1) / 2, 0.0, focal, (height - 1) / 2, 0.0, 0.0, 1.0]
    return CameraInfo(width=width, height=height, k=matrix)
