"""Turn pixels into rays and back, from the fields of `sensor_msgs/CameraInfo`."""

from __future__ import annotations

import math
from functools import lru_cache
from typing import Any

import cv2
import numpy as np

from struck_ros.geometry import Box

_PINHOLES = "plumb_bob", "rational_polynomial"
_FISHEYES = "equidistant", "fisheye", "kannala_brandt"
_MIN_COEFFICIENTS, _MAX_COEFFICIENTS = 4, 14  # Drivers pad with zeros, or leave them out.
# OpenCV's default of five steps leaves pixels of error in the corners of a wide lens.
_UNTIL_EXACT = cv2.TERM_CRITERIA_COUNT | cv2.TERM_CRITERIA_EPS, 200, 1e-3
_MAX_ERROR = 0.5  # pixels
_FISHEYE_STEPS = 2048


class Lens:
    """A calibrated camera's projection. Raises ValueError if it cannot serve this image size."""

    def __init__(self, info: Any, size: tuple[int, int], is_rectified: bool = False) -> None:
        projection = np.reshape(info.p, (3, 4))
        matrix = projection[:, :3] if is_rectified else np.reshape(info.k, (3, 3))
        self.size, self._matrix = size, np.array(matrix, float)
        if not (np.isfinite(matrix).all() and matrix[0, 0] > 0 and matrix[1, 1] > 0):
            name = "P" if is_rectified else "K"
            raise ValueError(f"the camera is not calibrated: its {name} has no focal length")
        fx, _, _, tx, _, fy, _, ty, *_ = map(float, info.p)
        self.baseline = (-tx / fx, -ty / fy) if fx > 0 and fy > 0 else (0.0, 0.0)
        """How far right and down this camera is from the first of its stereo pair, in metres."""

        model, coefficients = info.distortion_model, () if is_rectified else tuple(info.d)
        count = len(coefficients)
        # A fisheye with all-zero coefficients is still a fisheye.
        is_fisheye = model in _FISHEYES and count > 0
        is_known = (
            model in _PINHOLES + _FISHEYES and _MIN_COEFFICIENTS <= count <= _MAX_COEFFICIENTS
        )
        if (is_fisheye or any(coefficients)) and not (
            is_known and math.isfinite(sum(coefficients))
        ):
            raise ValueError(f"unsupported distortion model {model!r} with {count} coefficients")
        self._fisheye = _fisheye_curve(coefficients) if is_fisheye else None
        self._distortion = np.array(coefficients + (0.0,) * (_MAX_COEFFICIENTS - count))
        self._is_distorted = any(coefficients)

        roi = info.roi
        if is_rectified and roi.do_rectify:
            raise ValueError("a rectified region of interest is not supported; use the raw image")
        self._binning = np.maximum([info.binning_x, info.binning_y], 1)
        # A calibration counts from the middle of the top-left pixel, a box from its corner.
        self._offset = np.array([roi.x_offset - 0.5, roi.y_offset - 0.5])
        width, height = [roi.width or info.width, roi.height or info.height] // self._binning
        if (width, height) != size:
            raise ValueError(
                f"camera_info is for {width}x{height}, but the image is {size[0]}x{size[1]}"
            )

    def rays(self, points: Any) -> np.ndarray:
        """Return each point's unit ray in the optical frame, or NaN where the model has none."""
        pixels = np.reshape(points, (-1, 2)) * self._binning + self._offset
        flat = (pixels - self._matrix[:2, 2]) / self._matrix.diagonal()[:2]
        if self._fisheye:
            angles, radii = self._fisheye
            radius = np.maximum(np.hypot(*flat.T), 1e-12)
            angle = np.interp(radius, radii, angles, right=np.nan)
            return np.column_stack([flat * (np.sin(angle) / radius)[:, None], np.cos(angle)])
        rays = self._undistorted(pixels) if self._is_distorted else _with_z(flat)
        return rays / np.linalg.norm(rays, axis=1, keepdims=True)

    def direction(self, box: Box) -> np.ndarray:
        """Return the unit ray through the box's centre."""
        return self.rays(box.centre)[0]

    def outline(self, box: Box) -> np.ndarray:
        """Return the unit rays through the box's centre, and its left, right, top and bottom."""
        steps = np.array([(0, 0), (-1, 0), (1, 0), (0, -1), (0, 1)]) * box[2:] / 2
        return self.rays(steps + box.centre)

    def pixel(self, point: np.ndarray) -> tuple[float, float] | None:
        """Return where a point of the optical frame is seen, or None if the lens cannot see it."""
        x, y, z = point.tolist()
        if self._fisheye:
            aside = max(math.hypot(x, y), 1e-12)
            scale = np.interp(math.atan2(aside, z), *self._fisheye, right=np.nan) / aside
        else:
            scale = 1 / z if z > 0 else math.nan
        sensor = scale * point[:2] * self._matrix.diagonal()[:2] + self._matrix[:2, 2]
        if not np.isfinite(sensor).all():
            return None
        if self._is_distorted and not self._fisheye:
            [sensor] = self._distorted(point[None])
            # Far outside the image the polynomial folds back into it.
            if not np.allclose(self._undistorted(sensor[None])[0], point / z, atol=0.01):
                return None
        across, down = ((sensor - self._offset) / self._binning).tolist()
        return across, down

    def _distorted(self, points: np.ndarray) -> np.ndarray:
        still = np.zeros(3)
        return cv2.projectPoints(points, still, still, self._matrix, self._distortion)[0][:, 0]

    def _undistorted(self, pixels: np.ndarray) -> np.ndarray:
        lens, same = (self._matrix, self._distortion), np.eye(3)
        rays = _with_z(cv2.undistortPointsIter(pixels[:, None], *lens, same, same, _UNTIL_EXACT))
        # Outside the part of the image where the model can be inverted, OpenCV gives any ray.
        errors = np.linalg.norm(self._distorted(rays) - pixels, axis=1, keepdims=True)
        return np.where(errors < _MAX_ERROR, rays, np.nan)


@lru_cache(maxsize=4)
def _fisheye_curve(coefficients: tuple[float, ...]) -> tuple[np.ndarray, np.ndarray]:
    """Return angles off the axis and their radii in focal lengths, as far as the radius grows.

    OpenCV's own functions end at 90 degrees.
    """
    angles = np.linspace(0, np.pi, _FISHEYE_STEPS)
    radii = angles * np.polyval([*coefficients[::-1], 1.0], angles**2)
    end = np.argmax(np.append(np.diff(radii), 0) <= 0) + 1
    return angles[:end], radii[:end]


def _with_z(flat: np.ndarray) -> np.ndarray:
    return np.column_stack([flat.reshape(-1, 2), np.ones(len(flat))])
