"""Obli-RaF, FCNT and their hybrid: random poses, scored by the forest, the ConvNet or both."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from struck_ros.features import FeatureType
from struck_ros.features.convnet import Vgg16
from struck_ros.features.poses import SMALL_FRAME, box_of, pose_of
from struck_ros.geometry import Box, within_limits
from struck_ros.learners.forest import ForestSettings
from struck_ros.ops.cpu import Ops
from struck_ros.ops.threads import Later
from struck_ros.trackers.cue import Evidence
from struck_ros.trackers.published.forest_scorer import ForestScorer
from struck_ros.values import check_ranges

_MOVE_ABOVE, _RESIZE_ABOVE = 0.02, 0.25  # the ConvNet's confidence
_SURE_VOTES = 0.6  # with which the forest may move the box by itself
_AREA_POWER = 0.7
_MAX_SPLITS = {True: 15, False: 127}  # per tree, by whether it is oblique; seldom reached
_MAP_SIDE = 15
_LIMITS = {
    "particles": (1, 5000),
    "shift_sigma": (0.1, 200),
    "scale_sigma": (0, 0.2),
    "shape_sigma": (0, 0.2),
    "forest_weight": (0, 100),
    "trees": (1, 1000),
    "features": (0, 200),
}


@dataclass(frozen=True)
class PublishedParticles:
    """The settings of the particle-filter trackers: Obli-RaF, FCNT and their hybrid."""

    particles: int = 400
    """The candidates that are drawn in each frame."""
    shift_sigma: float = 8.0
    """The spread of their shifts, in the frame's pixels with a ConvNet, or else in 320x240's."""
    scale_sigma: float = 0.03
    """The spread of their sizes, as a share of the last size."""
    shape_sigma: float = 0.005
    """The spread of their rotations, aspect ratios and skews."""
    convnet: bool = False
    """Whether FCNT's heat map scores them."""
    forest_weight: float = 1.0
    """How much the forest's votes count, beside 1 for the heat map."""
    trees: int = 100
    """The trees in the forest."""
    depth: int = 100
    """The most splits on the way from a root to a leaf."""
    features: int = 0
    """The features that are drawn for each split. 0 means the square root of their number."""
    nu: float = 100.0
    """The proximal SVM's weight on errors. Raising it fits the samples more closely."""
    oblique: bool = True
    """Whether splits are planes over several features, or else thresholds on one."""

    def __post_init__(self) -> None:
        check_ranges(self, _LIMITS)
        if not (self.convnet or self.forest_weight):
            raise ValueError("forest_weight must be above 0 if there is no ConvNet")
        self.forest()

    def forest(self) -> ForestSettings:
        splits = _MAX_SPLITS[self.oblique]
        return ForestSettings(self.trees, self.depth, splits, self.features, self.nu, self.oblique)

    def feature_types(self, backbone: str, weights: str) -> list[FeatureType]:
        vgg = replace(Vgg16(), backbone=backbone or Vgg16.backbone, weights=weights)
        return [vgg] if self.convnet else []

    def start(
        self, frame: np.ndarray, box: Box, extractors: list[Any], ops: Ops, rng: np.random.Generator
    ) -> ParticleModel:
        return ParticleModel(self, frame, box, extractors, ops, rng)


class ParticleModel:
    """Draws candidate poses around the last one, and moves to the one that scores best."""

    def __init__(
        self,
        settings: PublishedParticles,
        frame: np.ndarray,
        box: Box,
        extractors: list[Any],
        ops: Ops,
        rng: np.random.Generator,
    ) -> None:
        self._settings, self._rng, self._pose = settings, rng, pose_of(box)
        self.forest = self._fcnt = None
        if settings.forest_weight:
            self.forest = ForestScorer(settings.forest(), frame, self._pose, ops, rng)
        if settings.convnet:
            from struck_ros.trackers.published.fcnt_scorer import FcntScorer

            self._fcnt = FcntScorer(extractors[0], frame, box, ops, rng)
        self._votes = self._heat = 1.0  # at the chosen pose
        self.scores = np.zeros((_MAP_SIDE, _MAP_SIDE))

    def locate(self, frame: np.ndarray, last: Box) -> Later[Box]:
        poses = self._scatter(np.array([*pose_of(last)[:4], *self._pose[4:]]), frame)
        nothing = partial(np.zeros, len(poses))
        heats = self._fcnt.score(frame, last, poses) if self._fcnt else nothing
        votes = self.forest.score(frame, poses) if self.forest else nothing
        return lambda: within_limits(self._choose(poses, heats(), votes()), *frame.shape[1::-1])

    def _choose(self, poses: np.ndarray, heats: np.ndarray, votes: np.ndarray) -> Box:
        areas = poses[:, 2:4].prod(axis=1)
        ranks = heats * (areas / areas[0]) ** _AREA_POWER + self._settings.forest_weight * votes
        best = int(ranks.argmax())
        self._pose, self._votes = poses[best].copy(), votes[best]
        if self._fcnt:
            self._heat = self._fcnt.confidence(box_of(self._pose))
            if self._heat <= _RESIZE_ABOVE:
                self._pose[2:] = poses[0, 2:]
            if self._heat <= _MOVE_ABOVE and self._votes <= _SURE_VOTES:
                self._pose = poses[0]
        self.scores = _binned(poses, ranks)
        return box_of(self._pose)

    def learn(self, frame: np.ndarray) -> None:
        if self._fcnt and self._heat > _RESIZE_ABOVE:
            self._fcnt.learn(box_of(self._pose), self._heat)
        if self.forest and (self._heat > _RESIZE_ABOVE or not self._fcnt):
            self.forest.learn(frame, self._pose, self._votes)

    def evidence(self) -> list[Evidence]:
        return [each.evidence() for each in (self._fcnt, self.forest) if each]

    def _scatter(self, pose: np.ndarray, frame: np.ndarray) -> np.ndarray:
        """The first is the pose itself, so that a tie keeps it."""
        settings, size = self._settings, frame.shape[1::-1]
        pixel = (1, 1) if self._fcnt else np.divide(size, SMALL_FRAME)
        sigmas = [
            *np.multiply(pixel, settings.shift_sigma),
            settings.scale_sigma,
            *[settings.shape_sigma] * 3,
        ]
        noise = self._rng.normal(0, sigmas, (settings.particles, len(sigmas)))
        noise[0] = 0
        poses = pose + noise
        poses[:, :2] = poses[:, :2].clip(0, size)
        poses[:, 2] = pose[2] * np.exp(noise[:, 2])
        poses[:, 3] = pose[3] * np.exp(noise[:, 2] + noise[:, 3])
        return poses


def _binned(poses: np.ndarray, ranks: np.ndarray) -> np.ndarray:
    """The best rank near each place."""
    centres = poses[:, :2] - poses[:, :2].min(axis=0)
    x, y = (centres / (centres.max(axis=0) + 1e-6) * _MAP_SIDE).astype(int).T
    picture = np.full((_MAP_SIDE, _MAP_SIDE), ranks.min())
    np.maximum.at(picture, (y, x), ranks)
    return picture
