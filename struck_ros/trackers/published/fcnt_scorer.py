"""FCNT: a general head locates the target, or a specific one if there is a distractor."""

from __future__ import annotations

import math
from functools import partial
from typing import NamedTuple

import numpy as np
import torch

from struck_ros.features.backbone import Backbone
from struck_ros.features.convnet import Vgg16
from struck_ros.geometry import Box
from struck_ros.learners.fcnt_head import FcntHead
from struck_ros.ops.cpu import Ops
from struck_ros.ops.crop import crop
from struck_ros.ops.fallback import OnDevice
from struck_ros.ops.threads import Later
from struck_ros.trackers.cue import Evidence

_SIDE = Vgg16.pixels // 8
_CHANNELS = 384
_SIGMA = 0.25  # of the Gaussian label, in the box's width and height
_FLOOR = 0.2  # share of the map's peak, under which heat does not count
_DISTRACTOR_SHARE = 0.2  # heat outside the best box, as a share of that inside
_MIN_GENERAL_PEAK = 0.25
_BACKGROUND = 0.1  # of the label
_UPDATE_PERIOD = 20  # frames
_UPDATE_STEPS, _DISTRACTOR_STEPS = 2, 1


class _Example(NamedTuple):
    layer: torch.Tensor  # conv4_3
    label: torch.Tensor


class FcntScorer:
    """Scores particles by FCNT's heat maps.

    The heads live on the device. If a GPU fails, they learn the first frame again on the CPU.
    """

    def __init__(
        self, backbone: Backbone, frame: np.ndarray, box: Box, ops: Ops, rng: np.random.Generator
    ) -> None:
        self._heads = OnDevice(ops, partial(_Heads, backbone, frame.copy(), box, rng))

    def score(self, frame: np.ndarray, last: Box, poses: np.ndarray) -> Later[np.ndarray]:
        return self._heads.use_later(lambda heads: heads.score(frame, last, poses))

    def confidence(self, box: Box) -> float:
        return self._heads.built.confidence(box)

    def learn(self, box: Box, confidence: float) -> None:
        """Heads that were built after `score` have not seen this frame, so they skip it."""
        scored = self._heads.built
        self._heads.use(lambda heads: heads.learn(box, confidence) if heads is scored else None)

    def evidence(self) -> Evidence:
        return self._heads.built.evidence()


class _Heads:
    """FCNT's two heads on one device, with the rules for which one scores and when it learns."""

    def __init__(
        self, backbone: Backbone, frame: np.ndarray, box: Box, rng: np.random.Generator, ops: Ops
    ) -> None:
        self._backbone, self._ops = backbone, ops
        general = self._look(frame, box)
        self._first = _Example(self._layer, self._label(box))
        self._specific, self._general = (
            FcntHead(layer, self._first.label, _CHANNELS, backbone.dtype, int(rng.integers(2**31)))
            for layer in (self._layer, general)
        )
        self._heat = ops.fetch(self._first.label[0, 0])()
        self._best, self._best_confidence = self._first, 0.0
        self._frames = 0
        self._is_specific = self._is_distracted = False

    def score(self, frame: np.ndarray, last: Box, poses: np.ndarray) -> Later[np.ndarray]:
        """The mean heat in each pose's box, as a share of the best one's."""
        heat = self._general.heat(self._look(frame, last))
        edges = self._in_cells(poses[:, :2] - poses[:, 2:4] / 2, poses[:, 2:4])
        general = self._ops.heat_sums(_floored(heat), edges)

        def scores() -> np.ndarray:
            self._heat, sums = general()
            self._is_specific = self._heat.max() < _MIN_GENERAL_PEAK or self._has_distractor(sums)
            if self._is_specific:
                specific = _floored(self._specific.heat(self._layer))
                self._heat, sums = self._ops.heat_sums(specific, edges)()
            self._is_distracted = self._is_specific and self._has_distractor(sums)
            means = sums / poses[:, 2:4].prod(axis=1)
            return means / (means.max() or 1)

        return scores

    def confidence(self, box: Box) -> float:
        """The highest heat in a box, on the map that was last scored."""
        left, top, right, bottom = self._in_cells(*np.reshape(box, (2, 2))).clip(0).astype(int)
        return float(self._heat[top : bottom + 1, left : right + 1].max(initial=0))

    def learn(self, box: Box, confidence: float) -> None:
        now = _Example(self._layer, self._label(box))
        self._frames += 1
        if confidence > self._best_confidence:
            self._best, self._best_confidence = now, confidence
        if self._frames % _UPDATE_PERIOD == 0:
            self._train(self._best, _UPDATE_STEPS, 1.0)
            self._best_confidence = 0.0
        elif self._is_distracted:
            # Only this frame's background is sure, so the target's look comes from the first.
            background = now.label < _BACKGROUND
            mask = torch.cat([torch.ones_like(background), background])
            self._train(now, _DISTRACTOR_STEPS, mask)

    def evidence(self) -> Evidence:
        head = "specific" if self._is_specific else "general"
        return Evidence(f"FCNT: the {head} head's heat map", [], (self._patch, self._heat))

    def _train(self, example: _Example, steps: int, mask: torch.Tensor | float) -> None:
        layers, labels = map(torch.cat, zip(self._first, example, strict=True))
        self._specific.train(layers, labels, steps, mask)

    def _look(self, frame: np.ndarray, box: Box) -> torch.Tensor:
        """Describe the region around a box. Returns conv5_3."""
        side = 2 * math.hypot(box.width, box.height)
        self._region = Box.around(*box.centre, side, side)
        self._patch = crop(frame, self._region, (Vgg16.pixels, Vgg16.pixels))
        self._layer, general = self._backbone.run([self._patch])
        return general

    def _label(self, box: Box) -> torch.Tensor:
        cells = (np.arange(_SIDE) + 0.5) * self._region.width / _SIDE
        offsets = cells - np.subtract(box.centre, self._region[:2])[:, None]
        across, down = np.exp(-0.5 * np.square(offsets / np.reshape(box[2:], (2, 1)) / _SIGMA))
        return self._ops.upload(np.outer(down, across).astype(np.float32))[None, None]

    def _in_cells(self, corners: np.ndarray, sizes: np.ndarray) -> np.ndarray:
        """Boxes' left, top, right and bottom on the heat map."""
        starts = corners - self._region[:2]
        return np.hstack([starts, starts + sizes]) * (_SIDE / self._region.width)

    def _has_distractor(self, sums: np.ndarray) -> bool:
        return bool(self._heat.sum() - sums.max() >= _DISTRACTOR_SHARE * sums.max())


def _floored(heat: torch.Tensor) -> torch.Tensor:
    return torch.where(heat > _FLOOR * heat.max().relu(), heat, 0)
