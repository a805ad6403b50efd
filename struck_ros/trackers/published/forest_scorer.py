"""Obli-RaF's forest on HOG of warped poses, with its rules for when to learn."""

from __future__ import annotations

import cv2
import numpy as np

from struck_ros.features.poses import warps
from struck_ros.learners.forest import ForestSettings, ObliqueForest
from struck_ros.learners.tree import Samples
from struck_ros.ops.cpu import Ops
from struck_ros.ops.threads import Later
from struck_ros.ops.warps import LENGTH, warp_features
from struck_ros.trackers.cue import Evidence, WeightedPatch

_FIRST_COUNT, _UPDATE_COUNT = 100, 30  # of each class
_UPDATE_BELOW, _RETRAIN_BELOW = 0.85, 0.2  # share of the votes
_UPDATE_PERIOD = 50  # frames
_POSITIVE_SPREAD = 0.02  # the target's sizes
_NEGATIVE_REACH = 0.25, 1.0
_GAIN = 10.0  # on the features, to suit the published nu


class ForestScorer:
    """Scores particles by the votes of Obli-RaF's forest."""

    def __init__(
        self,
        settings: ForestSettings,
        frame: np.ndarray,
        pose: np.ndarray,
        ops: Ops,
        rng: np.random.Generator,
    ) -> None:
        self._ops, self._rng, self._frames = ops, rng, 0
        self.forest = ObliqueForest(LENGTH, settings, rng)
        self._newest, self._first = training_samples(frame, pose, _FIRST_COUNT, rng)
        self.forest.fit(self._first)

    def score(self, frame: np.ndarray, poses: np.ndarray) -> Later[np.ndarray]:
        return self._ops.warp_votes(warps(frame, poses), _GAIN, self.forest.arrays())

    def learn(self, frame: np.ndarray, pose: np.ndarray, votes: float) -> None:
        self._frames += 1
        if votes >= _UPDATE_BELOW and self._frames % _UPDATE_PERIOD:
            return
        self._newest, samples = training_samples(frame, pose, _UPDATE_COUNT, self._rng)
        if votes < _RETRAIN_BELOW:
            self.forest.fit(Samples(*map(np.concatenate, zip(self._first, samples, strict=True))))
        else:
            self.forest.partial_fit(samples)

    def evidence(self) -> Evidence:
        signs = np.repeat([1, -1], len(self._newest) // 2)
        patches = [
            WeightedPatch(cv2.cvtColor(patch, cv2.COLOR_GRAY2BGR), sign)
            for patch, sign in zip(self._newest, signs, strict=True)
        ]
        return Evidence("forest: newest training patches", patches)


def training_samples(
    frame: np.ndarray, pose: np.ndarray, count: int, rng: np.random.Generator
) -> tuple[np.ndarray, Samples]:
    """The patches and the samples of so many positives, and then as many negatives."""
    poses, size = np.tile(pose, (2 * count, 1)), pose[2:4]
    poses[1:count, :2] += size * rng.normal(0, _POSITIVE_SPREAD, (count - 1, 2))
    away = rng.uniform(*_NEGATIVE_REACH, count) * np.exp(2j * np.pi * rng.random(count))
    poses[count:, :2] += size * np.column_stack([away.real, away.imag])
    patches = warps(frame, poses).patches()
    return patches, Samples(
        _GAIN * warp_features(patches), np.arange(2 * count) < count, np.ones(2 * count)
    )
