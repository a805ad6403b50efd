"""The width and height of a target's box: one filter for its size, and one for its shape."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from struck_ros.features.size_ladder import SizeLadder
from struck_ros.geometry import MIN_AREA, MIN_SIDE, Box
from struck_ros.learners.size_filter import SizeFilter, SizeSettings

_MAX_STRETCH = 3.0  # of the first box's shape, either way


@dataclass(frozen=True)
class SizerSettings:
    size: SizeSettings = SizeSettings()
    # Width grows as height shrinks. An outline says less about shape than about size.
    shape: SizeSettings | None = SizeSettings(sizes=7, agility=0.7, gain=0.5, learning_rate=0.05)


class Sizer:
    def __init__(self, settings: SizerSettings, frame: np.ndarray, box: Box) -> None:
        self._size = _Axis(settings.size, (1, 1), frame, box)
        self._shape = settings.shape and _Axis(settings.shape, (1, -1), frame, box)
        self._stretch = 1.0

    def resized(self, frame: np.ndarray, box: Box, steady: bool) -> Box:
        factor = self._size.best_factor(frame, box, steady)
        return _within_limits(box.scaled(factor, factor), frame)

    def reshaped(self, frame: np.ndarray, box: Box) -> Box:
        if not self._shape:
            return box
        lowest = (_MAX_STRETCH * self._stretch) ** -0.5
        highest = (_MAX_STRETCH / self._stretch) ** 0.5
        factor = min(max(self._shape.best_factor(frame, box, True), lowest), highest)
        self._stretch *= factor**2
        return _within_limits(box.scaled(factor, 1 / factor), frame)

    def learn_size(self, frame: np.ndarray, box: Box) -> None:
        self._size.learn(frame, box)

    def learn_shape(self, frame: np.ndarray, box: Box) -> None:
        if self._shape:
            self._shape.learn(frame, box)


class _Axis:
    """A ladder on which width and height go as these `powers` of the filter's factors."""

    def __init__(
        self, settings: SizeSettings, powers: tuple[int, int], frame: np.ndarray, box: Box
    ) -> None:
        self._filter = SizeFilter(settings)
        self._ladder = SizeLadder(box, self._filter.factors[:, None] ** powers, settings.cells)
        self.learn(frame, box)

    def best_factor(self, frame: np.ndarray, box: Box, steady: bool) -> float:
        return self._filter.best_factor(self._ladder.describe(frame, box), steady)

    def learn(self, frame: np.ndarray, box: Box) -> None:
        self._filter.learn(self._ladder.describe(frame, box))


def _within_limits(box: Box, frame: np.ndarray) -> Box:
    """Large enough to track, and no larger than what covers the frame."""
    smallest = max(MIN_SIDE / min(box[2:]), (MIN_AREA / (box.width * box.height)) ** 0.5)
    largest = max(frame.shape[1] / box.width, frame.shape[0] / box.height)
    factor = min(max(1.0, smallest), largest)
    return box.scaled(factor, factor)
