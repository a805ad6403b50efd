"""The closed loop: a simulated base follows a person by the real node's output."""

from __future__ import annotations

import math
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from struck_ros.playback.simulated_robot import SimulatedRobot, Step
from struck_ros.simulation.robot import Robot, sweep
from struck_ros.simulation.top_view import ELLIPSE_95
from struck_ros.simulation.world import DURATION, FOLLOWING_DISTANCE, World

_SIZE = 424, 240  # one of a RealSense's
_SWEEP = 5.0  # seconds
_OFF_TARGET = 0.5  # metres; a state that is further off, and nearer to someone else, is theirs
_WALKING = 0.3  # m/s


class FollowingRun(NamedTuple):
    """How one run went."""

    distance_error: float
    """Metres between the last distance to the target and the following distance."""
    wrong_states: int
    silent_share: float
    """The share of the frames for which the node published no state."""
    speed_errors: list[float]
    """In m/s, for each state while the target walked."""
    in_ellipse: list[bool]
    """Whether each state's 95% ellipse on the floor held the truth."""


def run_following(node: SimulatedRobot, seed: int) -> FollowingRun:
    robot = Robot(world := World(seed), seed, _SIZE)
    wrong, frames, speed_errors, in_ellipse = 0, 0, [], []
    for capture, state in node.drive(robot):
        frames += 1
        if not state:
            continue
        said = complex(*state.position[:2])
        error, *others = (capture.in_odometry(f.place(capture.time)) - said for f in world.figures)
        wrong += abs(error) > max(_OFF_TARGET, min(map(abs, others)))
        miss = np.array([error.real, error.imag])
        in_ellipse.append(
            miss @ np.linalg.solve(state.position_covariance[:2, :2], miss) < ELLIPSE_95
        )
        if (speed := math.hypot(*world.target.velocity(capture.time))) > _WALKING:
            speed_errors.append(abs(math.hypot(*state.velocity[:2]) - speed))
    distance = abs(complex(*world.target.place(DURATION)) - robot.pose.place)
    silent = 1 - len(in_ellipse) / frames
    return FollowingRun(abs(distance - FOLLOWING_DISTANCE), wrong, silent, speed_errors, in_ellipse)


def run_turning(node: SimulatedRobot, seed: int) -> float:
    """Return how far a standing target's state strays from its first while the base turns.

    It is infinite if the node falls silent.
    """
    return _stray(node.drive(Robot(World(seed, is_still=True), seed, _SIZE, sweep), _SWEEP))


def _stray(steps: Iterable[Step]) -> float:
    places = [state.position if state else np.full(3, np.inf) for _, state in steps]
    return (
        max(math.dist(each, places[0]) for each in places)
        if np.isfinite(places).all()
        else math.inf
    )
