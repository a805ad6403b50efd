"""A target of a published tracker. Its confidence is only a report: it never changes the box."""

from __future__ import annotations

from collections.abc import Sequence
from weakref import WeakSet

import numpy as np

from struck_ros.features import FeatureType
from struck_ros.geometry import Box
from struck_ros.grid import Grid, cell_counts
from struck_ros.ops.later import Later
from struck_ros.targets.estimate import Estimate, Insight
from struck_ros.targets.rivals import Rivals
from struck_ros.targets.saved import Memory
from struck_ros.trackers.album import Album
from struck_ros.trackers.confidence import LIKELY, ConfidenceSettings, Judge, Match, State
from struck_ros.trackers.dense import Views
from struck_ros.trackers.published import Model

CANNOT_SAVE = "only struck, hybrid and fusion can save and load targets"

# These trackers learn whatever is in the box, so their own scores say little.
_BY_LIKENESS = ConfidenceSettings(peak_gain=0.0, margin_gain=0.0, likeness_gain=16.0, offset=-5.5)


def checking_grid(box: Box) -> Grid:
    """Just enough around the box to tell the target from the scenery."""
    return Grid(box, *cell_counts(box, 64, 2.25), radius=4)


class PlainTarget:
    wants_to_learn = True

    def __init__(self, model: Model, kind: FeatureType, views: Views) -> None:
        self._model, self._kind, self.grid = model, kind, views[kind].grid
        self._album = Album(views[kind])
        self._judge = Judge(_BY_LIKENESS, self._match(views))
        self.lost_seconds = 0.0
        self.companions: WeakSet[object] = WeakSet()

    @property
    def estimate(self) -> Estimate:
        return Estimate(self.grid.box, self._judge.confidence, self._judge.state)

    @property
    def is_likely(self) -> bool:
        return self._judge.confidence > LIKELY

    def expected(self, elapsed: float) -> Box:
        return self.grid.box

    def grids(self, elapsed: float) -> list[Grid]:
        """None: the model describes its own candidates."""
        return []

    def score(self, frame: np.ndarray, views: Sequence[Views], rivals: Rivals) -> Later[None]:
        box = self._model.locate(frame, self.grid.box)

        def finish() -> None:
            self.grid = self.grid.at(box())

        return finish

    def decide(self, frame: np.ndarray, elapsed: float) -> None:
        self.lost_seconds = self.lost_seconds + elapsed if self.estimate.lost else 0.0

    def learn(self, frame: np.ndarray, centred: Views) -> None:
        self._model.learn(frame)
        self._judge.observe(self._match(centred))
        if self._judge.state is State.TRACKING:
            self._album.follow(self._seen)

    def lose(self) -> None:
        self._judge.lose()

    def rescale(self, factors: np.ndarray) -> None:
        self.grid = self.grid.at(self.grid.box.stretched(*factors))

    def memory(self) -> Memory:
        raise ValueError(CANNOT_SAVE)

    def insight(self) -> Insight:
        return Insight(self._model.evidence(), self._model.scores)

    def _match(self, views: Views) -> Match:
        seen = self._seen = self._album.compare(views[self._kind], (self.grid.radius,) * 2)
        return Match(0.0, 0.0, seen.likeness, seen.recognition, 0.0)
