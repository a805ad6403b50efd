"""One target: where it is, where it is heading, and whether to believe what is seen."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from struck_ros.geometry import Box
from struck_ros.grid import Grid
from struck_ros.trackers.confidence import LIKELY, Judge, State
from struck_ros.trackers.cue import Evidence
from struck_ros.trackers.dense import DenseModel, TrackerSettings, Views

_VELOCITY_RATE = 0.5
_RESIZING_FRAMES = 5  # after being lost, since the target may have come back at another size
_COASTING = 0.9  # share of the velocity that is left after a doubtful frame


class Estimate(NamedTuple):
    box: Box
    confidence: float  # 0 to 1
    state: State

    @property
    def lost(self) -> bool:
        """If true, the box is only the best guess."""
        return self.state is State.LOST


class Insight(NamedTuple):
    """What a target has learnt and last saw, for drawing."""

    evidence: list[Evidence]
    scores: np.ndarray  # of the last search's candidates


class Target:
    def __init__(self, settings: TrackerSettings, model: DenseModel, views: Views) -> None:
        self._settings, self._model = settings, model
        self._sighting = model.locate(views)
        self._judge = Judge(settings.confidence, self._sighting.match)
        self._box = self._anchor = model.grid.box  # the best guess, and where to search from
        self._velocity = np.zeros(2)  # pixels a second
        self._tracked_frames = self._unsteady_frames = 0

    @property
    def estimate(self) -> Estimate:
        return Estimate(self._box, self._judge.confidence, self._judge.state)

    @property
    def grid(self) -> Grid:
        return self._model.grid.at(self._box)

    @property
    def wants_to_learn(self) -> bool:
        is_due = self._tracked_frames % self._settings.learn_every == 0
        return is_due and self._judge.state is State.TRACKING

    def search_grid(self, elapsed: float) -> Grid:
        grid = self._model.grid.at(self._anchor)
        # Even a wrong velocity must leave the last position well inside the search.
        limit = grid.cell * grid.radius / 2
        lead = np.clip(self._velocity * elapsed * self._settings.momentum, -limit, limit)
        return grid.at(self._anchor.moved(*lead))

    def score(self, views: Views) -> None:
        self._sighting = self._model.locate(views)

    def decide(self, frame: np.ndarray, elapsed: float) -> None:
        was_lost = self._judge.state is State.LOST
        if was_lost:
            self._unsteady_frames = _RESIZING_FRAMES
        self._judge.observe(self._sighting.match)
        self._box = _centred_in(frame, self._sighting.box)
        self._tracked_frames += self._judge.state is State.TRACKING
        if self._judge.confidence > LIKELY:
            self._box = self._model.sizer.resized(frame, self._box, not self._unsteady_frames)
            self._unsteady_frames = max(self._unsteady_frames - 1, 0)
        if self._judge.state is State.TRACKING:
            self._model.confirm(self._sighting)
            if self._tracked_frames % 2:
                self._box = self._model.sizer.reshaped(frame, self._box)
                if self._tracked_frames % 4 == 1:
                    self._model.sizer.learn_shape(frame, self._box)
        if self._judge.confidence > self._settings.plausible:
            if not was_lost:
                velocity = np.subtract(self._box.centre, self._anchor.centre) / elapsed
                self._velocity += _VELOCITY_RATE * (velocity - self._velocity)
            self._anchor = self._box
        else:
            # The best candidate may be anything, so the search coasts to a stop.
            self._anchor = _centred_in(frame, self.search_grid(elapsed).box)
            self._velocity *= _COASTING

    def learn(self, frame: np.ndarray, views: Views) -> None:
        self._model.learn(frame, views, self._box)

    def lose(self) -> None:
        self._judge.lose()
        self._velocity[:] = 0

    def rescale(self, factors: np.ndarray) -> None:
        """Follow a change of the frame's size by these factors (across, down)."""
        self._box = self._anchor = Box(*(np.tile(factors, 2) * self._anchor).tolist())

    def insight(self) -> Insight:
        return Insight(self._model.evidence(), self._sighting.scores)


def _centred_in(frame: np.ndarray, box: Box) -> Box:
    """The box, moved if need be so that its centre is in the frame."""
    x, y = box.centre
    return Box.around(min(max(x, 0), frame.shape[1]), min(max(y, 0), frame.shape[0]), *box[2:])
