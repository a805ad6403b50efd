"""The warehouse, and who walks where in it. All of it follows from a seed."""

from __future__ import annotations

import math

import cv2
import numpy as np

from struck_ros.simulation.figures import SHIRTS, Figure

HALL = 26.0, 18.0, 4.0  # The length, width and height in metres. The floor's corner is the origin.
TEXELS = 40  # a metre, on the floor and the walls
DURATION = 22.0  # seconds
FOLLOWING_DISTANCE = 2.0  # metres

_TIMES = np.arange(0, DURATION, 0.05)
_START = np.array([6.0, 9.0])
_RAMP = 1.0  # Seconds in which a walker starts or stops.
_WALKS = (1.0, 8.5), (12.0, 18.0)  # The target stands between these, and after them.
_CLEARANCE = 0.6  # Metres that others keep from the target, and from where the robot should be.
# Each other person crosses the line of sight at about this time, so many metres beyond the target
# (or short of it, if negative), and at a speed in this range.
_CROSSINGS = (
    (4.0, -0.9, (0.8, 1.3)),
    (7.0, 1.0, (0.5, 1.2)),
    (10.7, -0.9, (0.4, 0.8)),
    (15.0, -0.9, (0.7, 1.3)),
    (19.5, 0.9, (0.5, 1.0)),
)


class World:
    """A hall with racks along its walls. The first of `figures` is the one to follow.

    It walks a winding route with one stop, and five others cross before and behind it. With
    `is_still`, it stands alone.
    """

    def __init__(self, seed: int, is_still: bool = False) -> None:
        rng = np.random.default_rng(seed)
        self.floor, self.walls = _floor(rng), _walls(rng)
        shirts = rng.permutation(len(SHIRTS)).tolist()
        route = _route(rng) * (not is_still) + _START
        self.target = Figure.dressed(rng, shirts.pop(), _TIMES, route)
        self.figures = [self.target]
        for crossing in () if is_still else _CROSSINGS:
            places = _crossing(rng, self.target, *crossing)
            self.figures.append(Figure.dressed(rng, shirts.pop(), _TIMES, places))


def _route(rng: np.random.Generator) -> np.ndarray:
    speeds = np.zeros_like(_TIMES)
    for start, end in _WALKS:
        ramp = np.clip(np.minimum(_TIMES - start, end - _TIMES) / _RAMP, 0, 1)
        speeds += rng.uniform(0.7, 1.2) * ramp
    walked = np.cumsum(speeds) * _TIMES[1]
    swing = rng.choice([-1, 1]) * rng.uniform(0.5, 1.0)
    headings = swing * np.sin(2 * math.pi * walked / rng.uniform(9, 14))
    return np.cumsum(speeds[:, None] * _directions(headings), axis=0) * _TIMES[1]


def _crossing(
    rng: np.random.Generator,
    target: Figure,
    time: float,
    beyond: float,
    speeds: tuple[float, float],
) -> np.ndarray:
    """Return a straight walk across the line of sight that runs into nobody."""
    route, walked = target.path[:, :2], target.path[:, 3]
    behind = np.column_stack(
        [
            np.interp(walked - FOLLOWING_DISTANCE, [-FOLLOWING_DISTANCE, *walked], [first, *along])
            for first, along in zip(route[0] - (FOLLOWING_DISTANCE, 0), route.T, strict=True)
        ]
    )
    while True:
        index = np.searchsorted(_TIMES, time + rng.uniform(-0.6, 0.6))
        sight = route[index] - behind[index]
        sight /= np.linalg.norm(sight)
        aside = rng.choice([-1, 1]) * rng.uniform(*speeds) * np.array([-sight[1], sight[0]])
        velocity = aside + rng.uniform(0.3, 1.0) * target.velocity(_TIMES[index])
        reach = 5.0 / np.linalg.norm(velocity)  # They stand until they are 5 m away, and after.
        elapsed = np.clip(_TIMES - _TIMES[index], -reach, reach)
        places = route[index] + beyond * sight + elapsed[:, None] * velocity
        is_inside = (places > 0.5).all() and (places < np.subtract(HALL[:2], 0.5)).all()
        nearest = min(np.linalg.norm(places - each, axis=1).min() for each in (route, behind))
        if is_inside and nearest > _CLEARANCE:
            return places


def _directions(headings: np.ndarray) -> np.ndarray:
    return np.column_stack([np.cos(headings), np.sin(headings)])


def _mottled(
    rng: np.random.Generator, size: tuple[float, float], colour: tuple[int, int, int]
) -> np.ndarray:
    width, height = (round(side * TEXELS) for side in size)
    stains = cv2.resize(rng.normal(1, 0.04, (height // 12, width // 12)), (width, height))
    return np.clip(stains[..., None] * colour, 0, 255).astype(np.uint8)


def _floor(rng: np.random.Generator) -> np.ndarray:
    """Concrete slabs with painted lanes. Rows run along x."""
    floor = _mottled(rng, HALL[:2], (150, 152, 150))
    floor[:: 2 * TEXELS] = floor[:, :: 2 * TEXELS] = 110
    for metres in (1.5, 6.5, 11.5, 16.5):
        floor[round(metres * TEXELS) :][:4] = 40, 190, 220
    return cv2.GaussianBlur(floor, (0, 0), 1.0)


def _walls(rng: np.random.Generator) -> np.ndarray:
    """Racks of cartons, on one strip that runs round the hall."""
    walls = _mottled(rng, (2 * (HALL[0] + HALL[1]), HALL[2]), (185, 190, 190))
    bay, shelf = round(2.7 * TEXELS), TEXELS
    for left in range(0, walls.shape[1] - bay, bay):
        rack = walls[-3 * shelf - 4 :, left : left + bay + 4]
        if rng.random() < 0.12:  # a roller door
            rack[:, 8:-8] = 135, 110, 80
            rack[::8, 8:-8] = 100, 80, 60
            continue
        rack[:] = 70, 70, 72
        for bottom in range(shelf + 4, len(rack) + 1, shelf):
            x = 6
            while (width := int(rng.integers(12, 30))) + x < bay:
                top = bottom - int(rng.integers(12, shelf - 6))
                colour = rng.uniform(0.7, 1.1) * np.array([105, 150, 190])
                rack[top:bottom, x : x + width] = (
                    colour if rng.random() < 0.8 else rng.uniform(60, 210, 3)
                )
                rack[top + 3 : top + 7, x + 3 : x + 9] = 225
                x += width + int(rng.integers(2, 9))
            rack[bottom - shelf - 4 : bottom - shelf] = 30, 115, 225
        rack[:, :4] = rack[:, -4:] = 150, 80, 25
    return cv2.GaussianBlur(walls, (0, 0), 1.0)
