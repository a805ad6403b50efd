"""One target: whether to believe what is seen, and what to learn from it."""

from __future__ import annotations

from collections.abc import Sequence
from weakref import WeakSet

import numpy as np

from struck_ros.features import View
from struck_ros.features.hog_colour import HogColourExtractor
from struck_ros.features.sketch import coarse_grid
from struck_ros.geometry import Box, overlap, within_limits
from struck_ros.grid import Grid
from struck_ros.ops.later import Later
from struck_ros.ops.looks import likeness
from struck_ros.targets.estimate import Estimate, Insight
from struck_ros.targets.motion import Motion, centred_in
from struck_ros.targets.rivals import Rivals
from struck_ros.targets.saved import Memory
from struck_ros.targets.search import Search
from struck_ros.trackers.confidence import LIKELY, Judge, Match, State
from struck_ros.trackers.dense import DenseModel, Sighting, TrackerSettings, Views
from struck_ros.trackers.surroundings import Surroundings

_RESIZING_FRAMES = 5  # after being lost, since the target may have come back at another size
_SUSPECT_JUMP = 0.5  # target sizes
_PROBATION = 10  # frames after any doubt, in which a look-alike may yet give itself away
_UNCHANGED = 0.95  # cosine
_YOUTH = 10  # frames in which a new target learns from each
_SAME_PATH = 0.5  # overlap
_SEARCH_AFTER = 2  # doubtful frames


