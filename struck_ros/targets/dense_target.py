"""A target of `struck`, `hybrid` or `fusion`: which candidate to believe, and when to learn."""

from __future__ import annotations

from collections.abc import Sequence
from typing import cast

import numpy as np

from struck_ros.features import Extractors, Views
from struck_ros.features.coarse import coarse_grid
from struck_ros.features.hog_colour import HogColourExtractor
from struck_ros.geometry import Box, overlap, within_limits
from struck_ros.grid import Grid
from struck_ros.ops.maps import likeness
from struck_ros.ops.threads import Later
from struck_ros.targets.frames import Frame
from struck_ros.targets.lifecycle import Lifecycle, Stage
from struck_ros.targets.motion import MotionModel, Neighbours, centred_in
from struck_ros.targets.results import ModelSnapshot
from struck_ros.targets.saved import SavedTarget
from struck_ros.targets.search import GlobalSearch
from struck_ros.targets.target import FitRequest, Target
from struck_ros.trackers.confidence import LIKELY, ConfidenceModel, Match, State
from struck_ros.trackers.dense import Candidate, DenseModel, TrackerSettings
from struck_ros.trackers.surroundings import Surroundings

_SEARCH_AFTER = 2  # The whole frame is searched after this many doubtful frames.
_RESIZING_FRAMES = 5  # For this many frames after it is found again, the size may change freely.
_SUSPECT_JUMP = 0.5  # A jump of this many target sizes is checked against the surroundings.
_SAME_PATH = 0.5  # A candidate that overlaps the last box by more than this continues its path.
_EARLY_FRAMES = 10  # A new target learns from each of these, and then from every second frame.
_UNCHANGED = 0.95  # A view whose cosine with the last learnt one reaches this is not learnt.


