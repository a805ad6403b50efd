"""Affine warps of a frame, as Obli-RaF's forest sees its candidates.

A pose is a row: centre x and y, width, height, rotation and skew.
"""

from __future__ import annotations

import cv2
import numpy as np

from struck_ros.geometry import Box
from struck_ros.ops.crop import to_bgr8
from struck_ros.ops.warps import SIDE, Warps

SMALL_FRAME = 320, 240


def pose_of(box: Box) -> np.ndarray:
    return np.array([*box.centre, box.width, box.height, 0.0, 0.0])


def box_of(pose: np.ndarray) -> Box:
    return Box.around(*pose[:4])


def warps(frame: np.ndarray, poses: np.ndarray) -> Warps:
    """Of the frame made small and grey."""
    grey = cv2.cvtColor(to_bgr8(cv2.resize(frame, SMALL_FRAME)), cv2.COLOR_BGR2GRAY)
    zoom = np.divide(SMALL_FRAME, frame.shape[1::-1])[:, None]
    x, y, width, height, turn, skew = poses.T
    cos, sin = np.cos(turn), np.sin(turn)
    across = np.array([cos, sin]) * width * zoom / SIDE
    down = np.array([cos * skew - sin, sin * skew + cos]) * height * zoom / SIDE
    start = np.array([x, y]) * zoom - 0.5 - (across + down) * (SIDE - 1) / 2
    return Warps(grey, np.array([across, down, start], np.float32).T)
