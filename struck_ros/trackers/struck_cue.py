"""Dense Struck: LaRank with every candidate of the grid as an output."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from struck_ros.features import Extractor, View, check_cell_map
from struck_ros.features.hog_colour import HogColour, window_patch
from struck_ros.geometry import Box
from struck_ros.learners.larank import LaRank, LaRankSettings
from struck_ros.ops.cpu import Ops
from struck_ros.ops.threads import Later
from struck_ros.trackers.cue import Evidence, WeightedPatch


@dataclass(frozen=True)
class StruckSettings:
    """Struck, a structured SVM that ranks boxes by their overlap with the target."""

    weight: float = 1.0
    """How much its scores count beside the other cues'."""
    features: HogColour = HogColour()
    """Any feature type that gives a map of cells."""
    larank: LaRankSettings = LaRankSettings(c=0.2, reprocess_steps=3, optimize_steps=5)
    """The solver. A small C keeps one frame, such as an occlusion's first, from taking over."""
    first_importance: float = 10.0
    """The first frame's C, as a multiple of the others'. Only that frame is known to be right."""
    first_steps: int = 20
    """The extra solver steps on the first frame."""

    def start(
        self, view: View, extractor: Extractor, ops: Ops, rng: np.random.Generator
    ) -> StruckCue:
        return StruckCue(self, view, ops, rng)


class StruckCue:
    """One target's Struck SVM. Its kernel is linear, so scoring is one correlation."""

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
        return self._ops.correlate(view.features, self._svm.weights)

    def learn(self, view: View, box: Box) -> None:
        self._patches[self._svm.learn(view.features)] = view.patch

    def evidence(self) -> Evidence:
        patches = [
            WeightedPatch(window_patch(self._patches[pattern], self._grid, row, column), beta)
            for pattern, row, column, beta in self._svm.support_vectors()
        ]
        return Evidence(f"{len(patches)} support vectors", patches)
