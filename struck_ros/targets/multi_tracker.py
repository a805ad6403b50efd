"""All targets on one stream, taken through each phase of a frame together."""

from __future__ import annotations

import math
from collections import deque
from collections.abc import Callable, Iterable, Sequence
from itertools import count, islice
from typing import Any, cast

import numpy as np

from struck_ros.features import FeatureType, View
from struck_ros.features.hog_colour import HogColourExtractor
from struck_ros.geometry import Box, as_box, overlap, trackable_part
from struck_ros.grid import Grid
from struck_ros.ops.device import choose_device
from struck_ros.ops.threads import spread
from struck_ros.options import TrackerOptions
from struck_ros.targets.frames import checked_frame
from struck_ros.targets.rivals import SAME_OBJECT, Rivals
from struck_ros.targets.search import FRAME_BUDGET
from struck_ros.targets.stopwatch import Stopwatch
from struck_ros.targets.target import Estimate, Insight, Target
from struck_ros.trackers.dense import DenseModel, TrackerSettings
from struck_ros.trackers.presets import DEFAULT_TRACKER, preset

DEFAULT_INTERVAL = 1 / 30
MAX_INTERVAL = 2.0  # seconds, either way; after a longer jump, targets must be recognised again
_MIN_INTERVAL = 1e-3


