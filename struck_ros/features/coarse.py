"""HOG and colour on a few cells per target: coarse, but cheap enough for a whole frame."""

from __future__ import annotations

import math
from typing import NamedTuple

import cv2
import numpy as np

from struck_ros.features.hog_colour import HogColourExtractor
from struck_ros.geometry import Box
from struck_ros.grid import Grid, cell_counts
from struck_ros.ops.crop import crop
from struck_ros.ops.hog import CELL
from struck_ros.ops.maps import channel_means, correlate, peaks

_CELLS = 25
_MAX_ASPECT = 3.0
_MIN_ENERGY = 0.05  # It keeps a nearly blank window from resembling anything.


def coarse_grid(box: Box) -> Grid:
    return Grid(box, *cell_counts(box, _CELLS, _MAX_ASPECT), radius=1)


class CoarseCrop(NamedTuple):
    """The pixels of an area of the frame, shrunk to whole cells that line up with a grid's box."""

    grid: Grid
    pixels: np.ndarray
    place: tuple[int, int]  # the row and column at which the grid's box starts

    @classmethod
    def of(cls, frame: np.ndarray, grid: Grid, area: Box | None = None) -> CoarseCrop:
        """Crop an area, which is by default the one that the grid's candidates cover."""
        box, (across, down) = grid.box, grid.cell.tolist()
        left, top, (columns, rows) = -grid.radius, -grid.radius, grid.extent
        if area:
            left, top = math.floor((area.x - box.x) / across), math.floor((area.y - box.y) / down)
            columns = max(math.ceil(area.width / across) + 1, grid.columns)
            rows = max(math.ceil(area.height / down) + 1, grid.rows)
        region = Box(box.x + left * across, box.y + top * down, columns * across, rows * down)
        return cls(grid, crop(frame, region, (columns * CELL, rows * CELL)), (-top, -left))


class CoarseMap:
    """A crop's features, less the mean features of the scene, which are by default the crop's."""

    def __init__(
        self,
        extractor: HogColourExtractor,
        area_crop: CoarseCrop,
        scene_mean: np.ndarray | None = None,
    ) -> None:
        self.grid, pixels, self.place = area_crop
        features = extractor.features(pixels)
        self.scene_mean = channel_means(features, 2) if scene_mean is None else scene_mean
        self._features = features - self.scene_mean

    def descriptor(self, place: tuple[int, int] | None = None) -> np.ndarray:
        """Return the window at a place, by default the grid's box, at unit length."""
        row, column = place or self.place
        return unit(self._features[row : row + self.grid.rows, column : column + self.grid.columns])

    def cosines(self, descriptor: np.ndarray) -> np.ndarray:
        """Return each window's cosine with a descriptor."""
        products = correlate(self._features, descriptor)
        squares = np.einsum("yxc,yxc->yx", self._features, self._features)
        energy = cv2.boxFilter(squares, -1, descriptor.shape[1::-1], anchor=(0, 0), normalize=False)
        return products / np.sqrt(energy[: len(products), : products.shape[1]] + _MIN_ENERGY)

    def best_places(self, scores: np.ndarray, count: int) -> list[tuple[int, int]]:
        return peaks(scores, self.grid.rows // 2, self.grid.columns // 2, count)

    def around(self, place: tuple[int, int]) -> tuple[slice, slice]:
        """Return the slices of the windows that mostly overlap the one at a place."""
        (row, column), down, across = place, self.grid.rows // 2, self.grid.columns // 2
        rows = slice(max(row - down, 0), row + down + 1)
        return rows, slice(max(column - across, 0), column + across + 1)

    def box_at(self, place: tuple[int, int]) -> Box:
        return self.grid.box.moved(*(np.subtract(place, self.place)[::-1] * self.grid.cell))


def unit(descriptor: np.ndarray) -> np.ndarray:
    return descriptor / np.float32(math.sqrt(np.vdot(descriptor, descriptor) + _MIN_ENERGY))
