"""The papers' own trackers. Each always moves to its best candidate, and learns by its own rule."""

from __future__ import annotations

from typing import Protocol

import numpy as np

from struck_ros.features import Extractor, FeatureType
from struck_ros.geometry import Box
from struck_ros.ops.cpu import Ops
from struck_ros.ops.later import Later
from struck_ros.trackers.cue import Evidence


class Model(Protocol):
    @property
    def scores(self) -> np.ndarray:
        """A map of the last candidates'."""

    def locate(self, frame: np.ndarray, last: Box) -> Later[Box]: ...

    def learn(self, frame: np.ndarray) -> None:
        """From the frame that `locate` last saw."""

    def evidence(self) -> list[Evidence]: ...


class ModelSettings(Protocol):
    """Frozen and flat: users may set each field."""

    def feature_types(self, backbone: str, weights: str) -> list[FeatureType]: ...

    def start(
        self,
        frame: np.ndarray,
        box: Box,
        extractors: list[Extractor],
        ops: Ops,
        rng: np.random.Generator,
    ) -> Model: ...
