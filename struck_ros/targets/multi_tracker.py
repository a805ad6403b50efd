"""All targets on one stream, taken through each phase of a frame together."""

from __future__ import annotations

import math
from collections.abc import Iterable, Sequence
from itertools import count
from typing import Any

import numpy as np

from struck_ros.features import FeatureType, View
from struck_ros.geometry import Box, as_box, trackable_part
from struck_ros.grid import Grid
from struck_ros.ops.device import choose_device
from struck_ros.options import TrackerOptions
from struck_ros.targets.frames import checked_frame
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
        self.device = choose_device(self.options.device, any(kind.uses_torch for kind in kinds))
        self._extractors = {kind: kind.build(self.device) for kind in kinds}
        self._targets: dict[str, Target] = {}
        self._fresh_ids = map(str, count(1))
        self._size: tuple[int, ...] = ()
        self._stamp: float | None = None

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
        [views] = self._describe(frame, [grid], self._extractors)
        rng = np.random.default_rng(self.options.seed)
        model = DenseModel(self.settings, frame, views, self._extractors, rng)
        id = id or next(fresh for fresh in self._fresh_ids if fresh not in self._targets)
        self._targets[id] = Target(self.settings, model, views)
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
        self._follow_size(frame)
        self._step(list(self._targets.values()), frame, elapsed)
        return self.estimates

    def catch_up(self, id: str, frame: np.ndarray, elapsed: float) -> None:
        """Follow one target alone, which was started on an earlier frame, into a later one."""
        self._step([self._targets[id]], checked_frame(frame), elapsed)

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

    def _step(self, targets: list[Target], frame: np.ndarray, elapsed: float) -> None:
        """The phases of one frame: describe, score, decide, learn."""
        elapsed = elapsed if elapsed >= _MIN_INTERVAL else DEFAULT_INTERVAL
        grids = [target.search_grid(elapsed) for target in targets]
        seen = dict(zip(targets, self._describe(frame, grids, self._extractors), strict=True))
        for target in targets:
            target.score(seen[target])
        for target in targets:
            target.decide(frame, elapsed)
        learners = [target for target in targets if target.wants_to_learn]
        kinds = [kind for kind in self._extractors if kind.recentres]
        centred = self._describe(frame, [target.grid for target in learners], kinds)
        for target, views in zip(learners, centred, strict=True):
            target.learn(frame, seen[target] | views)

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
