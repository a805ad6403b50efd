"""The tracking loop: predict, locate, fit, verify, learn.

All targets go through each step together, so that a step can be one batch on a GPU or be spread
over the CPU's cores.
"""

from __future__ import annotations

from collections import defaultdict, deque
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import partial
from itertools import islice
from time import perf_counter
from typing import TypeVar

import numpy as np

from struck_ros.box_network.runtime import BoxNetwork, Fit, FitRequest
from struck_ros.features import Extractors
from struck_ros.features.convnet import Trunk
from struck_ros.geometry import Box
from struck_ros.ops.device import choose_ops
from struck_ros.ops.threads import spread, take
from struck_ros.targets.dense_target import DenseTarget
from struck_ros.targets.frames import Frame
from struck_ros.targets.motion import Neighbours
from struck_ros.targets.published_target import PublishedTarget
from struck_ros.targets.saved import SavedTarget
from struck_ros.targets.search import FRAME_BUDGET
from struck_ros.targets.target import Target
from struck_ros.trackers.dense import TrackerSettings
from struck_ros.trackers.published.presets import PublishedSettings

Item = TypeVar("Item")
Answer = TypeVar("Answer")

# The parts of a frame that are timed. "describe" is the half of locating that makes the features.
PHASES = "predict", "describe", "locate", "fit", "verify", "learn"


class Stopwatch:
    """Adds up the time that each of `PHASES` takes."""

    def __init__(self) -> None:
        self.seconds: defaultdict[str, float] = defaultdict(float)

    @contextmanager
    def __call__(self, phase: str) -> Iterator[None]:
        began = perf_counter()
        yield
        self.seconds[phase] += perf_counter() - began


