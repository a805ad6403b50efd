"""Dense Struck: LaRank with every candidate of the grid as an output."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from struck_ros.features import Extractor, View, check_cell_map
from struck_ros.features.hog_colour import HogColour, window_patch
from struck_ros.geometry import Box
from struck_ros.learners.larank import LaRank, LaRankSettings
from struck_ros.ops.cpu import Ops
from struck_ros.ops.later import Later
from struck_ros.trackers.cue import Evidence, WeightedPatch


@dataclass(frozen=True)
class StruckSettings:
    weight: float = 1.0
    features: HogColour = HogColour()
    # A small C keeps any one frame, such as the first of an occlusion, from taking the model over.
    larank: LaRankSettings = LaRankSettings(c=0.2, reprocess_steps=5, optimize_steps=5)
    # The first frame is the only one known to be right, and it must fill the margin alone.
    first_importance: float = 10.0
    first_steps: int = 20

    def start(
        self, view: View, extractor: Extractor, ops: Ops, rng: np.random.Generator
    ) -> StruckCue:
        return StruckCue(self, view, ops, rng)


class StruckCue:
    def __init__(
        self, settings: StruckSettings, view: View, ops: Ops, rng: np.random.Generator
    ) -> None:
        check_cell_map(view)
        self._ops = ops
        grid = self._grid = view.grid
        window = (grid.rows, grid.columns, view.features.shape[2])
        self._svm = LaRank(window, 1 - grid.overlaps(), settings.larank, rng)
        self._patches = {self._svm.learn(view.features, settings.first_importance): view.patch}
        self._svm.reprocess(settings.first_steps)

    def score(self, view: View) -> Later[np.ndarray]:
        return self._ops.correlate(view.operand, self._svm.weights)

    def learn(self, view: View, box: Box) -> None:
        self._patches[self._svm.learn(view.features)] = view.patch

    def evidence(self) -> Evidence:
        patches = [
            WeightedPatch(window_patch(self._patches[pattern], self._grid, row, column), beta)
            for pattern, row, column, beta in self._svm.support_vectors()
        ]
        return Evidence(f"{len(patches)} support vectors", patches)
