"""A constant-velocity Kalman filter of one target's position, which gates outliers."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

MAX_PREDICTION = 1.0  # A target is predicted for this many seconds after its last measurement.

_ACCELERATION = 0.25  # The process noise in m²/s³: a walker's speed changes by 0.5 m/s in a second.
_FIRST_SPEED = 1.0  # The standard deviation of a new target's speed, in m/s.
_GATE = 16.3  # A squared Mahalanobis distance that 99.9% of good measurements stay under.
_RANGE_GATE = 10.8  # The same along the line of sight alone.
_SWERVE = 3  # So many outliers in a row, all at the expected range, mean that the target swerved.

_IDENTITY = np.eye(6)
_DRIFT = np.eye(6, k=3)
_NOISE_TERMS = [np.kron(each, np.eye(3)) for each in ([[1, 0], [0, 0]], [[0, 1], [1, 0]])]
_NOISE_TERMS.append(_IDENTITY - _NOISE_TERMS[0])


class Measurement(NamedTuple):
    """A measured position in the fixed frame, with the covariances of its errors."""

    stamp: float
    position: np.ndarray
    noise: np.ndarray
    """The error that changes from frame to frame, which filtering reduces."""
    bias: np.ndarray
    """The error that lasts, such as that of a box which sits off centre. Filtering leaves it."""
    sight: np.ndarray
    """The unit vector from the camera to the position."""


class TargetState(NamedTuple):
    """Where a target is and how it moves, at one moment, in metres and seconds."""

    stamp: float
    position: np.ndarray
    velocity: np.ndarray
    position_covariance: np.ndarray
    velocity_covariance: np.ndarray


class PositionFilter(NamedTuple):
    """The filter after its last accepted measurement. It never changes, so threads may share it."""

    last: Measurement
    mean: np.ndarray  # position and velocity
    covariance: np.ndarray
    swerves: int = 0

    @classmethod
    def start(cls, first: Measurement) -> PositionFilter:
        covariance = _IDENTITY * _FIRST_SPEED**2
        covariance[:3, :3] = first.noise
        return cls(first, np.concatenate([first.position, np.zeros(3)]), covariance)

    def state_at(self, stamp: float) -> TargetState | None:
        """Predict the target, or return None if its last measurement is too old to say."""
        if not self.reaches(stamp):
            return None
        mean, covariance = self._predicted(stamp)
        spread = covariance[:3, :3] + self.last.bias
        return TargetState(stamp, mean[:3], mean[3:], spread, covariance[3:, 3:])

    def position_at(self, stamp: float) -> np.ndarray:
        return self.mean[:3] + (stamp - self.last.stamp) * self.mean[3:]

    def updated(self, seen: Measurement) -> PositionFilter:
        """Return the filter after a measurement. An outlier leaves the estimate as it was."""
        if not self.reaches(seen.stamp):
            return self.start(seen)
        mean, covariance = self._predicted(seen.stamp)
        residual, spread = seen.position - mean[:3], covariance[:3, :3] + seen.noise
        lenient = spread + seen.bias
        if residual @ np.linalg.solve(lenient, residual) > _GATE:
            # Something at another range is another object, such as one that passes in front.
            if (residual @ seen.sight) ** 2 > _RANGE_GATE * (seen.sight @ lenient @ seen.sight):
                return self._replace(swerves=0)
            swerves = self.swerves + 1
            return self.start(seen) if swerves == _SWERVE else self._replace(swerves=swerves)
        gain = np.linalg.solve(spread, covariance[:3]).T
        covariance = covariance - gain @ covariance[:3]
        return PositionFilter(seen, mean + gain @ residual, (covariance + covariance.T) / 2)

    def reaches(self, stamp: float) -> bool:
        """Whether the target can still be predicted at this stamp."""
        return 0 <= stamp - self.last.stamp <= MAX_PREDICTION

    def _predicted(self, stamp: float) -> tuple[np.ndarray, np.ndarray]:
        elapsed = stamp - self.last.stamp
        motion, (position, both, velocity) = _IDENTITY + elapsed * _DRIFT, _NOISE_TERMS
        noise = position * elapsed**3 / 3 + both * elapsed**2 / 2 + velocity * elapsed
        return motion @ self.mean, motion @ self.covariance @ motion.T + _ACCELERATION * noise
