"""HOG of affine warps of a frame, as Obli-RaF's forest sees its candidates.

A pose is a row: centre x and y, width, height, rotation and skew.
"""

from __future__ import annotations

import cv2
import numpy as np

from struck_ros.geometry import Box
from struck_ros.ops import hog
from struck_ros.ops.crop import to_bgr8

SMALL_FRAME = 320, 240
SIDE = 32
LENGTH = (SIDE // hog.CELL) ** 2 * hog.CHANNELS

_STEPS = ((np.arange(SIDE) + 0.5) / SIDE - 0.5).astype(np.float32)
_MOST_AT_ONCE = 1000  # cv2.remap takes under 2**15 rows


def pose_of(box: Box) -> np.ndarray:
    return np.array([*box.centre, box.width, box.height, 0.0, 0.0])


def box_of(pose: np.ndarray) -> Box:
    return Box.around(*pose[:4])


def warps(frame: np.ndarray, poses: np.ndarray) -> np.ndarray:
    """(poses, SIDE, SIDE), cut from the frame made small and grey."""
    small = to_bgr8(cv2.resize(frame, SMALL_FRAME))
    grey, zoom = cv2.cvtColor(small, cv2.COLOR_BGR2GRAY), np.divide(SMALL_FRAME, frame.shape[1::-1])
    batches = np.array_split(poses, -(-len(poses) // _MOST_AT_ONCE))
    return np.concatenate([_warps(grey, batch, zoom) for batch in batches])


def describe(patches: np.ndarray) -> np.ndarray:
    """A row for each of the `warps`."""
    stack = cv2.cvtColor(patches.reshape(-1, SIDE), cv2.COLOR_GRAY2BGR).reshape(*patches.shape, 3)
    features = np.empty(
        (len(patches), SIDE // hog.CELL, SIDE // hog.CELL, hog.CHANNELS), np.float32
    )
    hog.hog_each(stack, features)
    return features.reshape(len(patches), LENGTH)


def _warps(grey: np.ndarray, poses: np.ndarray, zoom: np.ndarray) -> np.ndarray:
    x, y, width, height, turn, skew = poses.astype(np.float32).T[..., None, None]
    across, down = width * _STEPS, height * _STEPS[:, None]
    cos, sin, (zoom_x, zoom_y) = np.cos(turn), np.sin(turn), zoom.tolist()
    map_x = (x + cos * across) * zoom_x - 0.5 + (cos * skew - sin) * down * zoom_x
    map_y = (y + sin * across) * zoom_y - 0.5 + (sin * skew + cos) * down * zoom_y
    maps = map_x.reshape(-1, SIDE), map_y.reshape(-1, SIDE)
    stack = cv2.remap(grey, *maps, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)
    return stack.reshape(-1, SIDE, SIDE)
