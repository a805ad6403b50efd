"""Depth as evidence that a box shows what is in front of a target, or what is behind it."""

from __future__ import annotations

import math

import numpy as np

from struck_ros.geometry import Box
from struck_ros.targets.frames import in_metres

_SAMPLES = 12  # each way, over the middle of the box
_MIDDLE = 0.7  # of the box's width and height
_MIN_READINGS = 0.3  # A box with a smaller share of valid samples says nothing.
_OWN_QUANTILE = 0.25  # The target is among the nearest things in its box.
_THICKNESS = 0.2, 0.05  # A target's own surface may be nearer by these metres and this share.
_FAR_MARGIN = 1.3  # A target may be this many times as far as its size says, plus its thickness.
_ALL_FAR = 0.9  # A box shows only background if this share of it is farther than that.
_MEMORY = 4.0  # A range is forgotten after these seconds, since it may have been misread.
_MAX_SPEED = 3.0  # metres a second, towards the camera


class OcclusionCheck:
    """Remembers a target's range, and finds surfaces that are too near or too far to be it."""

    def __init__(self) -> None:
        self._range = self._median = self._size = 0.0
        self._age = self._free_seconds = 0.0

    def advance(self, elapsed: float, is_covered: bool) -> None:
        """An occluder that stays does not turn into the target by waiting."""
        self._age += elapsed
        self._free_seconds += 0.0 if is_covered else elapsed
        if self._age > _MEMORY:
            self._range = 0.0

    def covered_share(self, depth: np.ndarray | None, box: Box) -> float:
        """Return the share of a box that is in front of the target, or 0 if that is unknown."""
        if not self._range or (metres := _readings(depth, box)) is None:
            return 0.0
        # A target that has come nearer also looks larger, and it needed time to come.
        by_size = self._range * min(self._size / _size(box), 1)
        nearest = max(by_size, self._range - _MAX_SPEED * self._free_seconds)
        return float((metres < nearest * (1 - _THICKNESS[1]) - _THICKNESS[0]).mean())

    def shows_background(self, depth: np.ndarray | None, box: Box) -> bool:
        """Whether all of a box is too far to be the target. Holes in the depth might be it."""
        if not self._range or (metres := _readings(depth, box)) is None:
            return False
        farthest = self._median * max(self._size / _size(box), 1) * _FAR_MARGIN + _THICKNESS[0]
        return bool(np.count_nonzero(metres > farthest) > _ALL_FAR * _SAMPLES**2)

    def confirm(self, depth: np.ndarray | None, box: Box) -> None:
        """Take the range from a box that is surely on the target, with nothing in front."""
        if (metres := _readings(depth, box)) is not None:
            ordered = np.sort(metres).tolist()
            self._range = ordered[int(_OWN_QUANTILE * len(ordered))]
            self._median = ordered[len(ordered) // 2]
            self._size, self._age, self._free_seconds = _size(box), 0.0, 0.0


def _readings(depth: np.ndarray | None, box: Box) -> np.ndarray | None:
    """Return the valid depths in the middle of a box, in metres, if there are enough."""
    if depth is None:
        return None
    left, top, width, height = box.scaled(_MIDDLE, _MIDDLE).clipped(*depth.shape[::-1])
    if min(width, height) < 1:
        return None
    steps = (np.arange(_SAMPLES) + 0.5) / _SAMPLES
    values = depth[np.ix_((top + steps * height).astype(int), (left + steps * width).astype(int))]
    metres = in_metres(values)
    valid = metres[~np.isnan(metres)]
    return valid if len(valid) >= _MIN_READINGS * values.size else None


def _size(box: Box) -> float:
    return math.sqrt(box.width * box.height)
