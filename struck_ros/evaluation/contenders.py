"""The trackers that can be scored: ours, and OpenCV's CSRT behind the same two calls."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import asdict
from typing import Protocol

import cv2
import numpy as np

from struck_ros.geometry import Box, as_box, trackable_part
from struck_ros.ops.crop import to_bgr8
from struck_ros.options import TrackerOptions
from struck_ros.targets.multi_tracker import MultiTracker
from struck_ros.targets.target import Estimate
from struck_ros.targets.tracker import Tracker
from struck_ros.trackers.confidence import State
from struck_ros.trackers.presets import PRESETS, known_name

CSRT = "csrt"
NAMES = (*PRESETS, CSRT)


class Contender(Protocol):
    def init(self, frame: np.ndarray, box: Iterable[float]) -> Estimate: ...

    def update(self, frame: np.ndarray, stamp: float | None = None) -> Estimate: ...


def create_contender(options: TrackerOptions) -> Contender:
    """A tracker that is ready to be timed."""
    if known_name(options.tracker, NAMES) == CSRT:
        return Csrt()
    targets = MultiTracker(**asdict(options))
    targets.warm_up()
    return Tracker(targets)


class Csrt:
    """Keeps its last box when OpenCV reports a failure."""

    def __init__(self) -> None:
        if not hasattr(cv2, "TrackerCSRT"):
            raise ImportError(
                "csrt needs OpenCV's contrib build. Run: pip uninstall opencv-python && "
                "pip install --force-reinstall --no-deps 'opencv-contrib-python<5'"
            )

    def init(self, frame: np.ndarray, box: Iterable[float]) -> Estimate:
        self._box = trackable_part(as_box(box), *frame.shape[1::-1])
        self._tracker = cv2.TrackerCSRT.create()
        self._tracker.init(_as_bgr8(frame), [round(value) for value in self._box])
        return Estimate(self._box, 1.0, State.TRACKING)

    def update(self, frame: np.ndarray, stamp: float | None = None) -> Estimate:
        found, box = self._tracker.update(_as_bgr8(frame))
        if not found:
            return Estimate(self._box, 0.0, State.LOST)
        self._box = Box(*map(float, box))
        return Estimate(self._box, 1.0, State.TRACKING)


def _as_bgr8(frame: np.ndarray) -> np.ndarray:
    """As OpenCV's own readers would give it, with no needless copy inside the timing."""
    return frame if frame.dtype == np.uint8 and frame.shape[2:] == (3,) else to_bgr8(frame)
