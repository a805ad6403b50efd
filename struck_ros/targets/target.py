"""What the loop asks of a target. `dense_target` and `published_target` hold the two kinds."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Sequence
from weakref import WeakSet

import numpy as np

from struck_ros.box_network.runtime import Fit, FitRequest
from struck_ros.features import Views
from struck_ros.geometry import Box
from struck_ros.grid import Grid
from struck_ros.ops.threads import Later
from struck_ros.targets.frames import Frame
from struck_ros.targets.lifecycle import Lifecycle
from struck_ros.targets.motion import MotionModel, Neighbours
from struck_ros.targets.results import Estimate, ModelSnapshot
from struck_ros.targets.saved import SavedTarget

_CANNOT_SAVE = "only struck, hybrid and fusion can save and load targets"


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
        rating = self.lifecycle.rating
        return Estimate(self.grid.box, rating.confidence, self.lifecycle.state, rating.overlap)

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

    def fit_requests(self) -> list[FitRequest]:
        """Return the boxes for the box network. The loop asks until no target has any more."""
        return []

    def take_fits(self, frame: Frame, fits: Sequence[Fit]) -> None:
        """Take the network's answer to each request."""
        raise NotImplementedError

    @abstractmethod
    def verify(self, frame: Frame) -> None:
        """Decide on this frame's box."""

    @property
    @abstractmethod
    def wants_to_learn(self) -> bool: ...

    @abstractmethod
    def learn(self, frame: Frame, centred: Views) -> None:
        """Learn from this frame. `centred` has the features that were made again at `grid`."""

    def review_requests(self) -> list[FitRequest]:
        """Return the boxes that the box network is to review, now that the frame is decided."""
        return []

    def take_review(self, frame: Frame, fits: Sequence[Fit]) -> Box | None:
        """Take the answers. Returns a box from which to make a new template, if there is one."""
        raise NotImplementedError

    def take_template(self, template: np.ndarray) -> None:
        """Take the box network's description of this frame's box."""
        raise NotImplementedError

    def recognises(self, frame: Frame, box: Box) -> bool:
        """Whether a box from elsewhere, such as a detector, is likely to show this target."""
        return True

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
