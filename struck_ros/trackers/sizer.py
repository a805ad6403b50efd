"""The width and height of a target's box: one filter for its size, and one for its shape."""

from __future__ import annotations

from dataclasses import dataclass

from struck_ros.features import View
from struck_ros.features.size_ladder import SizeLadder
from struck_ros.geometry import Box
from struck_ros.learners.size_filter import SizeFilter, SizeSettings

_MAX_STRETCH = 3.0  # of the first box's shape, either way


@dataclass(frozen=True)
class SizerSettings:
    """The two filters that fit a box. With no `shape`, the box keeps its aspect ratio."""

    size: SizeSettings = SizeSettings()
    # Width grows as height shrinks. An outline says less about shape than about size.
    shape: SizeSettings | None = SizeSettings(sizes=7, agility=0.7, gain=0.5, learning_rate=0.05)


class Sizer:
    """Fits one target's size and aspect ratio, from `HogColour` views."""

    def __init__(self, settings: SizerSettings, view: View) -> None:
        self._size = _Axis(settings.size, (1, 1), view)
        self._shape = settings.shape and _Axis(settings.shape, (1, -1), view)
        self._stretch = 1.0

    def resized(self, view: View, box: Box, steady: bool) -> Box:
        factor = self._size.best_factor(view, box, steady)
        return box.scaled(factor, factor)

    def reshaped(self, view: View, box: Box) -> Box:
        if not self._shape:
            return box
        lowest = (_MAX_STRETCH * self._stretch) ** -0.5
        highest = (_MAX_STRETCH / self._stretch) ** 0.5
        factor = min(max(self._shape.best_factor(view, box, True), lowest), highest)
        self._stretch *= factor**2
        return box.scaled(factor, 1 / factor)

    def learn_size(self, view: View, box: Box) -> None:
        self._size.learn(view, box)

    def learn_shape(self, view: View, box: Box) -> None:
        if self._shape:
            self._shape.learn(view, box)


class _Axis:
    """A ladder on which width and height go as these `powers` of the filter's factors."""

    def __init__(self, settings: SizeSettings, powers: tuple[int, int], view: View) -> None:
        self._filter = SizeFilter(settings)
        factors = self._filter.factors[:, None] ** powers
        self._ladder = SizeLadder(view.grid.box, factors, settings.cells)
        self.learn(view, view.grid.box)

    def best_factor(self, view: View, box: Box, steady: bool) -> float:
        return self._filter.best_factor(self._ladder.describe(view, box), steady)

    def learn(self, view: View, box: Box) -> None:
        self._filter.learn(self._ladder.describe(view, box))
