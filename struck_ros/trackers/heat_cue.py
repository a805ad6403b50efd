"""An FCNT-style heat map on a ConvNet's features, read off at the candidates' centres."""

from __future__ import annotations

from dataclasses import dataclass

import cv2
import numpy as np

from struck_ros.features import View
from struck_ros.features.convnet import SPAN, STRIDE, ConvNet, ConvNetExtractor, Trunk
from struck_ros.geometry import Box
from struck_ros.learners.heat_map import HeatMapHead, HeatMapSettings
from struck_ros.ops.cpu import Ops
from struck_ros.ops.threads import Later
from struck_ros.trackers.cue import Evidence, WeightedPatch

# Poses made from the first view: degrees turned, pixels moved right and down, blur.
_POSES = ((12, 8, 8, 0), (-12, -8, 4, 0), (35, -4, -4, 0), (-35, 6, 0, 0), (0, 4, -8, 2))


@dataclass(frozen=True)
class HeatSettings:
    """A heat map of the target's centre, learnt online on a ConvNet's features."""

    weight: float = 1.0
    """How much its scores count beside the other cues'."""
    features: Trunk | ConvNet = Trunk()
    """The ConvNet."""
    head: HeatMapSettings = HeatMapSettings()
    """The regression that turns its features into a heat map."""

    def start(
        self, view: View, extractor: ConvNetExtractor, ops: Ops, rng: np.random.Generator
    ) -> HeatCue:
        return HeatCue(self, view, extractor)


class HeatCue:
    """One target's heat map. A candidate's score is the heat at its centre."""

    def __init__(self, settings: HeatSettings, view: View, convnet: ConvNetExtractor) -> None:
        self._pixels_per_cell = convnet.pixels / SPAN
        self._target_size = np.array([view.grid.columns, view.grid.rows]) * self._pixels_per_cell
        patches, offsets = _augmented(view.patch)
        self._head = HeatMapHead(
            settings.head, self._target_size / STRIDE, convnet.features(patches), offsets / STRIDE
        )
        self._patches = dict(enumerate(map(self._target_patch, patches, offsets)))
        self._scores(view)

    def score(self, view: View) -> Later[np.ndarray]:
        return lambda: self._scores(view)

    def _scores(self, view: View) -> np.ndarray:
        step, side = self._pixels_per_cell / STRIDE, 2 * view.grid.radius + 1
        scores = _resample(self._head.heat(view.features), step, side)
        self._last = view.patch, scores
        return scores

    def learn(self, view: View, box: Box) -> None:
        cells = np.subtract(box.centre, view.grid.box.centre) / view.grid.cell
        offset = cells * self._pixels_per_cell
        slot = self._head.learn(view.features, offset / STRIDE)
        self._patches[slot] = self._target_patch(view.patch, offset)

    def evidence(self) -> Evidence:
        weights = self._head.view_weights
        patches = [WeightedPatch(pixels, weights[slot]) for slot, pixels in self._patches.items()]
        patch, scores = self._last
        heat = _resample(scores, 1 / self._pixels_per_cell, len(patch))
        return Evidence("ConvNet: heat map and training views", patches, (patch, heat))

    def _target_patch(self, patch: np.ndarray, offset: np.ndarray) -> np.ndarray:
        centre = (len(patch) - 1) / 2 + offset
        return cv2.getRectSubPix(patch, self._target_size.astype(int).tolist(), centre.tolist())


def _augmented(patch: np.ndarray) -> tuple[list[np.ndarray], np.ndarray]:
    """The patch in several poses, and how far each has moved the target."""
    patches, offsets = [patch, cv2.flip(patch, 1)], [(0, 0), (0, 0)]
    middle = (len(patch) - 1) / 2
    for degrees, right, down, blur in _POSES:
        motion: np.ndarray = cv2.getRotationMatrix2D((middle, middle), degrees, 1.0)
        motion[:, 2] += (right, down)
        moved = cv2.warpAffine(patch, motion, patch.shape[:2], borderMode=cv2.BORDER_REPLICATE)
        patches.append(cv2.GaussianBlur(moved, (0, 0), blur) if blur else moved)
        offsets.append((right, down))
    return patches, np.array(offsets, float)


def _resample(heat: np.ndarray, step: float, side: int) -> np.ndarray:
    """A square of `side` points, `step` cells apart, around the map's middle."""
    start = (len(heat) - 1) / 2 - (side - 1) / 2 * step
    return cv2.warpAffine(
        heat,
        np.array([[step, 0, start], [0, step, start]]),
        (side, side),
        flags=cv2.INTER_CUBIC | cv2.WARP_INVERSE_MAP,
        borderMode=cv2.BORDER_REPLICATE,
    )
