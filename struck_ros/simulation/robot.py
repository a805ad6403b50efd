"""A wheeled base with an RGB-D camera and odometry, and the controller that follows a target."""

from __future__ import annotations

import cmath
import math
from collections import deque
from collections.abc import Callable, Iterator
from typing import NamedTuple

import cv2
import numpy as np

from struck_ros.simulation.rendering import Viewpoint, render
from struck_ros.simulation.world import DURATION, FOLLOWING_DISTANCE, World
from struck_ros.spatial.kalman import TargetState

CAMERA_PLACE = 0.1, 0.0, 0.87  # on the base, in metres
CAMERA_RATE = 15.0  # frames a second

_STEP = 1 / 60  # seconds
_IMAGE_STEPS, _ODOMETRY_STEPS = 4, 2  # Odometry comes on the steps between the images'.
_DELAY_STEPS = 6  # An image reaches the tracker 100 ms after it was taken.
_FIELD_OF_VIEW = math.radians(90)
_MAX_SPEED, _MAX_TURN = 1.6, 1.0  # m/s and rad/s
_MAX_ACCELERATION, _MAX_TURN_ACCELERATION = 1.5, 5.0  # a second
_PATIENCE = 0.5  # The base stops when the target's newest state is this many seconds old.
_IMAGE_NOISE = 3.0  # grey levels
_DEPTH_NOISE = 0.003  # times the square of the depth in metres, as with a stereo camera
_HOLES = 0.1  # The share of the depth image that is missing, in patches, besides objects' edges.


class Pose(NamedTuple):
    """A place on the floor, as x + iy, and a heading."""

    place: complex
    heading: float

    def moved(self, forward: float, turn: float) -> Pose:
        return Pose(self.place + cmath.rect(forward, self.heading + turn / 2), self.heading + turn)

    def inwards(self, point: complex) -> complex:
        """Return a point on the base's axes."""
        return (point - self.place) * cmath.rect(1, -self.heading)

    def outwards(self, point: complex) -> complex:
        """Return a point that is given on the base's axes."""
        return self.place + point * cmath.rect(1, self.heading)


class OdometryReading(NamedTuple):
    """Where the base believes that it is, which drifts from the truth, and how it moves."""

    time: float
    pose: Pose
    speed: float
    turn: float


class Capture(NamedTuple):
    """One frame of the camera, with the truth of its moment."""

    time: float
    image: np.ndarray
    depth: np.ndarray
    """In millimetres, with 0 for a hole."""
    view: Viewpoint
    pose: Pose
    odometry: Pose

    def in_odometry(self, place: np.ndarray) -> complex:
        """Return a true place in the odometry's frame."""
        return self.odometry.outwards(self.pose.inwards(complex(*place)))


Controller = Callable[[OdometryReading, TargetState | None], tuple[float, float]]


def follow(own: OdometryReading, target: TargetState | None) -> tuple[float, float]:
    """Return the speed and the rate of turn that keep a target ahead, at the following distance."""
    if target is None:
        return 0.0, 0.0
    age, velocity = own.time - target.stamp, complex(*target.velocity[:2])
    offset = own.pose.inwards(complex(*target.position[:2]) + min(age, _PATIENCE) * velocity)
    distance, bearing = cmath.polar(offset)
    if age > _PATIENCE:
        return 0.0, 2.5 * bearing
    relative = velocity * cmath.rect(1, -own.pose.heading - bearing)  # away, and to the left
    speed = (relative.real + 1.2 * (distance - FOLLOWING_DISTANCE)) * max(math.cos(bearing), 0)
    return speed, 2.5 * bearing + relative.imag / max(distance, 0.5)


def sweep(own: OdometryReading, target: TargetState | None) -> tuple[float, float]:
    """Turn on the spot at the full rate, to and fro, by about half a radian each way."""
    return 0.0, math.copysign(_MAX_TURN, math.cos(own.time * math.pi / 1.2))


class Robot:
    """The base in a world. It steers by `target`, which whoever takes its readings is to set."""

    def __init__(
        self, world: World, seed: int, size: tuple[int, int], controller: Controller = follow
    ) -> None:
        self.world, self.size, self._controller = world, size, controller
        self.focal_length = size[0] / 2 / math.tan(_FIELD_OF_VIEW / 2)
        self.pose = Pose(complex(*world.target.place(0.0)) - FOLLOWING_DISTANCE, 0.0)
        """The true one."""
        self.target: TargetState | None = None
        """The newest state of the target in the odometry's frame, stamped with the world's time."""
        self._rng = np.random.default_rng([seed, 1])
        self._noise = self._rng.standard_normal(4 * size[0] * size[1], np.float32)

    def readings(self, seconds: float = DURATION) -> Iterator[OdometryReading | Capture]:
        """Drive, and yield what the sensors give, in the order in which it arrives."""
        own, delayed = OdometryReading(0.0, Pose(0j, 0.0), 0.0, 0.0), deque[Capture]()
        slips = self._rng.normal(1, 0.01, 2)
        yield own
        for step in range(round(seconds / _STEP)):
            if step % _ODOMETRY_STEPS:
                yield own
            if step % _IMAGE_STEPS == 0:
                delayed.append(self._capture(own))
            if step >= _DELAY_STEPS and (step - _DELAY_STEPS) % _IMAGE_STEPS == 0:
                yield delayed.popleft()
            speed, turn = self._controller(own, self.target)
            speed = _towards(own.speed, speed, _MAX_SPEED, _MAX_ACCELERATION)
            turn = _towards(own.turn, turn, _MAX_TURN, _MAX_TURN_ACCELERATION)
            motion = np.array([speed, turn]) * _STEP
            self.pose = self.pose.moved(*motion)
            felt = motion * (slips + self._rng.normal(0, 0.05, 2))
            own = OdometryReading((step + 1) * _STEP, own.pose.moved(*felt), speed, turn)

    def _capture(self, own: OdometryReading) -> Capture:
        eye = self.pose.outwards(complex(*CAMERA_PLACE[:2]))
        place = eye.real, eye.imag, CAMERA_PLACE[2], self.pose.heading
        view = Viewpoint(*place, self.focal_length, *self.size)
        image, depth = render(self.world, own.time, view)
        grain = _IMAGE_NOISE * self._grain(image.shape)
        image = cv2.add(cv2.GaussianBlur(image, (3, 3), 0.6), grain, dtype=cv2.CV_8U)
        patches = cv2.resize(
            self._rng.random((30, 53), np.float32), self.size, None, 0, 0, cv2.INTER_NEAREST
        )
        is_edge = cv2.dilate(depth, np.ones((3, 3), np.uint8)) > 1.2 * depth
        noisy = depth + _DEPTH_NOISE * depth**2 * self._grain(depth.shape)
        millimetres = np.where(is_edge | (patches < _HOLES), 0, 1000 * noisy).astype(np.uint16)
        return Capture(own.time, image, millimetres, view, self.pose, own.pose)

    def _grain(self, shape: tuple[int, ...]) -> np.ndarray:
        count = math.prod(shape)
        return self._noise[self._rng.integers(len(self._noise) - count) :][:count].reshape(shape)


def _towards(now: float, wanted: float, limit: float, acceleration: float) -> float:
    change = min(max(wanted, -limit), limit) - now
    return now + min(max(change, -acceleration * _STEP), acceleration * _STEP)
