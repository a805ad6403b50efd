"""The tracker's output, which the node and the commands only have to format."""

from __future__ import annotations

import math
from collections.abc import Iterable, Mapping
from typing import NamedTuple

import numpy as np

from struck_ros.geometry import Box
from struck_ros.trackers.confidence import LIKELY, State
from struck_ros.trackers.cue import Evidence


class Estimate(NamedTuple):
    """Where one target is in one frame, and how sure the tracker is of that."""

    box: Box
    confidence: float
    """The chance, from 0 to 1, that the box overlaps the target by half or more."""
    state: State
    overlap: float = math.nan
    """The box's expected overlap with the target, from 0 to 1."""

    @property
    def lost(self) -> bool:
        """If true, the box is only the best guess."""
        return self.state is State.LOST

    @property
    def is_likely(self) -> bool:
        """Whether the box is more likely right than wrong. Only such boxes are published."""
        return self.confidence > LIKELY


class Track(NamedTuple):
    """One target's estimate, with the names that the target goes by."""

    id: str
    estimate: Estimate
    class_id: str
    """The class that a detector or the user gave it, or empty."""
    serial: int
    """A number that is new whenever a target starts or restarts, even under an old id."""


class Result(dict[str, Estimate]):
    """All targets' estimates by id, at one moment. Later frames do not change it."""

    def __init__(
        self, tracks: Iterable[Track] = (), insights: Mapping[str, ModelSnapshot] | None = None
    ) -> None:
        self.tracks = list(tracks)
        self.insights = insights or {}
        """What each target has learnt and last saw, if that was asked for."""
        super().__init__((track.id, track.estimate) for track in self.tracks)

    @property
    def likely(self) -> list[Track]:
        """The tracks whose boxes are to be published."""
        return [track for track in self.tracks if track.estimate.is_likely]


class ModelSnapshot(NamedTuple):
    """What one target's model has learnt and how it scored the last frame, for drawing."""

    evidence: list[Evidence]
    scores: np.ndarray
    """The score of each candidate in the last frame."""
