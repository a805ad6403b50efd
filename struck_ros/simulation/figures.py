"""People made of capsules, with clothes and a walking gait."""

from __future__ import annotations

import math
from dataclasses import dataclass

import cv2
import numpy as np

CLOTH_SIZE = 64  # A cloth wraps once around the body, and spans it from the crown to the soles.

SHIRTS = (
    (40, 110, 245),
    (170, 90, 30),
    (50, 50, 180),
    (70, 140, 50),
    (215, 215, 210),
    (60, 200, 220),
    (120, 60, 110),
    (65, 62, 60),
)
_TROUSERS = (95, 60, 40), (45, 42, 40), (90, 115, 135), (105, 100, 95)
_SKINS = (150, 180, 225), (100, 140, 190), (55, 80, 120)
_HAIRS = (25, 25, 30), (40, 65, 100), (110, 170, 200), (170, 170, 170)
_STRIDE = 1.3  # metres for two steps
_MODEL_HEIGHT = 1.75  # The body's measures below are for this height.


@dataclass(frozen=True, eq=False)
class Figure:
    """One person, and the path that they walk."""

    height: float
    cloth: np.ndarray
    times: np.ndarray
    """Even steps, in seconds. Before and after them the person stands."""
    path: np.ndarray
    """For each time: x, y, the heading, and the metres walked."""

    @classmethod
    def dressed(
        cls, rng: np.random.Generator, shirt: int, times: np.ndarray, places: np.ndarray
    ) -> Figure:
        """Return a person in one of `SHIRTS`, who is at these places at these times."""
        steps = np.gradient(places, axis=0)
        lengths = np.hypot(*steps.T)
        moving = lengths > 1e-6
        headings = np.unwrap(np.arctan2(*steps[moving].T[::-1]))
        heading = np.interp(times, times[moving], headings) if moving.any() else 0 * times
        path = np.column_stack([places, heading, np.cumsum(lengths)])
        return cls(rng.uniform(1.6, 1.85), _cloth(rng, SHIRTS[shirt]), times, path)

    def place(self, time: float) -> np.ndarray:
        """Return x and y."""
        return self._at(time)[:2]

    def heading(self, time: float) -> float:
        return float(self._at(time)[2])

    def velocity(self, time: float) -> np.ndarray:
        return (self.place(time + 0.05) - self.place(time - 0.05)) / 0.1

    def capsules(self, time: float) -> np.ndarray:
        """Return a row for each part of the body: its two ends in the world, and its radius."""
        x, y, heading, walked = self._at(time)
        phase, swing = 2 * math.pi * walked / _STRIDE, min(math.hypot(*self.velocity(time)), 1.0)
        parts: list[tuple[float, ...]] = [
            (0, 0, 1.6, 0.01, 0, 1.65, 0.1),  # the head, with x forward, y left and z up
            (0, 0, 1.45, 0, 0, 1.55, 0.05),  # the neck
            (0, -0.16, 1.4, 0, 0.16, 1.4, 0.07),  # the shoulders
        ]
        for side in (-1, 1):
            thigh = 0.42 * swing * side * math.sin(phase)
            shin = thigh - 0.7 * swing * max(side * math.cos(phase), 0)
            hip, shoulder = (0, 0.09 * side, 0.92), (0, 0.21 * side, 1.38)
            knee = _hanging(hip, 0.43, thigh)
            ankle = _hanging(knee, 0.43, shin)
            elbow = _hanging(shoulder, 0.29, -0.8 * thigh)
            parts += [
                (0, 0.065 * side, 0.97, 0, 0.075 * side, 1.34, 0.11),
                (*hip, *knee, 0.08),
                (*knee, *ankle, 0.058),
                (*ankle, *_hanging(ankle, 0.15, shin + 1.5), 0.048),
                (*shoulder, *elbow, 0.05),
                (*elbow, *_hanging(elbow, 0.32, 0.25 - 0.9 * thigh), 0.04),
            ]
        scaled = np.array(parts) * self.height / _MODEL_HEIGHT
        cos, sin = math.cos(heading), math.sin(heading)
        ends = scaled[:, :6].reshape(-1, 3) @ [[cos, sin, 0], [-sin, cos, 0], [0, 0, 1]]
        return np.column_stack([np.add(ends, (x, y, 0)).reshape(-1, 6), scaled[:, 6]])

    def _at(self, time: float) -> np.ndarray:
        return np.array([np.interp(time, self.times, column) for column in self.path.T])


def _hanging(joint: tuple[float, ...], length: float, angle: float) -> tuple[float, ...]:
    """Return the far end of a limb that is swung forward by an angle."""
    return joint[0] + length * math.sin(angle), joint[1], joint[2] - length * math.cos(angle)


def _cloth(rng: np.random.Generator, shirt: tuple[int, int, int]) -> np.ndarray:
    """The first and the last column are the person's back, and the middle is their front."""
    cloth = np.empty((CLOTH_SIZE, CLOTH_SIZE, 3), np.uint8)
    cloth[:] = hair = _HAIRS[rng.integers(len(_HAIRS))]
    cloth[3:10, 18:46] = cloth[7:10] = _SKINS[rng.integers(len(_SKINS))]
    cloth[4, [28, 35]] = hair
    cloth[10:31], cloth[31:60] = shirt, _TROUSERS[rng.integers(len(_TROUSERS))]
    cloth[30], cloth[60:] = (30, 35, 45), rng.integers(25, 200)
    trim, style = rng.choice([35, 225]), rng.integers(4)
    if style == 0:  # a work vest
        cloth[[22, 23, 26]] = cloth[10:22, [5, 6, 26, 27, 36, 37, 57, 58]] = trim
    elif style == 1:  # stripes
        cloth[13:29:4] = trim
    elif style == 2:  # a rucksack
        cloth[13:25, :8] = cloth[13:25, -8:] = rng.integers(20, 160, 3)
    else:  # checks
        cloth[11:30:3] //= 2
        cloth[10:30, ::5] //= 2
    folds = cv2.resize(rng.normal(1, 0.08, (16, 12)), cloth.shape[:2])
    return np.clip(cloth * folds[..., None], 0, 255).astype(np.uint8)
