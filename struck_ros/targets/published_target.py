"""A target of one of the papers' trackers, which behaves exactly as its paper says."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from struck_ros.features import Extractors, Views
from struck_ros.geometry import Box
from struck_ros.grid import Grid, cell_counts
from struck_ros.ops.threads import Later
from struck_ros.targets.frames import Frame
from struck_ros.targets.lifecycle import Lifecycle
from struck_ros.targets.motion import Neighbours
from struck_ros.targets.results import ModelSnapshot
from struck_ros.targets.target import Target
from struck_ros.trackers.confidence import ConfidenceSettings, Rating, State, chance
from struck_ros.trackers.gallery import Comparison, Gallery
from struck_ros.trackers.published.presets import PublishedSettings

# These trackers learn whatever is in the box, so their own scores say little. Their confidence is
# a logistic function of the box's likeness to the target's recent appearance.
_LIKENESS_GAIN, _EVEN_LIKENESS = 16.0, 0.344
_DOUBT_PENALTY = 0.4  # log odds for each doubtful frame
_USUAL_OVERLAP = 0.75  # of a box that is right
_STATES = ConfidenceSettings(tracking=0.9)


class PublishedTarget(Target):
    """It always moves to its model's best candidate. Its confidence never changes the box."""

    def __init__(
        self,
        settings: PublishedSettings,
        extractors: Extractors,
        frame: Frame,
        box: Box,
        rng: np.random.Generator,
    ) -> None:
        super().__init__()
        own_extractors = [extractors[kind] for kind in settings.model_features]
        self._model = settings.model.start(frame.image, box, own_extractors, extractors.ops, rng)
        # The grid serves only the confidence. It has just enough room to show the background.
        self.grid = Grid(box, *cell_counts(box, 64, 2.25), radius=4)
        self._located, self._kind = box, settings.gallery_features
        [views] = extractors.describe(frame.image, [self.grid], [self._kind])
        self._gallery = Gallery(views[self._kind])
        self.lifecycle = Lifecycle(_STATES)
        self.lifecycle.start(self._rating(self._compare(views)))

    def expect(self, centre: tuple[float, float] | None) -> None:
        """The papers' trackers have no motion model, and always look around their last box."""

    def predict(self, elapsed: float) -> Box:
        return self.grid.box

    def locate(self, frame: Frame, views: Sequence[Views], neighbours: Neighbours) -> Later[None]:
        pending = self._model.locate(frame.image, self.grid.box)

        def collect() -> None:
            self._located = pending()

        return collect

    def verify(self, frame: Frame) -> None:
        self.grid = self.grid.at(self._located)

    @property
    def wants_to_learn(self) -> bool:
        return True

    def learn(self, frame: Frame, centred: Views) -> None:
        """Learn, and rate the box, which needs the features that the loop makes for learning."""
        self._model.learn(frame.image)
        seen, lifecycle = self._compare(centred), self.lifecycle
        lifecycle.advance(self._rating(seen))
        if lifecycle.state is State.TRACKING:
            self._gallery.update_recent(seen)

    def lose(self) -> None:
        self.lifecycle.lose()

    def rescale(self, across: float, down: float) -> None:
        self.grid = self.grid.at(self.grid.box.stretched(across, down))

    def snapshot(self) -> ModelSnapshot:
        return ModelSnapshot(self._model.evidence(), self._model.scores)

    def _compare(self, views: Views) -> Comparison:
        return self._gallery.compare(views[self._kind], (self.grid.radius, self.grid.radius))

    def _rating(self, seen: Comparison) -> Rating:
        log_odds = _LIKENESS_GAIN * (seen.likeness - _EVEN_LIKENESS)
        confidence = chance(log_odds - _DOUBT_PENALTY * self.lifecycle.doubtful_frames)
        return Rating(confidence, confidence, _USUAL_OVERLAP * confidence)
