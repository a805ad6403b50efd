"""A target's own depth, from a depth image in which its box also shows other things."""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from struck_ros.geometry import Box
from struck_ros.targets.frames import in_metres

_CONTEXT = 1.6  # the region that is read, in box sizes
_SAMPLES = 96  # at most, each way
_RIM = 3  # samples at the region's edge that show what is behind the target
_MIN_SHARE = 0.02  # of the box, counted more towards its middle, that a layer must cover
_MIN_FLAT_SHARE = 0.25  # the same for a target that does not stand out
_MAX_EXTRA_HOLES = 0.05  # the share of holes that a flat target may have over its surroundings
_PATIENCE = 1.0  # seconds without a reading, after which one at another depth is believed
# Depths are logarithms here, so these are shares of the range.
_MIN_RELIEF = 0.02  # by which a surface must be nearer than its background to stand out
_BIN = 0.01  # of the histogram of depths
_LAYER_BINS = 3  # A layer is one surface: the depths within so many bins of a peak.
_MAX_JUMP = 0.15  # from the expected depth


class _Reading(NamedTuple):
    level: float  # the logarithm of the depth
    size: float  # the logarithm of the box's side
    stamp: float


class DepthEstimator:
    """Measures one target's depth.

    It remembers the last depth, so that it is not misled by an occluder, or by the wall behind a
    target that the sensor misses.
    """

    def __init__(self) -> None:
        self._last: _Reading | None = None

    def measure(self, depth: np.ndarray, box: Box, stamp: float) -> float | None:
        """Metres along the optical axis, or None if the target's own depth cannot be told.

        `depth` holds integers in millimetres or floats in metres.
        """
        if min(box.clipped(*depth.shape[::-1])[2:]) < 1:
            return None
        size = math.log(box.width * box.height) / 2
        level = self._choose(_Relief(depth, box), size, stamp)
        if level is None:
            return None
        self._last = _Reading(level, size, stamp)
        return math.exp(level)

    def _choose(self, relief: _Relief, size: float, stamp: float) -> float | None:
        if not self._last:
            level = relief.raised()
            return relief.flat() if level is None and not relief.is_cluttered() else level
        expected = self._last.level + self._last.size - size  # Nearer things look larger.
        # The last depth goes first, since a box also changes size when its target turns or bends.
        level = relief.raised(near=self._last.level)
        if level is None:
            level = relief.raised(near=expected)
        if level is None:
            level = relief.raised(enclosed=True)
        if level is None:
            level = relief.flat(near=expected)
        if level is None and abs(stamp - self._last.stamp) > _PATIENCE:
            level = relief.raised()
        return level


class _Relief:
    """The depths in and around a box, and which of them stand out from what is behind."""

    def __init__(self, depth: np.ndarray, box: Box) -> None:
        region = box.scaled(_CONTEXT, _CONTEXT).clipped(*depth.shape[::-1])
        columns, across = _samples(region.x, region.width, box.x, box.width)
        rows, down = _samples(region.y, region.height, box.y, box.height)
        metres = in_metres(depth[rows[:, None], columns])
        self._levels, self._holes = np.log(metres), np.isnan(metres)
        inside = np.outer(down, across)
        self._inside, self._around = _shares(inside), _shares(inside == 0)

        steps = np.abs(np.diff(self._levels, axis=1))
        steps = steps[np.isfinite(steps)]
        relief = max(_MIN_RELIEF, 4 * np.median(steps)) if steps.size else _MIN_RELIEF
        # Inverse depth is linear over a plane, so a slanted wall or floor predicts itself.
        nearness = 1 / metres
        behind = np.fmin(_spanned(nearness), _spanned(nearness.T).T)
        self._raised = nearness > np.nan_to_num(behind) * math.exp(relief)

    def raised(self, near: float | None = None, enclosed: bool = False) -> float | None:
        """The layer that stands out in the box more than around it, or not at all around it."""
        chosen = self._raised & self._near(near)
        if not chosen.any():
            return None
        levels = self._levels[chosen]
        bins = ((levels - levels.min()) / _BIN).astype(int)
        inside, around = (_per_layer(bins, each[chosen]) for each in (self._inside, self._around))
        excess = inside * (around < _MIN_SHARE / 10) if enclosed else inside - around
        best = int(np.argmax(excess))
        if excess[best] < _MIN_SHARE:
            return None
        return _median(levels, self._inside[chosen] * (np.abs(bins - best) <= _LAYER_BINS))

    def flat(self, near: float | None = None) -> float | None:
        """The depth of a target that does not stand out, such as a sign on a wall."""
        chosen = ~self._holes & self._near(near)
        # A target that returns no depth leaves only the background in its box.
        extra_holes = self._inside[self._holes].sum() - self._around[self._holes].sum()
        if extra_holes > _MAX_EXTRA_HOLES or self._inside[chosen].sum() < _MIN_FLAT_SHARE:
            return None
        return _median(self._levels[chosen], self._inside[chosen])

    def is_cluttered(self) -> bool:
        return bool(self._inside[self._raised].sum() > 5 * _MIN_SHARE)

    def _near(self, level: float | None) -> np.ndarray:
        return ~self._holes if level is None else np.abs(self._levels - level) < _MAX_JUMP


def _samples(
    start: float, length: float, box_start: float, box_length: float
) -> tuple[np.ndarray, np.ndarray]:
    """Pixels along one axis, and their weights: most in the box's middle, none outside it."""
    first, last = int(start), math.ceil(start + length) - 1
    pixels = np.linspace(first, last, min(last - first + 1, _SAMPLES)).round().astype(int)
    offsets = 2 * (pixels + 0.5 - box_start) / box_length - 1
    return pixels, np.maximum(1 - offsets**2, 0)


def _spanned(nearness: np.ndarray) -> np.ndarray:
    """Each row as a straight line between its two ends; NaN if both are holes."""
    left, right = (np.fmin.reduce(end, axis=1) for end in (nearness[:, :_RIM], nearness[:, -_RIM:]))
    left, right = np.where(np.isnan(left), right, left), np.where(np.isnan(right), left, right)
    return left[:, None] + np.outer(right - left, np.linspace(0, 1, nearness.shape[1]))


def _shares(weights: np.ndarray) -> np.ndarray:
    return weights / (weights.sum() or 1)


def _per_layer(bins: np.ndarray, shares: np.ndarray) -> np.ndarray:
    sums = np.convolve(np.bincount(bins, shares), np.ones(2 * _LAYER_BINS + 1))
    return sums[_LAYER_BINS:-_LAYER_BINS]


def _median(values: np.ndarray, weights: np.ndarray) -> float:
    order = np.argsort(values)
    reached = np.cumsum(weights[order])
    return float(values[order[np.searchsorted(reached, reached[-1] / 2)]])
