"""A target of `struck`, `hybrid` or `fusion`: which candidate to believe, and when to learn."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple, cast

import numpy as np

from struck_ros.box_network.runtime import BoxNetwork, Fit, FitRequest
from struck_ros.features import Extractors, Views
from struck_ros.features.coarse import coarse_grid
from struck_ros.features.hog_colour import HogColourExtractor
from struck_ros.geometry import Box, overlap, within_limits
from struck_ros.grid import Grid
from struck_ros.ops.maps import likeness
from struck_ros.ops.threads import Later
from struck_ros.targets.frames import Frame
from struck_ros.targets.lifecycle import Lifecycle, Stage
from struck_ros.targets.motion import SAME_OBJECT, MotionModel, Neighbours, centred_in
from struck_ros.targets.occlusion import OcclusionCheck
from struck_ros.targets.results import ModelSnapshot
from struck_ros.targets.review import Review, Templates
from struck_ros.targets.saved import SavedTarget
from struck_ros.targets.search import GlobalSearch
from struck_ros.targets.target import Target
from struck_ros.trackers.confidence import LIKELY, ConfidenceModel, Match, Rating, State, chance
from struck_ros.trackers.dense import Candidate, DenseModel, TrackerSettings
from struck_ros.trackers.surroundings import Surroundings

_SEARCH_AFTER = 2  # The whole frame is searched after this many doubtful frames.
_SUSPECT_JUMP = 0.5  # A jump of this many target sizes is checked against the surroundings.
_ROUTINE = 0.95  # A candidate with this chance of being the target needs no second opinion.
_SETTLED = 0.65  # If the network's box overlaps the given one by less, it has a second look.
_CONTAINED = 0.9  # A box is within another if that fills this share of the bounds of both.
_EXPECTED = 0.4  # A box that overlaps the predicted one by more than this continues the track.
_EARLY_FRAMES = 10  # A new target learns from each of these, and then only from some frames.
_UNCHANGED = 0.95  # Two views whose cosine reaches this show the same picture.
_UNCOVERED = 0.75  # A target is learnt only if the network sees this share of it.
_PARTLY_BEHIND, _BEHIND = 0.15, 0.6  # These shares of a box are nearer than the target.
_SEEN_BEFORE = -0.15  # Below this distinctness, a new place shows what was around the target.
_PENALTY = 8.0  # log odds
_MIN_USUAL_PEAK = 0.2  # The usual peak counts as at least this, so a blank target never matches.
_SIZE_RATE = 0.1  # The weight, in the last clear size, of a view that is not trusted.
_PEAK_RATE = 0.02  # The weight of the newest frame in the usual peak.


class Hypothesis(NamedTuple):
    """One place at which the target may be in this frame, with all that is known about it."""

    candidate: Candidate
    """What the online learners found."""
    fit: Fit
    """What the box network found there."""
    match: Match
    box: Box
    """The two answers, mixed."""
    behind: float
    """The share of the box that the depth image shows to be in front of the target."""
    rating: Rating
    has_wrong_depth: bool = False
    """Whether the depth image shows that the box is too near or too far to be the target."""

    @property
    def is_covered(self) -> bool:
        return _is_covered(self.fit, self.behind)


def _is_covered(fit: Fit, behind: float) -> bool:
    return behind > _PARTLY_BEHIND or chance(fit.visibility) < _UNCOVERED


class DenseTarget(Target):
    """A target with an appearance model, a motion model, a confidence and a whole-frame search."""

    def __init__(
        self,
        settings: TrackerSettings,
        extractors: Extractors,
        network: BoxNetwork,
        frame: Frame,
        box: Box,
        rng: np.random.Generator,
    ) -> None:
        super().__init__()
        self._settings, self._extractors, self._network = settings, extractors, network
        self.grid = settings.grid(box)
        [views] = extractors.describe(frame.image, [self.grid])
        self._model = DenseModel(settings, views, extractors, rng)
        self._clear_size = box.width, box.height
        self._motion = MotionModel(self.grid, settings.momentum)
        self._surroundings = self._surroundings_in(frame.image, coarse_grid(box))
        self._occlusion = OcclusionCheck()
        self._occlusion.confirm(frame.depth, box)
        self._confidence = ConfidenceModel(settings.confidence)
        self.lifecycle = Lifecycle(settings.confidence)

        self._templates = Templates(network.templates(frame.image, [box])[0], box)
        self._search: GlobalSearch | None = None
        self._proposal: Box | None = None  # The place that the search wants checked in this frame.
        self._unfitted: list[tuple[Candidate, Box]] = []  # With the box to show the network.
        self._neighbours, self._elapsed = Neighbours(), 0.0

        self._nearby = first = self._model.locate(views, self._neighbours.allow)()
        self._usual_peak, self._peaks_averaged = first.peak, 0
        self._learnt_descriptor = self._fitted_descriptor = first.comparison.descriptor
        [fit] = network.fit(frame.image, [self._templates.request(box)])
        self._chosen = self._hypothesis(frame, first, fit)
        self.hypotheses: list[Hypothesis] = []
        """All that were considered in the last frame."""
        self.lifecycle.start(self._chosen.rating)
        self._usual_peak *= settings.first_peak_share

    # Predict

    def predict(self, elapsed: float) -> Box:
        return self._motion.predict(elapsed)

    @property
    def wants_to_search(self) -> bool:
        return self._settings.searches and self.lifecycle.doubtful_frames >= _SEARCH_AFTER

    def search(self, frame: Frame, neighbours: Neighbours) -> int:
        if self._search is None:
            photos = self._model.gallery.photos
            self._search = GlobalSearch(self._surroundings, photos, Box(0, 0, *self._clear_size))
        self._proposal, cost = self._search.propose(frame.image, neighbours.boxes)
        return cost

    def search_regions(self, elapsed: float) -> list[Grid]:
        self._elapsed = elapsed
        proposals = [self._proposal] if self._proposal else []
        return [self.grid.at(box) for box in (self.predict(elapsed), *proposals)]

    # Locate

    def locate(self, frame: Frame, views: Sequence[Views], neighbours: Neighbours) -> Later[None]:
        pending = [self._model.locate(each, neighbours.allow) for each in views]

        def collect() -> None:
            candidates = [each() for each in pending]
            # Sizes change slowly, so the size filter takes every second frame.
            if self.lifecycle.state is State.TRACKING and self.lifecycle.tracked_frames % 2:
                candidates[0] = self._model.resized(candidates[0])
            self._nearby, self._neighbours, self._proposal = candidates[0], neighbours, None
            self._occlusion.advance(self._elapsed, self._chosen.behind > _PARTLY_BEHIND)
            self._unfitted, self.hypotheses = [(each, each.box) for each in candidates], []
            if self._can_keep_fit():
                kept = self._chosen.fit._replace(box=self._nearby.box)
                self._unfitted = []
                self.hypotheses = [self._hypothesis(frame, self._nearby, kept)]

        return collect

    def _can_keep_fit(self) -> bool:
        """While the picture is unchanged, the network would only add noise to the box."""
        return (
            self.lifecycle.stage is Stage.STEADY
            and self._is_unchanged(self._nearby, self._fitted_descriptor)
            and self._motion.jump(self._nearby.box, self._elapsed) < _SUSPECT_JUMP
        )

    # Fit

    def fit_requests(self) -> list[FitRequest]:
        return [self._templates.request(box) for _, box in self._unfitted]

    def take_fits(self, frame: Frame, fits: Sequence[Fit]) -> None:
        is_first_round, fitted = not self.hypotheses, zip(self._unfitted, fits, strict=True)
        new = [self._hypothesis(frame, candidate, fit) for (candidate, _), fit in fitted]
        kept = [
            old for old in self.hypotheses if all(old.candidate is not h.candidate for h in new)
        ]
        self.hypotheses, self._unfitted = [*kept, *new], []
        if not is_first_round:
            return
        self._fitted_descriptor = self._nearby.comparison.descriptor
        best = max(new, key=lambda each: each.rating.identity)
        if best.fit.presence > 0 and best.match.agreement < _SETTLED:
            self._unfitted.append((best.candidate, best.fit.box))
        if self.lifecycle.stage is Stage.LOST or self._is_routine(best):
            return
        # The learners may have been drawn to a neighbour, or to something in front.
        if rival := self._model.runner_up(self._nearby, self._neighbours.allow):
            self._unfitted.append((rival, rival.box))

    def _hypothesis(self, frame: Frame, candidate: Candidate, fit: Fit) -> Hypothesis:
        seen = candidate.comparison
        review = self._templates.review if candidate is self._nearby else Review()
        is_expected = overlap(fit.box, self.predict(self._elapsed)) > _EXPECTED
        match = Match(
            fit.presence,
            fit.overlap,
            fit.visibility,
            agreement=float(overlap(fit.box, candidate.box)),
            first_presence=review.presence,
            first_agreement=review.agreement,
            peak=candidate.peak,
            peak_share=candidate.peak / max(self._usual_peak, _MIN_USUAL_PEAK),
            margin=candidate.margin,
            likeness=seen.likeness,
            recognition=seen.recognition,
            colour=seen.colour,
            jump=self._motion.jump(fit.box, self._elapsed),
            doubt=self.lifecycle.doubtful_frames,
            continuity=self.lifecycle.rating.identity if is_expected else 0.0,
        )
        behind = self._occlusion.covered_share(frame.depth, candidate.box)
        if seen.is_blank:
            return Hypothesis(candidate, fit, match, self.predict(self._elapsed), behind, Rating())
        centre_share, size_share = self._confidence.network_shares(match)
        is_crowded = self._neighbours.touch(fit.box)
        if is_crowded or _is_covered(fit, behind):
            size_share = 0.0  # The outline may be partly another object's.
        if is_crowded and match.agreement > _EXPECTED:
            centre_share = 0.0  # The learners know this target from its neighbour.
        box = centred_in(frame.size, candidate.box.towards(fit.box, centre_share, size_share))
        behind = max(behind, self._occlusion.covered_share(frame.depth, box))
        has_wrong_depth = behind > _BEHIND or self._occlusion.shows_background(frame.depth, box)
        rating = self._rate(match, box, has_wrong_depth)
        return Hypothesis(candidate, fit, match, box, behind, rating, has_wrong_depth)

    def _rate(self, match: Match, box: Box, is_other_object: bool) -> Rating:
        """A wrong depth and a known look-alike are facts that a good likeness must not outvote."""
        if not self._neighbours.allow(box):
            return Rating()
        return self._confidence.rate(match, _PENALTY * is_other_object)

    def _is_routine(self, hypothesis: Hypothesis) -> bool:
        return (
            self.lifecycle.stage is Stage.STEADY
            and hypothesis.match.jump < _SUSPECT_JUMP
            and hypothesis.rating.identity > _ROUTINE
        )

    # Verify

    def verify(self, frame: Frame) -> None:
        lifecycle, settings = self.lifecycle, self._settings.confidence
        chosen = self._chosen = self._choose(frame)
        identity = chosen.rating.identity
        was_relocated = chosen.candidate.views is not self._nearby.views
        is_fresh_start = was_relocated or lifecycle.stage is Stage.LOST
        lifecycle.advance(chosen.rating, was_relocated)
        self._templates.count_frame(is_fresh_start)

        box = chosen.box
        if identity > LIKELY:
            self._search = None
        else:
            # A doubtful box keeps its size. A lost one goes back to that of the last clear sight.
            size = self._clear_size if lifecycle.stage is Stage.LOST else self.grid.box[2:]
            box = Box.around(*box.centre, *size)
        self.grid = self.grid.at(within_limits(box, *frame.size))
        if lifecycle.state is State.TRACKING and not chosen.is_covered:
            self._confirm(frame)

        if identity <= settings.plausible:
            # The best candidate may be anything, so only its size is taken.
            self._motion.coast(frame.size, self._elapsed, self.grid.box[2:])
        elif is_fresh_start:
            self._motion.reset(self.grid.box)
        else:
            self._motion.update(self.grid.box, self._elapsed)

    def _choose(self, frame: Frame) -> Hypothesis:
        """Return the best hypothesis nearby, unless the search found a better, likely one."""
        if len(self.hypotheses) > 1 or not self._is_routine(self.hypotheses[0]):
            # Comparing with the surroundings is too slow to do on every frame.
            self._surroundings.follow_look_alikes(frame.image)
            self.hypotheses = [self._with_distinctness(frame, each) for each in self.hypotheses]
        return max(
            (
                each
                for each in self.hypotheses
                if each.candidate.views is self._nearby.views or each.rating.identity > LIKELY
            ),
            key=lambda each: each.rating.identity,
        )

    def _with_distinctness(self, frame: Frame, hypothesis: Hypothesis) -> Hypothesis:
        if hypothesis.candidate.comparison.is_blank:
            return hypothesis
        distinctness = self._surroundings.distinctness(frame.image, hypothesis.box)
        match = hypothesis.match._replace(distinctness=distinctness)
        is_look_alike = (
            match.continuity <= LIKELY
            and distinctness < _SEEN_BEFORE
            and self._surroundings.has_look_alike_in(hypothesis.box)
        )
        rating = self._rate(match, hypothesis.box, hypothesis.has_wrong_depth or is_look_alike)
        return hypothesis._replace(match=match, rating=rating)

    def _confirm(self, frame: Frame) -> None:
        """Take note of a clear sight of the target, whether or not the learners learn from it."""
        candidate, box = self._chosen.candidate, self.grid.box
        share = 1.0 if self._is_trusted else _SIZE_RATE
        self._clear_size = Box(0, 0, *self._clear_size).towards(box, 0.0, share)[2:]
        self._model.confirm(candidate)
        self._occlusion.confirm(frame.depth, box)
        self._peaks_averaged += 1
        # This is a plain mean at first, so that the first frame's guess soon gives way.
        rate = max(_PEAK_RATE, 1 / self._peaks_averaged)
        self._usual_peak += rate * (candidate.peak - self._usual_peak)
        if self.lifecycle.tracked_frames % 4 == 0 and self._is_trusted:
            self._surroundings = self._surroundings_in(frame.image, self._surroundings.grid.at(box))

    # Learn

    @property
    def wants_to_learn(self) -> bool:
        count = self.lifecycle.tracked_frames
        return (
            self.lifecycle.state is State.TRACKING
            and ((count - 1) % self._settings.learning_interval == 0 or count < _EARLY_FRAMES)
            and not self._chosen.is_covered
            and not self._chosen.candidate.comparison.may_be_covered
            # Learning one picture over and over would push out the other views.
            and not self._is_unchanged(self._chosen.candidate, self._learnt_descriptor)
        )

    def learn(self, frame: Frame, centred: Views) -> None:
        candidate = self._chosen.candidate
        self._learnt_descriptor = candidate.comparison.descriptor
        self._model.learn({**candidate.views, **centred}, self.grid.box, self._is_trusted)

    def review_requests(self) -> list[FitRequest]:
        """Reviews avoid the frames on which the learners learn, to keep frames even."""
        is_free = self.lifecycle.rating.identity > LIKELY and not self.wants_to_learn
        return self._templates.review_requests(self.grid.box) if is_free else []

    def take_review(self, frame: Frame, fits: Sequence[Fit]) -> Box | None:
        fit, other = fits[0], self._templates.better_size(self.grid.box, fits)
        if other and not self._neighbours.touch(other.box) and self._chosen.behind < _PARTLY_BEHIND:
            fit = other
            self._templates.forget_recent()
            self._move_to(within_limits(centred_in(frame.size, fit.box), *frame.size))
        box = self._templates.take_review(self.grid.box, fit)
        is_known = self._templates.review.has_passed and not self._chosen.is_covered
        is_sure = self._chosen.rating.identity > self._settings.confidence.tracking
        return box if is_known and is_sure else None

    def take_template(self, template: np.ndarray) -> None:
        self._templates.recent = template

    @property
    def _is_trusted(self) -> bool:
        """Whether this frame's view may be kept as one by which to know the target."""
        return (
            self.lifecycle.stage is Stage.STEADY
            and self._chosen.rating.identity > self._settings.confidence.trusted
            and self._templates.review.has_passed
        )

    @staticmethod
    def _is_unchanged(candidate: Candidate, descriptor: np.ndarray) -> bool:
        return likeness(candidate.comparison.descriptor, descriptor)[0] >= _UNCHANGED

    # Changes from outside the loop

    def recognises(self, frame: Frame, box: Box) -> bool:
        [views] = self._extractors.describe(frame.image, [self.grid.at(box)])
        candidate = self._model.locate(views, lambda each: bool(overlap(each, box) > SAME_OBJECT))()
        [fit] = self._network.fit(frame.image, [self._templates.request(box)])
        found = self._with_distinctness(frame, self._hypothesis(frame, candidate, fit))
        # A restart wipes what was learnt, so the box must be the whole target and nothing else.
        behind = max(found.behind, self._occlusion.covered_share(frame.depth, box))
        is_tighter = overlap(fit.box.joined(box), fit.box) > _CONTAINED
        return (
            found.rating.identity > self._settings.confidence.tracking
            and bool(overlap(fit.box, box) > _SETTLED or is_tighter)
            and not (_is_covered(fit, behind) or candidate.comparison.may_be_covered)
        )

    def lose(self) -> None:
        self.lifecycle.lose()
        self._motion.reset(self._motion.box)
        self._occlusion = OcclusionCheck()

    def rescale(self, across: float, down: float) -> None:
        self._move_to(self._motion.box.stretched(across, down))
        self._surroundings.move_to(self._surroundings.grid.box.stretched(across, down))

    def snapshot(self) -> ModelSnapshot:
        return ModelSnapshot(self._model.evidence(), self._chosen.candidate.scores)

    def save(self) -> SavedTarget:
        surroundings = self._surroundings
        return SavedTarget(surroundings.grid.box, self._model.gallery.photos, surroundings.photo)

    def restore(self, saved: SavedTarget) -> None:
        for pixels, box in saved.photos[1:]:
            [views] = self._extractors.describe(pixels, [self.grid.at(box)])
            self._model.learn(views, box, is_trusted=True)
        pixels, box = saved.photos[-1]
        [self._templates.recent] = self._network.templates(pixels, [box])
        pixels, box = saved.surroundings
        self._surroundings = self._surroundings_in(pixels, coarse_grid(box))
        self._surroundings.move_to(saved.box)
        self._move_to(saved.box)
        self.lifecycle.wait_for_first_sight()

    def _surroundings_in(self, image: np.ndarray, grid: Grid) -> Surroundings:
        extractor = cast(HogColourExtractor, self._extractors[self._settings.gallery_features])
        return Surroundings(extractor, image, grid)

    def _move_to(self, box: Box) -> None:
        self.grid, self._search = self.grid.at(box), None
        self._clear_size = box.width, box.height
        self._motion.reset(box)
