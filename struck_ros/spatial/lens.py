"""Turn pixels into rays, from the fields of `sensor_msgs/CameraInfo`."""

from __future__ import annotations

from typing import Any

import cv2
import numpy as np

from struck_ros.geometry import Box

_COEFFICIENTS = {"plumb_bob": (4, 5, 8), "rational_polynomial": (8, 12, 14), "equidistant": (4,)}
# OpenCV's default of five steps leaves pixels of error in the corners of a wide lens.
_UNTIL_EXACT = cv2.TERM_CRITERIA_COUNT | cv2.TERM_CRITERIA_EPS, 200, 1e-3
_MAX_ERROR = 0.5  # pixels


class Lens:
    """A calibrated camera's projection. Raises ValueError if it cannot serve this image size."""

    def __init__(self, info: Any, size: tuple[int, int], is_rectified: bool = False) -> None:
        matrix = np.reshape(info.p, (3, 4))[:, :3] if is_rectified else np.reshape(info.k, (3, 3))
        self._matrix = np.array(matrix, float)
        self._distortion = np.array([] if is_rectified else info.d, float)
        self._is_fisheye = info.distortion_model == "equidistant"
        if not (np.isfinite(matrix).all() and matrix[0, 0] > 0 and matrix[1, 1] > 0):
            name = "P" if is_rectified else "K"
            raise ValueError(f"the camera is not calibrated: its {name} has no focal length")
        model, count = info.distortion_model, len(self._distortion)
        # A fisheye with all-zero coefficients is still a fisheye.
        self._is_distorted = self._distortion.any() or (self._is_fisheye and count > 0)
        if self._is_distorted and count not in _COEFFICIENTS.get(model, ()):
            raise ValueError(f"unsupported distortion model {model!r} with {count} coefficients")

        roi = info.roi
        if is_rectified and roi.do_rectify:
            raise ValueError("a rectified region of interest is not supported; use the raw image")
        self._binning = np.maximum([info.binning_x, info.binning_y], 1)
        self._offset = np.array([roi.x_offset, roi.y_offset])
        width, height = [roi.width or info.width, roi.height or info.height] // self._binning
        if (width, height) != size:
            raise ValueError(
                f"camera_info is for {width}x{height}, but the image is {size[0]}x{size[1]}"
            )

    def rays(self, points: Any) -> np.ndarray:
        """Each point's ray in the optical frame, with z = 1; NaN where the model has none."""
        # A calibration counts from the middle of the top-left pixel, a box from its corner.
        pixels = (np.reshape(points, (-1, 1, 2)) * self._binning + self._offset - 0.5).astype(float)
        if self._is_distorted:
            flat = self._undistorted(pixels)
        else:
            flat = (pixels - self._matrix[:2, 2]) / self._matrix.diagonal()[:2]
        return _with_z(flat)

    def direction(self, box: Box) -> np.ndarray:
        """The unit ray through the box's centre."""
        [ray] = self.rays(box.centre)
        return ray / np.linalg.norm(ray)

    def place(self, box: Box, depth: float) -> tuple[np.ndarray, np.ndarray]:
        """The position, and the width and height, in metres, of a box seen at this depth."""
        steps = np.array([(0, 0), (-1, 0), (1, 0), (0, -1), (0, 1)]) * box[2:] / 2
        centre, left, right, top, bottom = depth * self.rays(steps + box.centre)
        return centre, np.nan_to_num(np.linalg.norm([right - left, bottom - top], axis=1))

    def _undistorted(self, pixels: np.ndarray) -> np.ndarray:
        lens = self._matrix, self._distortion
        if self._is_fisheye:
            flat = cv2.fisheye.undistortPoints(pixels, *lens)
            back = cv2.fisheye.distortPoints(flat, *lens)
        else:
            same = np.eye(3)
            flat = cv2.undistortPointsIter(pixels, *lens, same, same, _UNTIL_EXACT)
            back = cv2.projectPoints(_with_z(flat), np.zeros(3), np.zeros(3), *lens)[0]
        # Outside the part of the image where the model can be inverted, OpenCV gives any ray.
        return np.where(
            np.linalg.norm(back - pixels, axis=2, keepdims=True) < _MAX_ERROR, flat, np.nan
        )


def _with_z(flat: np.ndarray) -> np.ndarray:
    return np.column_stack([flat.reshape(-1, 2), np.ones(len(flat))])
