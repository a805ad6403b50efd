"""The tracker's input: one frame, and how it follows on from the frame before."""

from __future__ import annotations

import math
from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass, replace
from statistics import median_low
from typing import Any, NamedTuple

import numpy as np

MAX_PIXELS = 8192 * 4320
DEFAULT_INTERVAL = 1 / 30  # The seconds between frames whose stamps are missing or unusable.
MAX_INTERVAL = 2.0  # A jump of more seconds than this is a break, unless the camera is that slow.

_MIN_INTERVAL = 1e-3
_MISSED_FRAMES = 3  # A slow camera has a break after this many of its usual intervals.
_RECENT_INTERVALS = 5
_MAX_FIRST_INTERVAL = 10.0  # Seconds that a second frame may take, before any rate is known.
_NATIVE_TYPES = (np.uint8, np.uint16, np.float32)


@dataclass(frozen=True, eq=False)
class Frame:
    """One camera image, with what else is known of that moment. It unpacks as `image, stamp`."""

    image: np.ndarray
    """A grey, BGR or BGRA array of any numeric type."""
    stamp: float | None = None
    """When the image was taken, in seconds."""
    depth: np.ndarray | None = None
    """The depth of each of the image's pixels: integers in millimetres, or floats in metres."""
    camera_pose: np.ndarray | None = None
    """The 4x4 transform from the camera's optical frame to a frame that is fixed in the world."""

    def __iter__(self) -> Iterator[Any]:
        return iter((self.image, self.stamp))

    @property
    def size(self) -> tuple[int, int]:
        """The image's width and height."""
        return self.image.shape[1], self.image.shape[0]


def as_frame(frame: Frame | np.ndarray, stamp: float | None = None) -> Frame:
    """Check a user's frame or bare image. A `stamp` takes the place of the frame's own."""
    given = frame if isinstance(frame, Frame) else Frame(frame)
    stamp = given.stamp if stamp is None else stamp
    checked = replace(given, image=checked_frame(given.image), stamp=stamp)
    if stamp is not None and not math.isfinite(stamp):
        raise ValueError(f"a stamp must be a finite number of seconds; got {stamp}")
    depth, pose, shape = checked.depth, checked.camera_pose, checked.image.shape[:2]
    if depth is not None and np.shape(depth) != shape:
        raise ValueError(f"depth must have the image's shape, {shape}; got {np.shape(depth)}")
    if pose is not None and not (np.shape(pose) == (4, 4) and np.isfinite(pose).all()):
        raise ValueError(f"a camera pose must be a finite 4x4 matrix; got {pose}")
    return checked


def checked_frame(image: object) -> np.ndarray:
    """Return the image as an array that `ops` can read. The usual types are not copied."""
    if not isinstance(image, np.ndarray):
        hint = " (OpenCV gives None for an image that it cannot read)" if image is None else ""
        raise ValueError(f"a frame must be a numpy array; got {type(image).__name__}{hint}")
    if image.size == 0:
        raise ValueError(f"the frame is empty: its shape is {image.shape}")
    if image.ndim < 2 or image.shape[2:] not in ((), (1,), (3,), (4,)):
        raise ValueError(f"a frame must be grey, BGR or BGRA; got shape {image.shape}")
    if image.dtype.kind not in "buif":
        raise ValueError(f"a frame must hold numbers; got {image.dtype}")
    if image.shape[0] * image.shape[1] > MAX_PIXELS:
        raise ValueError(f"the frame is {image.shape[1]}x{image.shape[0]}; the limit is 8192x4320")
    return np.asarray(image, None if image.dtype in _NATIVE_TYPES else np.float32)


def in_metres(depth: np.ndarray) -> np.ndarray:
    """Return values of a frame's depth in metres, with NaN where the sensor has no reading."""
    metres = depth / (1000 if depth.dtype.kind in "ui" else 1)
    return np.where(np.isfinite(metres) & (metres > 0), metres, np.nan)


class Interval(NamedTuple):
    """The step from one frame to the next. This is the one rule for a break in the stream."""

    gap: float
    """The difference of the two stamps in seconds, or zero if either is missing."""
    limit: float = MAX_INTERVAL
    """The longest gap that is no break."""

    @classmethod
    def between(
        cls, earlier: float | None, later: float | None, limit: float = MAX_INTERVAL
    ) -> Interval:
        return cls(0.0 if earlier is None or later is None else later - earlier, limit)

    @property
    def is_break(self) -> bool:
        """Whether so much may have happened that every target must be recognised again."""
        return not -MAX_INTERVAL <= self.gap <= self.limit

    @property
    def elapsed(self) -> float:
        """The seconds that have passed. Stamps that repeat or go back count as a usual frame."""
        return self.gap if self.gap >= _MIN_INTERVAL else DEFAULT_INTERVAL

    @property
    def motion_seconds(self) -> float:
        """The seconds over which to predict motion, which is not carried across a break."""
        return DEFAULT_INTERVAL if self.is_break else self.elapsed


class Cadence:
    """A camera's recent intervals, which say how long it may be silent without a break."""

    def __init__(self) -> None:
        self.timeout = 0.0
        """Seconds that take the place of the measured limit, unless they are zero."""
        self._gaps: deque[float] = deque(maxlen=_RECENT_INTERVALS)

    @property
    def limit(self) -> float:
        """The most seconds from one frame to the next."""
        if self.timeout:
            return self.timeout
        if not self._gaps:
            return _MAX_FIRST_INTERVAL
        return max(MAX_INTERVAL, _MISSED_FRAMES * median_low(self._gaps))

    @property
    def stamp_limit(self) -> float:
        """The longest step of the stamps that is no break. A short `timeout` does not lower it."""
        return max(self.limit, MAX_INTERVAL)

    def append(self, gap: float) -> None:
        if gap >= _MIN_INTERVAL:
            self._gaps.append(gap)

    def interval(self, earlier: float | None, later: float | None) -> Interval:
        """Return the step between two stamps, and count it towards the camera's rate."""
        interval = Interval.between(earlier, later, self.stamp_limit)
        self.append(interval.gap)
        return interval
