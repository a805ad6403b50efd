"""The trackers that can be scored: ours, and the peers behind the same two calls."""

from __future__ import annotations

import hashlib
import platform
from collections.abc import Iterable
from dataclasses import asdict, dataclass
from functools import cache
from importlib.metadata import version
from pathlib import Path
from typing import NamedTuple, Protocol

import cv2
import numpy as np

import struck_ros
from struck_ros.evaluation import peers
from struck_ros.options import TrackerOptions
from struck_ros.sources import Frame
from struck_ros.sources.labels.stamped import FIRST_ID
from struck_ros.targets.multi_tracker import MultiTracker
from struck_ros.targets.results import Estimate
from struck_ros.targets.tracker import Tracker
from struck_ros.trackers import presets
from struck_ros.trackers.dense import TrackerSettings

NAMES = (*presets.NAMES, *peers.NAMES)
USUAL_NAMES = (*presets.PRESETS, *peers.OPENCV_CLASSES)


class Placement(NamedTuple):
    """Where a tracker runs on this machine."""

    device: str  # "cpu" or "cuda:N".
    description: str


class AnyTracker(Protocol):
    """What an evaluation needs of a tracker."""

    def init(self, frame: np.ndarray, box: Iterable[float]) -> Estimate: ...

    def update(self, frame: np.ndarray, stamp: float | None = None) -> Estimate: ...


@dataclass(frozen=True)
class TrackerSpec:
    """A description of a tracker, from which any process can create it."""

    options: TrackerOptions  # Its tracker is one of NAMES, or has the form module:Class.
    settings: TrackerSettings | None = None  # In place of the named tracker's.
    peer_weights: tuple[Path, ...] = ()  # The files or folders that hold nano's and vit's.

    @property
    def name(self) -> str:
        return self.options.tracker

    def create(self) -> AnyTracker:
        """A tracker that is ready to be timed."""
        if peers.is_peer(self.name):
            return peers.PeerTracker(self.name, self.peer_weights)
        targets = MultiTracker(**asdict(self.options), settings=self.settings)
        targets.warm_up()
        return _StampedTracker(targets)

    def placement(self) -> Placement:
        """Create the tracker to see where it runs. A missing library or file shows here."""
        tracker = self.create()
        if isinstance(tracker, Tracker):
            return Placement(str(tracker.targets.device), tracker.targets.placement)
        is_known = not peers.is_users_class(self.name)
        return Placement("cpu", "all on the CPU" if is_known else "wherever its own code chooses")

    def identity(self) -> tuple[object, ...]:
        """Equal for specs that give the same boxes in about the same time."""
        shared = platform.node(), cv2.__version__
        if peers.is_peer(self.name):
            return self.name, _digest(*peers.weights_files(self.name, self.peer_weights)), *shared
        weights = self.options.weights and _digest(Path(self.options.weights).expanduser())
        return self.options, self.settings, weights, code_digest(), version("numba"), *shared


def known_tracker(name: str) -> str:
    """A tracker's name in its usual spelling. Raises ValueError with the choices if it is none."""
    return name if peers.is_users_class(name) else presets.known_name(name, NAMES)


@cache
def code_digest(*parts: str) -> str:
    """Of the package's source and models, or of the files that match these patterns."""
    root = Path(struck_ros.__file__).parent
    patterns = parts or ("**/*.py", "**/*.npz", "**/*.json")
    return _digest(*sorted(file for pattern in patterns for file in root.glob(pattern)))


@cache
def _digest(*files: Path) -> str:
    return hashlib.sha256(b"".join(file.read_bytes() for file in files)).hexdigest()


def start(tracker: AnyTracker, frame: Frame, box: Iterable[float]) -> Estimate:
    if isinstance(tracker, _StampedTracker):
        return tracker.init_at(frame, box)
    return tracker.init(frame.image, box)


def advance(tracker: AnyTracker, frame: Frame) -> Estimate:
    """Our trackers take the whole frame, with its depth. Others take the image."""
    return tracker.update(frame) if isinstance(tracker, Tracker) else tracker.update(*frame)


class _StampedTracker(Tracker):
    """Knows its first frame's stamp, and so gives the very boxes of `struck track` and the node."""

    def init_at(self, frame: Frame, box: Iterable[float]) -> Estimate:
        self.targets.clear()
        self.targets.update(frame)
        self.targets.add(frame, box, FIRST_ID)
        return self._newest(self.targets.estimates.values())