class MultiTracker:
    """Follows any number of targets. Keyword options are the fields of `TrackerOptions`.

    `settings` takes the place of the named tracker's, for experiments.
    """

    def __init__(
        self,
        tracker: str = DEFAULT_TRACKER,
        settings: TrackerSettings | None = None,
        **options: Any,
    ) -> None:
        self.options = TrackerOptions(tracker, **options)
        self.settings = settings or preset(tracker, self.options.backbone, self.options.weights)
        kinds = self.settings.feature_types
        self._uses_torch = any(kind.uses_torch for kind in kinds)
        self.device = choose_device(self.options.device, self._uses_torch)
        self._extractors = {kind: kind.build(self.device) for kind in kinds}
        self._targets: dict[str, Target] = {}
        self._fresh_ids = map(str, count(1))
        self._size: tuple[int, ...] = ()
        self._stamp: float | None = None
        self._searchers: deque[Target] = deque()  # whose turn is next
        self.stopwatch = Stopwatch()

    @property
    def estimates(self) -> dict[str, Estimate]:
        """The newest estimate of each target, by id."""
        return {id: target.estimate for id, target in self._targets.items()}

    def add(self, frame: np.ndarray, box: str | Iterable[float], id: str = "") -> str:
        """Start a target at `box` in `frame`, or restart the one with this id. Returns its id."""
        frame = checked_frame(frame)
        grid = self.settings.grid(trackable_part(as_box(box), *frame.shape[1::-1]))
        if id not in self._targets and len(self._targets) >= self.options.max_targets:
            raise ValueError(f"no more targets: max_targets is {self.options.max_targets}")
        self._follow_size(frame)
        target = self._start(frame, grid)
        for other in self._targets.values():
            if other.is_likely and overlap(other.estimate.box, grid.box) > SAME_OBJECT:
                other.companions.add(target)
                target.companions.add(other)
        id = id or next(fresh for fresh in self._fresh_ids if fresh not in self._targets)
        self._targets[id] = target
        return id

    def remove(self, id: str) -> None:
        if self._targets.pop(id, None) is None:
            raise ValueError(f"there is no target {id!r}")

    def clear(self) -> None:
        self._targets.clear()

    def forget_time(self) -> None:
        """Take the next stamp as the first, such as when moving to another stream."""
        self._stamp = None

    def update(self, frame: np.ndarray, stamp: float | None = None) -> dict[str, Estimate]:
        """Follow all targets into the next frame. `stamp` is in seconds."""
        frame = checked_frame(frame)
        if stamp is not None and not math.isfinite(stamp):
            raise ValueError(f"a stamp must be a finite number of seconds; got {stamp}")
        last, self._stamp = self._stamp, stamp
        elapsed = 0.0 if stamp is None or last is None else stamp - last
        if abs(elapsed) > MAX_INTERVAL:
            self.lose_all()
            elapsed = 0.0
        self._follow_size(frame)
        self._step(list(self._targets.values()), frame, elapsed, searches=True)
        if timeout := self.options.lost_timeout:
            kept = (pair for pair in self._targets.items() if pair[1].lost_seconds <= timeout)
            self._targets = dict(kept)
        return self.estimates

    def catch_up(self, id: str, frame: np.ndarray, elapsed: float) -> None:
        """Follow one target alone, which was started on an earlier frame, into a later one."""
        self._step([self._targets[id]], checked_frame(frame), elapsed, searches=False)

    def lose_all(self) -> None:
        """After a break in the stream: every target is lost until it is recognised again."""
        for target in self._targets.values():
            target.lose()

    def insights(self) -> dict[str, Insight]:
        """What each target has learnt and last saw, for drawing."""
        return {id: target.insight() for id, target in self._targets.items()}

    def warm_up(self) -> None:
        """Compile or load all code now, so that the first real frames are not slow."""
        targets, size, stamp = self._targets, self._size, self._stamp
        self._targets = {}
        colour = np.random.default_rng(0).integers(0, 256, (96, 96, 3), np.uint8)
        grey = colour[..., 0].copy()
        self.add(colour, Box(32, 32, 32, 32), "warm-up")
        for frame in (colour, colour[..., ::-1], grey.astype(np.uint16), grey.astype(np.float32)):
            self.update(frame)
        self._targets, self._size, self._stamp = targets, size, stamp

    def _start(self, frame: np.ndarray, grid: Grid) -> Target:
        [views] = self._describe(frame, [grid], self._extractors)
        rng = np.random.default_rng(self.options.seed)
        model = DenseModel(self.settings, frame, views, self._extractors, rng)
        extractor = cast(HogColourExtractor, self._extractors[self.settings.album_features])
        return Target(self.settings, model, extractor, frame, views)

    def _step(
        self, targets: list[Target], frame: np.ndarray, elapsed: float, searches: bool
    ) -> None:
        """The phases of one frame."""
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
            self._for_each(targets, lambda target: target.score(seen[target], rivals[target]))
        with self.stopwatch("decide"):
            self._for_each(targets, lambda target: target.decide(frame, elapsed))
        with self.stopwatch("learn"):
            learners = [target for target in targets if target.wants_to_learn]
            kinds = [kind for kind in self._extractors if kind.recentres]
            centred = self._describe(frame, [target.grid for target in learners], kinds)
            shown = {t: seen[t][-1] | views for t, views in zip(learners, centred, strict=True)}
            self._for_each(learners, lambda target: target.learn(frame, shown[target]))

    def _search(self, frame: np.ndarray, rivals: dict[Target, Rivals]) -> None:
        """The lost targets take turns, for as long as this frame's budget lasts."""
        lost = [target for target in rivals if target.wants_to_search]
        waiting = [target for target in self._searchers if target in lost]
        self._searchers = deque([*(each for each in lost if each not in waiting), *waiting])
        budget = FRAME_BUDGET
        for target in list(self._searchers):
            budget -= target.search(frame, rivals[target])
            self._searchers.rotate(-1)
            if budget < FRAME_BUDGET / 2:
                break

    def _for_each(self, targets: list[Target], work: Callable[[Target], None]) -> None:
        if self._uses_torch:  # which has threads of its own
            for target in targets:
                work(target)
        else:
            spread(work, targets)

    def _describe(
        self, frame: np.ndarray, grids: Sequence[Grid], kinds: Iterable[FeatureType]
    ) -> list[dict[FeatureType, View]]:
        """Each grid's views, made in one batch per feature type."""
        batches = {kind: self._extractors[kind].describe(frame, grids) for kind in kinds if grids}
        return [{kind: views[i] for kind, views in batches.items()} for i in range(len(grids))]

    def _follow_size(self, frame: np.ndarray) -> None:
        last, self._size = self._size, frame.shape[1::-1]
        if last != self._size:
            # The camera may have cropped instead of scaling, so the rescaled box is only a guess.
            for target in self._targets.values():
                target.rescale(np.divide(self._size, last))
            self.lose_all()


def _rivals(targets: list[Target], elapsed: float) -> dict[Target, Rivals]:
    followed = {target: target.expected(elapsed) for target in targets if target.is_likely}
    return {
        target: Rivals(
            [box for other, box in followed.items() if other is not target and other not in target.companions],
            followed.get(target),
        )
        for target in targets
    }
