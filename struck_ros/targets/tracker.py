"""The loop as seen by a user with one target."""

from __future__ import annotations

from collections.abc import Iterable
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np

from struck_ros.targets import saved
from struck_ros.targets.estimate import Estimate
from struck_ros.targets.multi_tracker import MultiTracker
from struck_ros.trackers.presets import DEFAULT_TRACKER


class Tracker:
    def __init__(self, targets: MultiTracker) -> None:
        self.targets = targets
        self._estimate: Estimate | None = None

    def init(self, frame: np.ndarray, box: str | Iterable[float]) -> Estimate:
        """Start, or start again, on the object at `box` (x, y, width, height)."""
        self.targets.add(frame, box, next(iter(self.targets.estimates), "1"))
        self.targets.forget_time()
        return self._newest()

    def update(self, frame: np.ndarray, stamp: float | None = None) -> Estimate:
        """Follow the object into the next frame. Give `stamp`, in seconds, if frames are uneven."""
        if self._estimate is None:
            raise RuntimeError("update was called before init")
        self.targets.update(frame, stamp)
        return self._newest()

    def save(self, path: str | PathLike[str]) -> None:
        """Store what the object looks like."""
        if not self.targets.estimates:
            raise RuntimeError("there is no target to save")
        self.targets.save(path)

    def load(self, path: str | PathLike[str]) -> Estimate:
        """In place of `init`: look for a saved object in the frames to come."""
        contents = saved.read(Path(path).expanduser())
        if (count := len(contents.memories)) != 1:
            raise ValueError(f"{path} holds {count} targets; load it into a MultiTracker")
        self.targets.clear()
        self.targets.restore(contents)
        return self._newest()

    def _newest(self) -> Estimate:
        """Once `lost_timeout` has dropped the target, its last, lost estimate stays."""
        self._estimate = next(iter(self.targets.estimates.values()), self._estimate)
        assert self._estimate is not None
        return self._estimate


def create_tracker(tracker: str = DEFAULT_TRACKER, **options: Any) -> Tracker:
    """A tracker for one target. Keyword options are the fields of `TrackerOptions`."""
    return Tracker(MultiTracker(tracker, **options))