class TrackingLoop:
    """Starts targets and takes them through frames. It owns what they share, such as the device."""

    def __init__(
        self, settings: TrackerSettings | PublishedSettings, device: str, seed: int
    ) -> None:
        self._seed = seed
        self._uses_torch = any(kind.uses_torch for kind in settings.feature_types)
        has_trunk = any(isinstance(kind, Trunk) for kind in settings.feature_types)
        has_box_network = isinstance(settings, TrackerSettings)
        self.ops = choose_ops(device, has_trunk or self._uses_torch, has_box_network)
        with self.ops.in_use():
            self._extractors = Extractors(settings.feature_types, self.ops)
            self._new_target: Callable[[Frame, Box, np.random.Generator], Target]
            if isinstance(settings, PublishedSettings):
                self._new_target = partial(PublishedTarget, settings, self._extractors)
            else:
                self._network = BoxNetwork(self.ops, settings.network)
                self._new_target = partial(DenseTarget, settings, self._extractors, self._network)
        self._search_queue: deque[Target] = deque()
        self.stopwatch = Stopwatch()

    def start(self, frame: Frame, box: Box) -> Target:
        """Return a new target that has learnt the object in the box."""
        with self.ops.in_use():
            return self._new_target(frame, box, np.random.default_rng(self._seed))

    def restore(self, saved: SavedTarget) -> Target:
        """Return a lost target that has learnt a saved one's photos."""
        pixels, box = saved.photos[0]
        target = self.start(Frame(pixels), box)
        with self.ops.in_use():
            target.restore(saved)
        return target

    def recognises(self, target: Target, frame: Frame, box: Box) -> bool:
        """Whether a box passes the check that the target's own candidates must pass."""
        with self.ops.in_use():
            return target.recognises(frame, box)

    def step(
        self,
        targets: Sequence[Target],
        frame: Frame,
        elapsed: float,
        occupied: Sequence[Box] = (),
        searches: bool = True,
    ) -> None:
        """Take the targets into a frame that is `elapsed` seconds after their last.

        `occupied` has the boxes of any other targets, which these must leave alone.
        """
        with self.ops.in_use():
            # Where should each target be? Lost ones also get a place from a search of the frame.
            with self.stopwatch("predict"):
                neighbours = _neighbours(targets, elapsed, occupied)
                if searches:
                    self._search(frame, neighbours)
                regions = [target.search_regions(elapsed) for target in targets]

            # Which candidate in each region is the target? The online learners answer.
            with self.stopwatch("describe"):
                views = _in_one_batch(partial(self._extractors.describe, frame.image), regions)
            with self.stopwatch("locate"):
                seen = zip(targets, views, strict=True)
                self._map(take, [each.locate(frame, own, neighbours[each]) for each, own in seen])

            # What is each candidate's outline now? A target in doubt asks a second time.
            with self.stopwatch("fit"):
                while fits := self._fit(frame, {each: each.fit_requests() for each in targets}):
                    for target, own_fits in fits.items():
                        target.take_fits(frame, own_fits)

            # Is it really the target? This gives the box, the confidence and the state.
            with self.stopwatch("verify"):
                self._map(take, [partial(each.verify, frame) for each in targets])

            # What is safe to remember? Cheap features are made again, centred on the new box.
            with self.stopwatch("learn"):
                self._review(frame, targets)
                learners = [target for target in targets if target.wants_to_learn]
                grids, kinds = [each.grid for each in learners], self._extractors.recentring
                centred = self._extractors.describe(frame.image, grids, kinds)
                shown = zip(learners, centred, strict=True)
                self._map(take, [partial(each.learn, frame, own) for each, own in shown])

    def _fit(
        self, frame: Frame, requests: Mapping[Target, list[FitRequest]]
    ) -> dict[Target, list[Fit]]:
        """Run the box network once on all requests. Targets that have none are left out."""
        asking = {target: own for target, own in requests.items() if own}
        fits = _in_one_batch(lambda each: self._network.fit(frame.image, each), [*asking.values()])
        return dict(zip(asking, fits, strict=True))

    def _review(self, frame: Frame, targets: Sequence[Target]) -> None:
        """Let the box network review some targets' boxes, and make templates of those that pass."""
        fits = self._fit(frame, {each: each.review_requests() for each in targets})
        if passed := {t: box for t, own in fits.items() if (box := t.take_review(frame, own))}:
            templates = self._network.templates(frame.image, [*passed.values()])
            for target, template in zip(passed, templates, strict=True):
                target.take_template(template)

    def _search(self, frame: Frame, neighbours: Mapping[Target, Neighbours]) -> None:
        """The lost targets take turns to search, for as long as this frame's budget lasts."""
        lost = [target for target in neighbours if target.wants_to_search]
        waiting = [target for target in self._search_queue if target in lost]
        self._search_queue = deque([*(each for each in lost if each not in waiting), *waiting])
        budget = FRAME_BUDGET
        for target in list(self._search_queue):
            budget -= target.search(frame, neighbours[target])
            self._search_queue.rotate(-1)
            if budget < FRAME_BUDGET / 2:
                break

    def _map(self, function: Callable[[Item], Answer], items: Sequence[Item]) -> list[Answer]:
        """Apply a function on several threads, unless torch's own threads need the cores."""
        return [*map(function, items)] if self._uses_torch else spread(function, items)


def _neighbours(
    targets: Sequence[Target], elapsed: float, occupied: Sequence[Box]
) -> dict[Target, Neighbours]:
    predicted = {each: each.predict(elapsed) for each in targets if each.estimate.is_likely}
    return {
        target: Neighbours(
            [*occupied, *(box for other, box in predicted.items() if target.competes_with(other))],
            predicted.get(target),
        )
        for target in targets
    }


def _in_one_batch(
    function: Callable[[list[Item]], Sequence[Answer]], groups: Sequence[Sequence[Item]]
) -> list[list[Answer]]:
    """Call a function once on the items of all groups, and return its answers in those groups."""
    items = [item for group in groups for item in group]
    answers = iter(function(items) if items else ())
    return [list(islice(answers, len(group))) for group in groups]
