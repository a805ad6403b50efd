"""The colours that the target has and its surroundings lack, wherever in the box they are.

They outlast changes of pose that defeat a template.
"""

from __future__ import annotations

from dataclasses import dataclass

import cv2
import numpy as np

from struck_ros.features import Extractor, View
from struck_ros.features.hog_colour import HogColour
from struck_ros.geometry import Box
from struck_ros.ops.colour import BINS, back_project, histogram
from struck_ros.ops.cpu import Ops
from struck_ros.ops.threads import Later

_RARE = 1e-4  # a share of the pixels; so that a colour seen once counts for little


@dataclass(frozen=True)
class ColourSettings:
    """Colour histograms of the target and of the ring around it."""

    weight: float = 1.5
    features: HogColour = HogColour()  # of which only the patch is used
    learning_rate: float = 0.1
    sigma: float = 0.45  # box sizes; the middle of a box is most surely the target
    reach: int = 8  # cells around the box that are the surroundings

    def start(
        self, view: View, extractor: Extractor, ops: Ops, rng: np.random.Generator
    ) -> ColourCue:
        return ColourCue(self, view)


class ColourCue:
    """Scores a candidate by how much of it has the target's colours."""

    def __init__(self, settings: ColourSettings, view: View) -> None:
        self._settings, grid = settings, view.grid
        self._down, self._across = (_bell(n, settings.sigma) for n in (grid.rows, grid.columns))
        inside = np.outer(self._down, self._across)
        ring = np.pad(np.zeros_like(inside), settings.reach, constant_values=1)
        self._masks = np.pad(inside, grid.radius), np.pad(ring, grid.radius - settings.reach)
        self._shares = np.zeros((2, BINS), np.float32)
        self._learn(view, 1.0)

    def score(self, view: View) -> Later[np.ndarray]:
        return lambda: self._scores(view)

    def learn(self, view: View, box: Box) -> None:
        self._learn(view, self._settings.learning_rate)

    def evidence(self) -> None:
        return None

    def _scores(self, view: View) -> np.ndarray:
        cells, side = back_project(view.patch, self._table), 2 * view.grid.radius + 1
        return cv2.sepFilter2D(cells, -1, self._across, self._down, anchor=(0, 0))[:side, :side]

    def _learn(self, view: View, rate: float) -> None:
        shares = np.array([histogram(view.patch, mask) for mask in self._masks])
        self._shares += rate * (shares - self._shares)
        own, other = self._shares
        chances = own / (own + other + _RARE)
        # Where colour does not tell the target apart, as in much grey video, the cue falls silent.
        self._table = chances * max(float(((own - other) * chances).sum()), 0.0)


def _bell(count: int, sigma: float) -> np.ndarray:
    heights = np.exp(-0.5 * np.square(((np.arange(count) + 0.5) / count - 0.5) / sigma))
    return (heights / heights.sum()).astype(np.float32)
