"""HOG and colour channels on cells of 4 pixels: the features that need no weights."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import ClassVar

import cv2
import numpy as np

from struck_ros.features import View
from struck_ros.geometry import Box
from struck_ros.grid import Grid
from struck_ros.ops import hog
from struck_ros.ops.colour import LEVELS, cell_features
from struck_ros.ops.cpu import Described, Ops
from struck_ros.ops.threads import Later, spread, take

_HUES = np.arange(8) * np.pi / 4
_HUE_SHARPNESS = 4.0
_HALF_SATURATED_CHROMA = 12.0  # Lab units
_LIGHTNESSES = np.array([5, 27, 50, 73, 95])
_LIGHTNESS_SIGMA = 15.0


@dataclass(frozen=True)
class HogColour:
    """Histograms of gradients, with soft bins of hue and of lightness, for each cell."""

    hue_weight: float = 2.0
    """Raising it makes colour count for more against shape."""
    lightness_weight: float = 0.5
    """Raising it makes brightness count for more, and changes of lighting hurt more."""

    uses_torch: ClassVar[bool] = False
    recentres: ClassVar[bool] = True

    def build(self, ops: Ops) -> HogColourExtractor:
        return HogColourExtractor(self, ops)


class HogColourExtractor:
    """Makes maps of (rows, columns, channels), scaled so that a box has about unit length."""

    def __init__(self, settings: HogColour, ops: Ops) -> None:
        self._table, self._ops = _colour_table(settings), ops

    def describe(self, frame: np.ndarray, grids: Sequence[Grid]) -> list[View]:
        return self.describe_later(frame, grids)()

    def describe_later(self, frame: np.ndarray, grids: Sequence[Grid]) -> Later[list[View]]:
        asked = [self._describe(frame, grid) for grid in grids]
        return lambda: [View(g, *each) for g, each in zip(grids, spread(take, asked), strict=True)]

    def features(self, patch: np.ndarray) -> np.ndarray:
        """Return the features of a patch's cells, with no scaling."""
        return cell_features(patch, self._table)

    def _describe(self, frame: np.ndarray, grid: Grid) -> Later[Described]:
        columns, rows = grid.extent
        size, gain = (columns * hog.CELL, rows * hog.CELL), 1 / math.sqrt(grid.columns * grid.rows)
        return self._ops.describe(frame, grid.region(columns, rows), size, self._table, gain)


def in_patch(view: View, box: Box) -> Box:
    """A box of the frame, in the pixels of a view's patch."""
    grid = view.grid
    across, down = grid.columns * hog.CELL / grid.box.width, grid.rows * hog.CELL / grid.box.height
    left, top = (box.x - grid.box.x) * across, (box.y - grid.box.y) * down
    margin = grid.radius * hog.CELL
    return Box(margin + left, margin + top, box.width * across, box.height * down)


def window_patch(patch: np.ndarray, grid: Grid, row: int, column: int) -> np.ndarray:
    """The pixels of a view's patch that one candidate covers."""
    top, left = row * hog.CELL, column * hog.CELL
    return patch[top : top + grid.rows * hog.CELL, left : left + grid.columns * hog.CELL]


def _colour_table(settings: HogColour) -> np.ndarray:
    """Soft bins of hue and lightness. Unlike Lab values, they let a linear model pick a colour."""
    levels = (np.arange(LEVELS, dtype=np.float32) + 0.5) / LEVELS
    bgr = np.stack(np.meshgrid(levels, levels, levels, indexing="ij"), axis=-1)
    lab = cv2.cvtColor(bgr.reshape(-1, 1, 3), cv2.COLOR_BGR2Lab).reshape(bgr.shape)
    lightness, a, b = np.split(lab, 3, axis=-1)
    chroma = np.hypot(a, b)
    saturation = chroma / (chroma + _HALF_SATURATED_CHROMA)
    hues = saturation * np.exp(_HUE_SHARPNESS * (np.cos(np.arctan2(b, a) - _HUES) - 1))
    greys = np.exp(-0.5 * np.square((lightness - _LIGHTNESSES) / _LIGHTNESS_SIGMA))
    channels = [settings.hue_weight * hues, settings.lightness_weight * greys]
    return np.concatenate(channels, axis=-1).astype(np.float32)
