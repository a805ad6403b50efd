"""The colours that the target has and its surroundings lack, wherever they are in the box."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from struck_ros.features import Extractor, View
from struck_ros.features.hog_colour import HogColour
from struck_ros.geometry import Box
from struck_ros.ops.correlate import correlate
from struck_ros.ops.palette import back_project, histogram
from struck_ros.trackers.cue import Evidence
import cv2

@dataclass(frozen=True)
class PaletteSettings:
    weight: float = 1.5
    features: HogColour = HogColour()
    learning_rate: float = 0.1
    reach: float = 10.0
    power: float = 1.0
    sigma: float = 0.45

    def start(self, view: View, extractor: Extractor, rng: np.random.Generator) -> PaletteCue:
        return PaletteCue(self, view)


class PaletteCue:
    def __init__(self, settings: PaletteSettings, view: View) -> None:
        self._settings, grid = settings, view.grid
        down, across = (np.exp(-.5*((np.arange(n)+.5-n/2)/n/settings.sigma)**2).astype(np.float32) for n in (grid.rows, grid.columns))
        self._down, self._across = down/down.sum(), across/across.sum()
        inside = np.pad(np.outer(self._down, self._across), grid.radius)
        r = int(settings.reach)
        around = np.pad(np.pad(np.zeros((grid.rows, grid.columns), np.float32), r, constant_values=1), grid.radius - r)
        self._masks = inside / 4, around / around.sum() / 4
        self._counts = 0
        self._learn(view, 1.0)

    def score(self, view: View) -> np.ndarray:
        side = 2 * view.grid.radius + 1
        return cv2.sepFilter2D(back_project(view.patch, self._table), -1, self._across, self._down, anchor=(0, 0))[:side, :side]

    def learn(self, view: View, box: Box) -> None:
        self._learn(view, self._settings.learning_rate)

    def _learn(self, view, rate):
        counts = np.array([histogram(view.patch, mask) for mask in self._masks])
        self._counts = self._counts + rate * (counts - self._counts)
        own, other = self._counts
        table = own / (own + other + 1e-4)
        self._table = table * max(float(((own-other)*table).sum()), 0) ** self._settings.power

    def evidence(self) -> Evidence:
        return Evidence("colours", [])
