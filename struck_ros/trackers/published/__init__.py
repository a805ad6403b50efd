"""The papers' own trackers. Each always moves to its best candidate, and learns by its own rule."""

from __future__ import annotations

from typing import Protocol

import numpy as np

from struck_ros.features import Extractor, FeatureType
from struck_ros.geometry import Box
from struck_ros.ops.cpu import Ops
from struck_ros.ops.threads import Later
from struck_ros.trackers.cue import Evidence


class Model(Protocol):
    """One target's model in one of the papers' trackers."""

    @property
    def scores(self) -> np.ndarray:
        """A map of the last frame's scores, for drawing."""

    def locate(self, frame: np.ndarray, last: Box) -> Later[Box]: ...

    def learn(self, frame: np.ndarray) -> None:
        """Learn from the frame that `locate` last saw."""

    def evidence(self) -> list[Evidence]: ...


class ModelSettings(Protocol):
    """A paper's settings. They are frozen and flat, so that users may set each by name."""

    def feature_types(self, backbone: str, weights: str) -> list[FeatureType]: ...

    def start(
        self,
        frame: np.ndarray,
        box: Box,
        extractors: list[Extractor],
        ops: Ops,
        rng: np.random.Generator,
    ) -> Model: ...
