"""Targets taken through each phase of a frame together, so that they share batches and cores."""

from __future__ import annotations

from collections import deque
from collections.abc import Iterable, Sequence
from functools import partial
from itertools import islice
from typing import cast

import numpy as np

from struck_ros.features import FeatureType, View
from struck_ros.features.hog_colour import HogColourExtractor
from struck_ros.geometry import Box
from struck_ros.grid import Grid
from struck_ros.ops.device import choose_ops
from struck_ros.ops.later import Later, take
from struck_ros.ops.threads import spread
from struck_ros.targets.plain_target import CANNOT_SAVE, PlainTarget, checking_grid
from struck_ros.targets.rivals import Rivals
from struck_ros.targets.saved import Memory
from struck_ros.targets.search import FRAME_BUDGET
from struck_ros.targets.stopwatch import Stopwatch
from struck_ros.targets.target import Target
from struck_ros.trackers.dense import DenseModel, TrackerSettings
from struck_ros.trackers.published.presets import PublishedSettings

AnyTarget = Target | PlainTarget

DEFAULT_INTERVAL = 1 / 30
_MIN_INTERVAL = 1e-3


class Phases:
    def __init__(
        self, settings: TrackerSettings | PublishedSettings, device: str, seed: int
    ) -> None:
        self._settings, self._seed = settings, seed
        kinds = settings.feature_types
        self._uses_torch = any(kind.uses_torch for kind in kinds)
        self.ops = choose_ops(device, self._uses_torch)
        with self.ops.in_use():
            self._extractors = {kind: kind.build(self.ops) for kind in kinds}
        self._searchers: deque[Target] = deque()  # whose turn is next
        self.stopwatch = Stopwatch()

    def start(self, frame: np.ndarray, box: Box) -> AnyTarget:
        settings, rng = self._settings, np.random.default_rng(self._seed)
        if isinstance(settings, PublishedSettings):
            extractors = [self._extractors[kind] for kind in settings.model_features]
            published = settings.model.start(frame, box, extractors, self.ops, rng)
            [views] = self._describe(frame, [checking_grid(box)], [settings.album_features])
            return PlainTarget(published, settings.album_features, views)
        [views] = self._describe(frame, [settings.grid(box)], self._extractors)
        model = DenseModel(settings, views, self._extractors, self.ops, rng)
        extractor = cast(HogColourExtractor, self._extractors[settings.album_features])
        return Target(settings, model, extractor, frame, views)

    def recall(self, memory: Memory) -> Target:
        """A lost target that has learnt the memory's photos."""
        first, *later = memory.photos
        if not isinstance(target := self.start(*first), Target):
            raise ValueError(CANNOT_SAVE)
        for pixels, box in later:
            [views] = self._describe(pixels, [target.grid.at(box)], self._extractors)
            target.model.learn(views, box, is_trusted=True)
        target.resume(memory)
        return target

    def step(
        self, targets: list[AnyTarget], frame: np.ndarray, elapsed: float, searches: bool = True
    ) -> None:
        elapsed = elapsed if elapsed >= _MIN_INTERVAL else DEFAULT_INTERVAL
        with self.stopwatch("search"):
            rivals = _rivals(targets, elapsed)
            if searches:
                self._search(frame, rivals)
        with self.stopwatch("describe"):
            grids = {target: target.grids(elapsed) for target in targets}
            all_grids = [grid for each in grids.values() for grid in each]
            views = iter(self._describe(frame, all_grids, self._extractors))
            seen = {target: list(islice(views, len(each))) for target, each in grids.items()}
        with self.stopwatch("score"):
            self._finish([each.score(frame, seen[each], rivals[each]) for each in targets])
        with self.stopwatch("decide"):
            self._finish([partial(each.decide, frame, elapsed) for each in targets])
        with self.stopwatch("learn"):
            learners = [target for target in targets if target.wants_to_learn]
            kinds = [kind for kind in self._extractors if kind.recentres]
            centred = self._describe(frame, [target.grid for target in learners], kinds)
            shown = zip(learners, centred, strict=True)
            self._finish([partial(each.learn, frame, views) for each, views in shown])

    def _search(self, frame: np.ndarray, rivals: dict[AnyTarget, Rivals]) -> None:
        """The lost targets take turns, for as long as this frame's budget lasts."""
        lost = [each for each in rivals if isinstance(each, Target) and each.wants_to_search]
        waiting = [target for target in self._searchers if target in lost]
        self._searchers = deque([*(each for each in lost if each not in waiting), *waiting])
        budget = FRAME_BUDGET
        for target in list(self._searchers):
            budget -= target.search(frame, rivals[target])
            self._searchers.rotate(-1)
            if budget < FRAME_BUDGET / 2:
                break

    def _finish(self, work: Sequence[Later[None]]) -> None:
        if self._uses_torch:  # which has threads of its own
            for each in work:
                each()
        else:
            spread(take, work)

    def _describe(
        self, frame: np.ndarray, grids: Sequence[Grid], kinds: Iterable[FeatureType]
    ) -> list[dict[FeatureType, View]]:
        """Each grid's views, made in one batch per feature type."""
        batches = {kind: self._extractors[kind].describe(frame, grids) for kind in kinds if grids}
        return [{kind: views[i] for kind, views in batches.items()} for i in range(len(grids))]


def _rivals(targets: list[AnyTarget], elapsed: float) -> dict[AnyTarget, Rivals]:
    followed = {target: target.expected(elapsed) for target in targets if target.is_likely}

    def others(target: AnyTarget) -> list[Box]:
        own = {target, *target.companions}
        return [box for other, box in followed.items() if other not in own]

    return {target: Rivals(others(target), followed.get(target)) for target in targets}
