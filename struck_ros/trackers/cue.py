"""What a cue is: one learner on one feature type, scoring a grid of candidates."""

from __future__ import annotations

from typing import Any, NamedTuple, Protocol

import numpy as np

from struck_ros.features import FeatureType, View
from struck_ros.geometry import Box
from struck_ros.ops.cpu import Ops
from struck_ros.ops.threads import Later


class WeightedPatch(NamedTuple):
    """A training sample, for drawing."""

    pixels: np.ndarray
    weight: float
    """Above zero for the target, and below zero for the background."""


class Evidence(NamedTuple):
    """What a cue has learnt from. Tracking never changes its arrays, so any thread may draw it."""

    title: str
    patches: list[WeightedPatch]
    heat: tuple[np.ndarray, np.ndarray] | None = None  # a patch, and the heat map over it
    kernel: np.ndarray | None = None  # the kernel matrix of the patches


class Cue(Protocol):
    """One target's online learner, which tells that target from what is around it."""

    def score(self, view: View) -> Later[np.ndarray]:
        """Score each candidate, about 1 higher on the target than on the background."""

    def learn(self, view: View, box: Box) -> None:
        """Learn that the target is at `box`, which is the view's own if the features recentre."""

    def evidence(self) -> Evidence | None: ...


class CueSettings(Protocol):
    """Frozen settings, from which each target starts its own cue."""

    @property
    def features(self) -> FeatureType: ...

    @property
    def weight(self) -> float: ...

    def start(self, view: View, extractor: Any, ops: Ops, rng: np.random.Generator) -> Cue:
        """Learn the first view. `extractor` is the one that `features` built."""
