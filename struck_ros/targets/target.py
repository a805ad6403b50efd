"""What the loop asks of a target. `dense_target` and `published_target` hold the two kinds."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import NamedTuple
from weakref import WeakSet

from struck_ros.features import Views
from struck_ros.geometry import Box
from struck_ros.grid import Grid
from struck_ros.ops.threads import Later
from struck_ros.targets.frames import Frame
from struck_ros.targets.lifecycle import Lifecycle
from struck_ros.targets.motion import MotionModel, Neighbours
from struck_ros.targets.results import Estimate, ModelSnapshot
from struck_ros.targets.saved import SavedTarget
from struck_ros.trackers.dense import Candidate, DenseModel

_CANNOT_SAVE = "only struck, hybrid and fusion can save and load targets"


class FitRequest(NamedTuple):
    """A located candidate whose outline the loop's `fit` step is to find."""

    model: DenseModel
    """The appearance model of the target that asks."""
    candidate: Candidate
    box: Box
    """The box to start from: the candidate's, moved if need be to have its centre in the frame."""
    is_size_known: bool
    """False just after the target was lost, since it may have come back at another size."""


class Target(ABC):
    """One object that is being followed.

    The loop calls the methods from `search` to `learn` in the order in which they stand here.
    A kind of target that does not search, fit or save keeps the default for that method.
    """

    lifecycle: Lifecycle
    grid: Grid
    """The grid of candidates around the best guess, which is `grid.box`."""
    _motion: MotionModel

    def __init__(self) -> None:
        self.duplicates: WeakSet[Target] = WeakSet()
        """Earlier targets that were on the same object when this one started."""

    @property
    def estimate(self) -> Estimate:
        return Estimate(self.grid.box, self.lifecycle.confidence, self.lifecycle.state)

    def competes_with(self, other: Target) -> bool:
        """Whether the two follow different objects, and so must not take each other's places."""
        return not (other is self or other in self.duplicates or self in other.duplicates)

    def expect(self, centre: tuple[float, float] | None) -> None:
        """Look around this pixel in the next frame, or with None by the target's own motion."""
        self._motion.expected = centre

    @abstractmethod
    def predict(self, elapsed: float) -> Box:
        """Return where the target should be after so many seconds."""

    @property
    def wants_to_search(self) -> bool:
        return False

    def search(self, frame: Frame, neighbours: Neighbours) -> int:
        """Look over a part of the whole frame for a place to check. Returns the cells searched."""
        return 0

    def search_regions(self, elapsed: float) -> list[Grid]:
        """Return the grids whose features `locate` needs."""
        return []

    @abstractmethod
    def locate(self, frame: Frame, views: Sequence[Views], neighbours: Neighbours) -> Later[None]:
        """Ask for the scores of the candidates. The returned function picks the best ones."""

    def fit_requests(self, frame: Frame) -> list[FitRequest]:
        """Return the candidates whose outlines `verify` needs."""
        return []

    @abstractmethod
    def verify(self, frame: Frame, fitted: Sequence[Box], elapsed: float) -> None:
        """Decide on this frame's box. `fitted` has a box for each of the fit requests."""

    @property
    @abstractmethod
    def wants_to_learn(self) -> bool: ...

    @abstractmethod
    def learn(self, frame: Frame, centred: Views) -> None:
        """Learn from this frame. `centred` has the features that were made again at `grid`."""

    @abstractmethod
    def lose(self) -> None:
        """Become lost, so that the target must be recognised again."""

    @abstractmethod
    def rescale(self, across: float, down: float) -> None:
        """Follow a change of the frame's width and height by these factors."""

    @abstractmethod
    def snapshot(self) -> ModelSnapshot: ...

    def save(self) -> SavedTarget:
        """Return the pictures from which any of our trackers can learn this target again."""
        raise ValueError(_CANNOT_SAVE)

    def restore(self, saved: SavedTarget) -> None:
        """Learn the rest of a saved target, having started on its first photo, and become lost."""
        raise ValueError(_CANNOT_SAVE)