class DenseTarget(Target):
    """A target with an appearance model, a motion model, a confidence and a whole-frame search."""

    def __init__(
        self,
        settings: TrackerSettings,
        extractors: Extractors,
        frame: Frame,
        box: Box,
        rng: np.random.Generator,
    ) -> None:
        super().__init__()
        self._settings, self._extractors, self.grid = settings, extractors, settings.grid(box)
        [views] = extractors.describe(frame.image, [self.grid])
        self._model = DenseModel(settings, views, extractors, rng)
        self._motion = MotionModel(self.grid, settings.momentum)
        self._surroundings = self._surroundings_in(frame.image, coarse_grid(box))

        self._chosen = self._model.locate(views, Neighbours().allow)()
        self._learnt_descriptor = self._chosen.comparison.descriptor
        self._confidence = ConfidenceModel(settings.confidence, _match(self._chosen, 0.0))
        self.lifecycle = Lifecycle(settings.confidence, self._confidence.first_confidence)

        self._search: GlobalSearch | None = None
        self._proposal: Box | None = None  # The place that the search wants checked in this frame.
        # This frame's candidates: the one at the proposal, if any, and then the one nearby.
        self._candidates: list[Candidate] = []
        self._resizing_frames_left = 0

    def predict(self, elapsed: float) -> Box:
        return self._motion.predict(elapsed)

    @property
    def wants_to_search(self) -> bool:
        return self._settings.searches and self.lifecycle.doubtful_frames >= _SEARCH_AFTER

    def search(self, frame: Frame, neighbours: Neighbours) -> int:
        if self._search is None:
            photos = self._model.gallery.photos
            self._search = GlobalSearch(self._surroundings, photos, self._motion.box)
        self._proposal, cost = self._search.propose(frame.image, neighbours.boxes)
        return cost

    def search_regions(self, elapsed: float) -> list[Grid]:
        proposals = [self._proposal] if self._proposal else []
        return [self.grid.at(box) for box in (*proposals, self.predict(elapsed))]

    def locate(self, frame: Frame, views: Sequence[Views], neighbours: Neighbours) -> Later[None]:
        pending = [self._model.locate(each, neighbours.allow) for each in views]

        def collect() -> None:
            self._candidates, self._proposal = [each() for each in pending], None

        return collect

    def fit_requests(self, frame: Frame) -> list[FitRequest]:
        is_settled = self.lifecycle.stage is not Stage.LOST and not self._resizing_frames_left
        return [
            FitRequest(
                self._model,
                candidate,
                centred_in(frame.size, candidate.box),
                is_size_known=is_settled and candidate is self._candidates[-1],
            )
            for candidate in self._candidates
        ]

    def verify(self, frame: Frame, fitted: Sequence[Box], elapsed: float) -> None:
        lifecycle = self.lifecycle
        index, match = self._choose(frame, elapsed)
        self._chosen = self._candidates[index]
        was_relocated = self._chosen is not self._candidates[-1]
        is_fresh_start = was_relocated or lifecycle.stage is Stage.LOST

        confidence = self._confidence.observe(match, lifecycle.doubtful_frames)
        lifecycle.advance(confidence, was_relocated)

        if is_fresh_start:
            self._resizing_frames_left = _RESIZING_FRAMES
        if confidence > LIKELY:
            box, self._search = fitted[index], None
            self._resizing_frames_left = max(self._resizing_frames_left - 1, 0)
        else:
            box = centred_in(frame.size, self._chosen.box)  # A doubtful box keeps its size.
        if lifecycle.state is State.TRACKING:
            self._model.confirm(self._chosen)
            box = self._adjust_shape(box)
            self._refresh_surroundings(frame, box)
        self.grid = self.grid.at(within_limits(box, *frame.size))

        if confidence <= self._settings.confidence.plausible:
            self._motion.coast(frame.size, elapsed)  # The best candidate may be anything.
        elif is_fresh_start:
            self._motion.reset(self.grid.box)
        else:
            self._motion.update(self.grid.box, elapsed)

    @property
    def wants_to_learn(self) -> bool:
        count = self.lifecycle.tracked_frames
        return (
            self.lifecycle.state is State.TRACKING
            and (count % 2 == 1 or count < _EARLY_FRAMES)
            and not self._chosen.comparison.may_be_covered
            and self._has_changed()
        )

    def learn(self, frame: Frame, centred: Views) -> None:
        is_trusted = (
            self.lifecycle.stage is Stage.STEADY
            and self.lifecycle.confidence > self._settings.confidence.trusted
        )
        self._learnt_descriptor = self._chosen.comparison.descriptor
        self._model.learn({**self._chosen.views, **centred}, self.grid.box, is_trusted)

    def lose(self) -> None:
        self.lifecycle.lose()
        self._confidence.end_streak()
        self._motion.reset(self._motion.box)

    def rescale(self, across: float, down: float) -> None:
        self._move_to(self._motion.box.stretched(across, down))
        self._surroundings.move_to(self._surroundings.grid.box.stretched(across, down))

    def snapshot(self) -> ModelSnapshot:
        return ModelSnapshot(self._model.evidence(), self._chosen.scores)

    def save(self) -> SavedTarget:
        surroundings = self._surroundings
        return SavedTarget(surroundings.grid.box, self._model.gallery.photos, surroundings.photo)

    def restore(self, saved: SavedTarget) -> None:
        for pixels, box in saved.photos[1:]:
            [views] = self._extractors.describe(pixels, [self.grid.at(box)])
            self._model.learn(views, box, is_trusted=True)
        pixels, box = saved.surroundings
        self._surroundings = self._surroundings_in(pixels, coarse_grid(box))
        self._surroundings.move_to(saved.box)
        self._move_to(saved.box)
        self.lifecycle.wait_for_first_sight()

    def _choose(self, frame: Frame, elapsed: float) -> tuple[int, Match]:
        """Return the index and the match of the candidate to take.

        That is the one nearby, unless the search proposed a likely one that is better.
        """

        def rate(match: Match) -> float:
            return self._confidence.rate(match, self.lifecycle.doubtful_frames)

        matches = [_match(each, self._motion.jump(each.box, elapsed)) for each in self._candidates]
        is_routine = (
            self.lifecycle.stage is Stage.STEADY
            and matches[-1].jump < _SUSPECT_JUMP
            and rate(matches[-1]) > self._settings.confidence.tracking_confidence
        )
        if not is_routine:  # Comparing with the surroundings is too slow to do on every frame.
            self._surroundings.follow_look_alikes(frame.image)
            matches = [
                match._replace(
                    distinctness=self._surroundings.distinctness(frame.image, each.box),
                    continues=bool(overlap(each.box, self.grid.box) > _SAME_PATH),
                )
                for match, each in zip(matches, self._candidates, strict=True)
            ]
        best = 0 if rate(matches[0]) > max(rate(matches[-1]), LIKELY) else -1
        return best, matches[best]

    def _has_changed(self) -> bool:
        """Learning one picture over and over would make the box creep, and push out other views."""
        cosine, _ = likeness(self._chosen.comparison.descriptor, self._learnt_descriptor)
        return cosine < _UNCHANGED

    # The cues learn on odd frames and the next two methods work on even ones, so that all frames
    # take about as long.

    def _adjust_shape(self, box: Box) -> Box:
        view = self._chosen.views[self._settings.gallery_features]
        turn = self.lifecycle.tracked_frames % 4
        if turn in (0, 2):
            box = self._model.sizer.reshaped(view, box)
        if turn == 2 and self._has_changed():
            self._model.sizer.learn_shape(view, box)
        return box

    def _refresh_surroundings(self, frame: Frame, box: Box) -> None:
        if self.lifecycle.tracked_frames % 4 == 0 and self.lifecycle.stage is Stage.STEADY:
            self._surroundings = self._surroundings_in(frame.image, self._surroundings.grid.at(box))

    def _surroundings_in(self, image: np.ndarray, grid: Grid) -> Surroundings:
        extractor = cast(HogColourExtractor, self._extractors[self._settings.gallery_features])
        return Surroundings(extractor, image, grid)

    def _move_to(self, box: Box) -> None:
        self.grid, self._search = self.grid.at(box), None
        self._motion.reset(box)


def _match(candidate: Candidate, jump: float) -> Match:
    seen = candidate.comparison
    return Match(candidate.peak, candidate.margin, seen.likeness, seen.recognition, jump)
