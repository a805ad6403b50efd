"""The trackers that can be scored: ours, and OpenCV's behind the same two calls."""

from __future__ import annotations

import hashlib
import platform
from collections.abc import Iterable
from dataclasses import asdict, dataclass
from functools import cache
from importlib.metadata import version
from pathlib import Path
from typing import Protocol

import cv2
import numpy as np

import struck_ros
from struck_ros.geometry import Box, as_box, trackable_part
from struck_ros.ops.crop import to_bgr8
from struck_ros.options import TrackerOptions
from struck_ros.sources import Frame
from struck_ros.sources.labels.stamped import FIRST_ID
from struck_ros.targets.multi_tracker import MultiTracker
from struck_ros.targets.results import Estimate
from struck_ros.targets.tracker import Tracker
from struck_ros.trackers import presets
from struck_ros.trackers.confidence import State
from struck_ros.trackers.dense import TrackerSettings

CSRT = "csrt"
_OPENCV_CLASSES = {CSRT: "TrackerCSRT", "kcf": "TrackerKCF"}
NAMES = (*presets.NAMES, *_OPENCV_CLASSES)
USUAL_NAMES = (*presets.PRESETS, *_OPENCV_CLASSES)


class AnyTracker(Protocol):
    """What an evaluation needs of a tracker."""

    def init(self, frame: np.ndarray, box: Iterable[float]) -> Estimate: ...

    def update(self, frame: np.ndarray, stamp: float | None = None) -> Estimate: ...


@dataclass(frozen=True)
class TrackerSpec:
    """A description of a tracker, from which any process can create it."""

    options: TrackerOptions  # with one of NAMES as the tracker
    settings: TrackerSettings | None = None  # in place of the named tracker's

    def create(self) -> AnyTracker:
        """A tracker that is ready to be timed."""
        if self.options.tracker in _OPENCV_CLASSES:
            return OpenCvTracker(self.options.tracker)
        targets = MultiTracker(**asdict(self.options), settings=self.settings)
        targets.warm_up()
        return _StampedTracker(targets)

    def identity(self) -> tuple[object, ...]:
        """Equal for specs that give the same boxes in about the same time."""
        shared = platform.node(), cv2.__version__
        if self.options.tracker in _OPENCV_CLASSES:
            return self.options.tracker, *shared
        weights = self.options.weights and _digest(Path(self.options.weights).expanduser())
        return self, weights, code_digest(), version("numba"), *shared


@cache
def code_digest(*parts: str) -> str:
    """Of the package's source, or of the files that match these patterns."""
    root = Path(struck_ros.__file__).parent
    return _digest(*sorted(file for part in parts or ["**/*.py"] for file in root.glob(part)))


@cache
def _digest(*files: Path) -> str:
    return hashlib.sha256(b"".join(file.read_bytes() for file in files)).hexdigest()


def start(tracker: AnyTracker, frame: Frame, box: Iterable[float]) -> Estimate:
    if isinstance(tracker, _StampedTracker):
        return tracker.init_at(frame, box)
    return tracker.init(frame.image, box)


class _StampedTracker(Tracker):
    """Knows its first frame's stamp, and so gives the very boxes of `struck track` and the node."""

    def init_at(self, frame: Frame, box: Iterable[float]) -> Estimate:
        self.targets.clear()
        self.targets.update(frame)
        self.targets.add(frame, box, FIRST_ID)
        return self._newest(self.targets.estimates.values())


class OpenCvTracker:
    """One of OpenCV's trackers. It keeps its last box when OpenCV reports a failure."""

    def __init__(self, name: str) -> None:
        if not hasattr(cv2, _OPENCV_CLASSES[name]):
            raise ImportError(
                f"{name} needs OpenCV's contrib build. Run: pip uninstall opencv-python && "
                "pip install --force-reinstall --no-deps 'opencv-contrib-python<5'"
            )
        self._class = getattr(cv2, _OPENCV_CLASSES[name])

    def init(self, frame: np.ndarray, box: Iterable[float]) -> Estimate:
        self._box = trackable_part(as_box(box), *frame.shape[1::-1])
        self._tracker = self._class.create()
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
