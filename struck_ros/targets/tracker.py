"""The loop as seen by a user with one target."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

import numpy as np

from struck_ros.targets.multi_tracker import MultiTracker
from struck_ros.targets.target import Estimate
from struck_ros.trackers.presets import DEFAULT_TRACKER

_ID = "1"


class Tracker:
    def __init__(self, targets: MultiTracker) -> None:
        self._targets = targets

    def init(self, frame: np.ndarray, box: str | Iterable[float]) -> Estimate:
        """Start, or start again, on the object at `box` (x, y, width, height)."""
        self._targets.add(frame, box, _ID)
        self._targets.forget_time()
        return self._targets.estimates[_ID]

    def update(self, frame: np.ndarray, stamp: float | None = None) -> Estimate:
        """Follow the object into the next frame. Give `stamp`, in seconds, if frames are uneven."""
        if not self._targets.estimates:
            raise RuntimeError("update was called before init")
        return self._targets.update(frame, stamp)[_ID]


def create_tracker(tracker: str = DEFAULT_TRACKER, **options: Any) -> Tracker:
    """A tracker for one target. Keyword options are the fields of `TrackerOptions`."""
    return Tracker(MultiTracker(tracker, **options))
