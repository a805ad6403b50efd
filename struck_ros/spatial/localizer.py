"""From each frame's tracks to their positions, and from those to filtered states.

The node and `struck track` both go through `Localizer`: `measure`, then `update`.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from struck_ros.geometry import Box
from struck_ros.spatial.camera import Camera
from struck_ros.spatial.depth import DepthEstimator
from struck_ros.spatial.kalman import Measurement, PositionFilter, TargetState
from struck_ros.spatial.lens import Lens
from struck_ros.spatial.transforms import inverse, transformed
from struck_ros.targets.results import Track

MAX_DELAY = 1.0  # Seconds that a frame waits for its depth and for TF.
MAX_EXTRAPOLATION = 0.1  # Seconds by which TF is continued, for a pose that cannot wait.

_IMAGE_UP = np.array([0.0, -1.0, 0.0])
_MAX_TILT = math.radians(50)  # A steeper camera sees too little of an upright target's height.
_MIN_FORWARD = 0.05  # The z of a unit ray. A depth image says nothing of rays further aside.
_EDGE = 1.0  # pixels; a box this close to the image's edge may be cut off

# Standard deviations: of what changes from frame to frame, and of what lasts.
_CENTRE_ERROR = np.array([0.04, 0.06])  # of the box's centre, in its own widths and heights
_SURFACE_ERROR = np.array([0.03, 0.115])  # from the surface to the middle, in its shorter side
_DEPTH_ERROR = np.array([0.002, 0.002])  # of a stereo camera, times the square of the range
_HEIGHT_ERROR = np.array([0.03, 0.07])  # of a range from `target_height`, as a share of it
_MIN_ERROR = 0.003  # metres
# A box is dragged aside as its target is being covered, and the velocity from those frames would
# steer the whole prediction. So the noise grows as the confidence falls below `_SURE`.
_SURE, _DOUBT_FACTOR = 0.92, 15.0
_CUT_OFF_FACTOR = 3.0  # on the errors of a box at the image's edge


class TrackPosition(NamedTuple):
    """A track's place on the camera's optical axes, in metres."""

    track: Track
    position: np.ndarray
    size: np.ndarray
    """The width, the height, and a guess of the depth."""
    errors: np.ndarray
    """Standard deviations across, down and along the ray: a row of noise and a row of bias."""


class Localizer:
    """Keeps each target's depth history and filter.

    One thread may `measure` and `update`, while another asks for states and expected pixels.
    """

    def __init__(self) -> None:
        self._estimators: dict[int, DepthEstimator] = {}  # by the tracks' serial numbers
        self._filters: dict[str, tuple[int, PositionFilter]] = {}  # with the serial; replaced whole

    def measure(
        self,
        camera: Camera,
        stamp: float,
        tracks: Sequence[Track],
        depth: np.ndarray | None,
        height: float = 0.0,
        pose: np.ndarray | None = None,
    ) -> list[TrackPosition]:
        """Place one frame's likely tracks by its depth, or with none by the targets' height.

        `pose`, the camera's in a frame whose z is up, makes up for a tilt when going by height.
        """
        known = self._estimators
        self._estimators = {
            each.serial: known.get(each.serial) or DepthEstimator() for each in tracks
        }
        places = []
        for track in (each for each in tracks if each.estimate.is_likely):
            box, distance = track.estimate.box, math.nan
            rays = camera.lens.outline(box)
            if depth is not None:
                metres = self._estimators[track.serial].measure(depth, box, stamp)
                if metres and rays[0, 2] > _MIN_FORWARD:
                    distance = metres / rays[0, 2]
            elif height and not _is_cut_off(box, camera.lens)[1]:
                distance = _distance_by_height(rays, height, pose)
            if 0 < distance < math.inf:
                is_cut_off = _is_cut_off(box, camera.lens)
                places.append(_placed(track, rays, distance, depth is None, is_cut_off))
        return places

    def update(self, stamp: float, places: Sequence[TrackPosition], pose: np.ndarray) -> None:
        """Filter one frame's positions. `pose` takes the optical axes to the fixed frame."""
        filters = {id: each for id, each in self._filters.items() if each[1].reaches(stamp)}
        for place in places:
            seen, id, serial = _measurement(stamp, place, pose), place.track.id, place.track.serial
            old_serial, old = filters.get(id, (serial, None))
            new = old.updated(seen) if old else None
            # A target that was restarted somewhere else is another object.
            if not new or (serial != old_serial and new.last is not seen):
                new = PositionFilter.start(seen)
            filters[id] = serial, new
        self._filters = filters

    def state(self, track: Track, stamp: float) -> TargetState | None:
        """Return a target's state at a stamp, or None if it has not been placed for a second."""
        serial, filtered = self._filters.get(track.id, (None, None))
        return filtered.state_at(stamp) if filtered and serial == track.serial else None

    def expected(
        self, lens: Lens, stamp: float, tracks: Sequence[Track], pose: np.ndarray
    ) -> dict[str, tuple[float, float]]:
        """Return the pixel at which each target is predicted in a new frame, by id."""
        pixels, to_camera = {}, inverse(pose)
        for track in tracks:
            serial, filtered = self._filters.get(track.id, (None, None))
            # A filter that its measurements contradict would lead the tracker off its target.
            if filtered and serial == track.serial and filtered.reaches(stamp):
                point = transformed(to_camera, filtered.position_at(stamp))
                if not filtered.swerves and (pixel := lens.pixel(point)):
                    pixels[track.id] = pixel
        return pixels