class Target:
    def __init__(
        self,
        settings: TrackerSettings,
        model: DenseModel,
        extractor: HogColourExtractor,
        frame: np.ndarray,
        views: Views,
    ) -> None:
        self._settings, self.model, self._extractor = settings, model, extractor
        self._sightings = [model.locate(views, Rivals().leave_free)()]
        self._judge = Judge(settings.confidence, _match(self._sightings[0], 0.0))
        self._learnt_look = self._sightings[0].comparison.look
        self._box = model.grid.box  # the best guess
        self._motion = Motion(model.grid, settings.momentum)
        self._surroundings = Surroundings(extractor, frame, coarse_grid(self._box))
        self._search: Search | None = None
        self._lead: Box | None = None
        self._unsteady_frames = self._probation = 0
        self.lost_seconds = 0.0
        self._is_awaited = False  # It was loaded, and has not been seen since.
        self.companions: WeakSet[object] = WeakSet()  # were started on the same object

    @property
    def estimate(self) -> Estimate:
        return Estimate(self._box, self._judge.confidence, self._judge.state)

    @property
    def grid(self) -> Grid:
        return self.model.grid.at(self._box)

    @property
    def is_likely(self) -> bool:
        return self._judge.confidence > LIKELY

    @property
    def wants_to_search(self) -> bool:
        return self._settings.searches and self._judge.doubts >= _SEARCH_AFTER

    @property
    def wants_to_learn(self) -> bool:
        is_turn = self._judge.state is State.TRACKING and (
            self._judge.tracked_frames % 2 == 1 or self._judge.tracked_frames < _YOUTH
        )
        return is_turn and not self._sightings[-1].comparison.may_be_covered and self._has_changed

    @property
    def _has_changed(self) -> bool:
        """Learning one picture over and over would make the box creep, and push out other views."""
        return likeness(self._sightings[-1].comparison.look, self._learnt_look)[0] < _UNCHANGED

    def expected(self, elapsed: float) -> Box:
        return self._motion.expected(elapsed)

    def search(self, frame: np.ndarray, rivals: Rivals) -> int:
        """Look over a part of the frame for a place to check. Returns the cells that this cost."""
        if self._search is None:
            self._search = Search(self._surroundings, self.model.album.photos, self._motion.anchor)
        self._lead, cost = self._search.lead(frame, rivals.boxes)
        return cost

    def grids(self, elapsed: float) -> list[Grid]:
        """Where to look in this frame. The last is where the target is expected."""
        boxes = [self._lead] if self._lead else []
        return [self.model.grid.at(box) for box in (*boxes, self.expected(elapsed))]

    def score(self, frame: np.ndarray, views: Sequence[Views], rivals: Rivals) -> Later[None]:
        sightings = [self.model.locate(each, rivals.leave_free) for each in views]

        def finish() -> None:
            self._sightings, self._lead = [each() for each in sightings], None

        return finish

    def decide(self, frame: np.ndarray, elapsed: float) -> None:
        judge, was_lost = self._judge, self._judge.state is State.LOST
        sighting, match = self._best_sighting(frame, elapsed)
        is_elsewhere = sighting is not self._sightings[-1]
        judge.observe(match)
        self._box, self._sightings = centred_in(frame, sighting.box), [sighting]
        self._is_awaited &= judge.state is not State.TRACKING
        is_timed = judge.state is State.LOST and not self._is_awaited
        self.lost_seconds = self.lost_seconds + elapsed if is_timed else 0.0
        view = sighting.views[self._settings.album_features]
        if was_lost or is_elsewhere:
            self._unsteady_frames = _RESIZING_FRAMES
        if was_lost or is_elsewhere or judge.doubts:
            self._probation = _PROBATION
        if self.is_likely:
            self._box = self.model.sizer.resized(view, self._box, not self._unsteady_frames)
            self._unsteady_frames, self._search = max(self._unsteady_frames - 1, 0), None
        if judge.state is State.TRACKING:
            self._probation = max(self._probation - 1, 0)
            self.model.confirm(sighting)
            self._do_chores(frame, view)
        self._box = within_limits(self._box, *frame.shape[1::-1])
        if judge.confidence <= self._settings.confidence.plausible:
            self._motion.coast(frame, elapsed)  # The best candidate may be anything.
        elif was_lost or is_elsewhere:
            self._motion.stop_at(self._box)
        else:
            self._motion.move_to(self._box, elapsed)

    def learn(self, frame: np.ndarray, centred: Views) -> None:
        views = {**self._sightings[-1].views, **centred}
        self._learnt_look = self._sightings[-1].comparison.look
        is_sure = self._judge.confidence > self._settings.confidence.trusted
        self.model.learn(views, self._box, is_sure and not self._probation)

    def lose(self) -> None:
        self._judge.lose()
        self._motion.stop_at(self._motion.anchor)

    def rescale(self, factors: np.ndarray) -> None:
        """Follow a change of the frame's size by these factors (across, down)."""
        self._box, self._search = self._motion.anchor.stretched(*factors), None
        self._motion.stop_at(self._box)
        self._surroundings.move_to(self._surroundings.grid.box.stretched(*factors))

    def memory(self) -> Memory:
        surroundings = self._surroundings
        return Memory(surroundings.grid.box, self.model.album.photos, surroundings.photo)

    def resume(self, memory: Memory) -> None:
        """Be lost, as if last seen where the memory was made."""
        pixels, box = memory.surroundings
        self._surroundings = Surroundings(self._extractor, pixels, coarse_grid(box))
        self._surroundings.move_to(memory.box)
        self._box, self._is_awaited = memory.box, True
        self._motion.stop_at(memory.box)
        self.lose()

    def insight(self) -> Insight:
        return Insight(self.model.evidence(), self._sightings[-1].scores)

    def _best_sighting(self, frame: np.ndarray, elapsed: float) -> tuple[Sighting, Match]:
        """The one nearby, unless the search found a likely one that is better."""
        rate, surroundings = self._judge.rate, self._surroundings
        matches = [_match(each, self._motion.jump(each.box, elapsed)) for each in self._sightings]
        is_routine = (
            self._judge.state is State.TRACKING
            and not self._probation
            and matches[-1].jump < _SUSPECT_JUMP
            and rate(matches[-1]) > self._settings.confidence.tracking_confidence
        )
        if not is_routine:
            surroundings.follow_look_alikes(frame)
            matches = [
                match._replace(
                    origin=surroundings.origin(frame, each.box),
                    continues=bool(overlap(each.box, self._box) > _SAME_PATH),
                )
                for match, each in zip(matches, self._sightings, strict=True)
            ]
        best = 0 if rate(matches[0]) > max(rate(matches[-1]), LIKELY) else -1
        return self._sightings[best], matches[best]

    def _do_chores(self, frame: np.ndarray, view: View) -> None:
        """On the frames that the cues do not learn from, so that all frames take about as long."""
        turn = self._judge.tracked_frames % 4
        if turn in (0, 2):
            self._box = self.model.sizer.reshaped(view, self._box)
        if turn == 2 and self._has_changed:
            self.model.sizer.learn_shape(view, self._box)
        if turn == 0 and not self._probation:
            grid = self._surroundings.grid.at(self._box)
            self._surroundings = Surroundings(self._extractor, frame, grid)


def _match(sighting: Sighting, jump: float) -> Match:
    seen = sighting.comparison
    return Match(sighting.peak, sighting.margin, seen.likeness, seen.recognition, jump)
