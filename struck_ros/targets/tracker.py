"""The interface for one target, with `init` and `update` as OpenCV's trackers have."""

from __future__ import annotations

from collections.abc import Iterable
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np

from struck_ros.targets import saved
from struck_ros.targets.frames import Frame, as_frame
from struck_ros.targets.multi_tracker import MultiTracker
from struck_ros.targets.results import Estimate
from struck_ros.trackers.presets import DEFAULT_TRACKER


class Tracker:
    """Follows one object. `create_tracker` makes one."""

    def __init__(self, targets: MultiTracker) -> None:
        self.targets = targets
        self._estimate: Estimate | None = None

    def init(self, frame: Frame | np.ndarray, box: str | Iterable[float]) -> Estimate:
        """Start, or start again, on the object at `box` (x, y, width, height)."""
        frame = as_frame(frame)
        self.targets.add(frame, box, next(iter(self.targets.ids_to_save), "1"))
        self.targets.set_time(frame.stamp)
        return self._newest(self.targets.estimates.values())

    def update(self, frame: Frame | np.ndarray, stamp: float | None = None) -> Estimate:
        """Follow the object into the next frame. Give `stamp`, in seconds, if frames are uneven."""
        if self._estimate is None:
            raise RuntimeError("update was called before init")
        return self._newest(self.targets.update(frame, stamp).values())

    def save(self, path: str | PathLike[str]) -> None:
        """Store what the object looks like."""
        if not self.targets.ids_to_save:
            raise RuntimeError("there is no target to save")
        self.targets.save(path)

    def load(self, path: str | PathLike[str]) -> Estimate:
        """Look for a saved object in the frames to come. This takes the place of `init`."""
        contents = saved.read(Path(path).expanduser())
        if (count := len(contents.targets)) != 1:
            raise ValueError(f"{path} holds {count} targets; load it into a MultiTracker")
        self.targets.restore(contents, replace_all=True)
        return self._newest(self.targets.estimates.values())

    def _newest(self, estimates: Iterable[Estimate]) -> Estimate:
        """Once `lost_timeout` has dropped the target, its last estimate stays, which is lost."""
        self._estimate = next(iter(estimates), self._estimate)
        assert self._estimate is not None
        return self._estimate


def create_tracker(tracker: str = DEFAULT_TRACKER, **options: Any) -> Tracker:
    """Make a tracker for one target. Keyword options are the fields of `TrackerOptions`."""
    return Tracker(MultiTracker(tracker, **options))