def _is_cut_off(box: Box, lens: Lens) -> tuple[bool, bool]:
    """Whether the box reaches the image's left or right edge, and its top or bottom."""
    width, height = lens.size
    return (
        box.x < _EDGE or box.x + box.width > width - _EDGE,
        box.y < _EDGE or box.y + box.height > height - _EDGE,
    )


def _distance_by_height(rays: np.ndarray, height: float, pose: np.ndarray | None) -> float:
    """Return the distance along the box's central ray at which an upright target is so tall."""
    is_level = pose is not None and pose[2, :3] @ _IMAGE_UP > math.cos(_MAX_TILT)
    up = pose[2, :3] if pose is not None and is_level else _IMAGE_UP
    centre, _, _, top, bottom = np.arcsin(np.clip(rays @ up, -1, 1)).tolist()
    rise = math.tan(top) - math.tan(bottom)
    return height / rise / math.cos(centre) if rise > 0 else math.nan


def _placed(
    track: Track, rays: np.ndarray, distance: float, is_by_height: bool, is_cut_off: Sequence[bool]
) -> TrackPosition:
    # The box's edges lie in the plane that faces the camera, or far off the axis faces the ray.
    normal = np.array([0.0, 0.0, 1.0]) if rays[:, 2].min() > _MIN_FORWARD else rays[0]
    along = np.maximum(rays @ normal, _MIN_FORWARD)
    centre, left, right, top, bottom = rays * (distance * along[0] / along)[:, None]
    size = np.nan_to_num(np.linalg.norm([right - left, bottom - top], axis=1))
    ranging = _HEIGHT_ERROR * distance if is_by_height else _DEPTH_ERROR * distance**2
    aside = np.outer(_CENTRE_ERROR, size * np.where(is_cut_off, _CUT_OFF_FACTOR, 1))
    errors = np.column_stack([aside, np.hypot(ranging, _SURFACE_ERROR * size.min())])
    errors[0] *= 1 + _DOUBT_FACTOR * max(_SURE - track.estimate.confidence, 0)
    return TrackPosition(track, centre, np.append(size, size.min()), errors + _MIN_ERROR)


def _measurement(stamp: float, place: TrackPosition, pose: np.ndarray) -> Measurement:
    x, y, z = (place.position / np.linalg.norm(place.position)).tolist()
    level = max(math.hypot(x, z), 1e-9)
    across, down = (z / level, 0.0, -x / level), (-x * y / level, level, -y * z / level)
    axes = pose[:3, :3] @ np.transpose([across, down, (x, y, z)])
    noise, bias = ((axes * deviations**2) @ axes.T for deviations in place.errors)
    return Measurement(stamp, transformed(pose, place.position), noise, bias, axes[:, 2])
