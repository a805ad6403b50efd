"""FCNT: a general head locates the target, or a specific one if there is a distractor."""

from __future__ import annotations

import math
from typing import NamedTuple

import cv2
import numpy as np
import torch

from struck_ros.features.backbone import Backbone
from struck_ros.features.convnet import Vgg16
from struck_ros.geometry import Box
from struck_ros.learners.fcnt_head import FcntHead
from struck_ros.ops.crop import crop
from struck_ros.trackers.cue import Evidence

_SIDE = Vgg16.pixels // 8
_CHANNELS = 384
_MIN_HEAT = 0.1
_DISTRACTOR_SHARE = 0.3  # of all the heat, outside the best box
_UPDATE_PERIOD = 20  # frames
_UPDATE_STEPS, _DISTRACTOR_STEPS = 2, 10


class _Example(NamedTuple):
    layer: torch.Tensor  # conv4_3
    label: torch.Tensor


class FcntScorer:
    def __init__(
        self, backbone: Backbone, frame: np.ndarray, box: Box, rng: np.random.Generator
    ) -> None:
        self._backbone = backbone
        general = self._look(frame, box)
        self._first = _Example(self._layer, self._label(box))
        self._specific, self._general = (
            FcntHead(layer, self._first.label, _CHANNELS, backbone.dtype, int(rng.integers(2**31)))
            for layer in (self._layer, general)
        )
        self._heat = self._first.label[0, 0].cpu().numpy()
        self._full_heat = self._box_means(self._heat, np.array([[*box.centre, *box[2:]]]))[0]
        self._best, self._best_confidence = self._first, 0.0
        self._frames, self._is_distracted = 0, False

    def score(self, frame: np.ndarray, last: Box, poses: np.ndarray) -> np.ndarray:
        """The mean heat in each pose's box, as a share of what a perfect map would give."""
        self._heat = _floored(self._general.heat(self._look(frame, last)))
        means = self._box_means(self._heat, poses)
        _, _, width, height = poses[means.argmax(), :4] * _SIDE / self._region.width
        inside = means.max() * width * height
        self._is_distracted = self._heat.sum() - inside >= _DISTRACTOR_SHARE * self._heat.sum()
        if self._is_distracted:
            self._heat = _floored(self._specific.heat(self._layer))
            means = self._box_means(self._heat, poses)
        return means / self._full_heat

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
            background = now.label < _MIN_HEAT
            self._train(
                now, _DISTRACTOR_STEPS, torch.cat([torch.ones_like(background), background])
            )

    def evidence(self) -> Evidence:
        head = "specific" if self._is_distracted else "general"
        return Evidence(f"FCNT: the {head} head's heat map", [], (self._patch, self._heat))

    def _train(self, example: _Example, steps: int, mask: torch.Tensor | float) -> None:
        layers, labels = map(torch.cat, zip(self._first, example, strict=True))
        self._specific.train(layers, labels, steps, mask)

    def _look(self, frame: np.ndarray, box: Box) -> torch.Tensor:
        """Describe the region around a box. Returns conv5_3."""
        side = 2 * math.hypot(box.width, box.height)
        self._region = Box.around(*box.centre, side, side)
        self._patch = crop(frame, self._region, (Vgg16.pixels, Vgg16.pixels))
        self._layer, general = self._backbone.run([self._patch]).values()
        return general

    def _label(self, box: Box) -> torch.Tensor:
        cells = (np.arange(_SIDE) + 0.5) * self._region.width / _SIDE
        offsets = cells - np.subtract(box.centre, self._region[:2])[:, None]
        across, down = np.exp(-0.5 * np.square(offsets / (min(box[2:]) / 3)))
        return self._layer.new_tensor(np.outer(down, across)[None, None])

    def _box_means(self, heat: np.ndarray, poses: np.ndarray) -> np.ndarray:
        zoom = _SIDE / self._region.width
        centres, sizes = (poses[:, :2] - self._region[:2]) * zoom, poses[:, 2:4] * zoom
        corners = centres[:, None] + sizes[:, None] * [
            (-0.5, -0.5),
            (0.5, -0.5),
            (-0.5, 0.5),
            (0.5, 0.5),
        ]
        integral = cv2.integral(heat, sdepth=cv2.CV_32F)
        x, y = corners.astype(np.float32).transpose(2, 0, 1).copy()
        sums = cv2.remap(integral, x, y, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)
        return sums @ np.array([1, -1, -1, 1]) / sizes.prod(axis=1)


def _floored(heat: torch.Tensor) -> np.ndarray:
    return torch.where(heat > _MIN_HEAT, heat, 0).cpu().numpy()
