"""The targets on one stream, by id."""

from __future__ import annotations

import math
from collections.abc import Iterable
from itertools import count
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np

from struck_ros.geometry import Box, as_box, overlap, trackable_part
from struck_ros.options import TrackerOptions
from struck_ros.targets import saved
from struck_ros.targets.estimate import Estimate, Insight
from struck_ros.targets.frames import checked_frame
from struck_ros.targets.phases import AnyTarget, Phases
from struck_ros.targets.rivals import SAME_OBJECT
from struck_ros.trackers.dense import TrackerSettings
from struck_ros.trackers.presets import DEFAULT_TRACKER, preset

MAX_INTERVAL = 2.0  # seconds, either way; after a longer jump, targets must be recognised again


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
        self._phases = Phases(self.settings, self.options.device, self.options.seed)
        self._ops, self.stopwatch = self._phases.ops, self._phases.stopwatch
        self.device, self.placement = self._ops.device, self._ops.placement
        self._targets: dict[str, AnyTarget] = {}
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
        first_box = trackable_part(as_box(box), *frame.shape[1::-1])
        self._check_room_for([id])
        self._follow_size(frame)
        with self._ops.in_use():
            target = self._phases.start(frame, first_box)
        for other in self._targets.values():
            if other.is_likely and overlap(other.estimate.box, first_box) > SAME_OBJECT:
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
        with self._ops.in_use():
            self._phases.step(list(self._targets.values()), frame, elapsed)
        if timeout := self.options.lost_timeout:
            kept = (pair for pair in self._targets.items() if pair[1].lost_seconds <= timeout)
            self._targets = dict(kept)
        return self.estimates

    def catch_up(self, id: str, frame: np.ndarray, elapsed: float) -> None:
        """Follow one target alone, which was started on an earlier frame, into a later one."""
        with self._ops.in_use():
            self._phases.step([self._targets[id]], checked_frame(frame), elapsed, searches=False)

    def lose_all(self) -> None:
        """After a break in the stream: every target is lost until it is recognised again."""
        for target in self._targets.values():
            target.lose()

    def insights(self) -> dict[str, Insight]:
        """What each target has learnt and last saw, for drawing."""
        return {id: target.insight() for id, target in self._targets.items()}

    def save(self, path: str | PathLike[str]) -> None:
        """Store what all targets look like. The file is replaced whole, or not at all."""
        memories = {id: target.memory() for id, target in self._targets.items()}
        saved.write(Path(path).expanduser(), saved.Saved(self._size, memories))

    def load(self, path: str | PathLike[str]) -> list[str]:
        """Look for saved targets in the frames to come. Returns their ids, which they take over."""
        return self.restore(saved.read(Path(path).expanduser()))

    def restore(self, contents: saved.Saved) -> list[str]:
        """As `load`, from a file that has been read."""
        size, memories = contents
        self._check_room_for(memories)
        with self._ops.in_use():
            loaded = {id: self._phases.recall(memory) for id, memory in memories.items()}
        self._size = self._size or size
        for target in loaded.values():
            target.rescale(np.divide(self._size, size))
        self._targets |= loaded
        return list(loaded)

    def warm_up(self) -> None:
        """Compile or load all code now, so that the first real frames are not slow."""
        colour = np.random.default_rng(0).integers(0, 256, (96, 96, 3), np.uint8)
        with self._ops.in_use():
            target = self._phases.start(colour, Box(32, 32, 32, 32))
            for pixels in (colour, colour.astype(np.uint16), colour.astype(np.float32)):
                for frame in (pixels, pixels[..., ::-1]):  # Strided frames compile apart.
                    self._phases.step([target], frame, 0.0)
            target.lose()
            self._phases.step([target], colour, 0.0)

    def _check_room_for(self, ids: Iterable[str]) -> None:
        if len({*self._targets, *ids}) > self.options.max_targets:
            raise ValueError(f"no more targets: max_targets is {self.options.max_targets}")

    def _follow_size(self, frame: np.ndarray) -> None:
        last, self._size = self._size, frame.shape[1::-1]
        if last != self._size:
            # The camera may have cropped instead of scaling, so the rescaled box is only a guess.
            for target in self._targets.values():
                target.rescale(np.divide(self._size, last))
            self.lose_all()
