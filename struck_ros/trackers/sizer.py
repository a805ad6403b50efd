"""A target's size, from a correlation filter over a ladder of sizes.

It follows small changes of a rigid target more exactly than the box network does.
"""

from __future__ import annotations

from struck_ros.features import View
from struck_ros.features.size_ladder import SizeLadder
from struck_ros.geometry import Box
from struck_ros.learners.size_filter import SizeFilter, SizeSettings


class Sizer:
    """Fits one target's size, from `HogColour` views. The box keeps its shape."""

    def __init__(self, settings: SizeSettings, view: View) -> None:
        self._filter = SizeFilter(settings)
        self._ladder = SizeLadder(view.grid.box, self._filter.factors, settings.cells)
        self.learn(view, view.grid.box)

    def resized(self, view: View, box: Box) -> Box:
        factor = self._filter.best_factor(self._ladder.describe(view, box))
        return box.scaled(factor, factor)

    def learn(self, view: View, box: Box) -> None:
        self._filter.learn(self._ladder.describe(view, box))
