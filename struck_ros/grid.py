"""The candidates: a box, and every shift of it by whole cells."""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np

from struck_ros.geometry import Box, overlap


def cell_counts(box: Box, total: int, max_aspect: float) -> tuple[int, int]:
    """Columns and rows of about `total` cells over a box, square unless the box is very thin."""
    aspect = min(max(box.width / box.height, 1 / max_aspect), max_aspect)
    return round(math.sqrt(total * aspect)), round(math.sqrt(total / aspect))


@dataclass(frozen=True)
class Grid:
    """Score maps over a grid are (2 radius + 1) square, with the unshifted box in the middle."""

    box: Box
    columns: int  # cells across the box
    rows: int
    radius: int  # the largest shift, in cells

    @property
    def cell(self) -> np.ndarray:
        """A cell's width and height in frame pixels."""
        return np.array([self.box.width / self.columns, self.box.height / self.rows])

    @property
    def extent(self) -> tuple[int, int]:
        """Columns and rows of cells that cover all candidates."""
        return self.columns + 2 * self.radius, self.rows + 2 * self.radius

    def at(self, box: Box) -> Grid:
        return Grid(box, self.columns, self.rows, self.radius)

    def region(self, columns: float, rows: float) -> Box:
        """The part of the frame that so many cells cover, around the box."""
        return self.box.scaled(columns / self.columns, rows / self.rows)

    def shifts(self) -> np.ndarray:
        """Each candidate's shift (right, down) in cells."""
        steps = np.arange(-self.radius, self.radius + 1)
        return np.stack(np.meshgrid(steps, steps), axis=-1)

    def nearness(self, sigma: float) -> np.ndarray:
        """A Gaussian of each candidate's shift; `sigma` is in cells."""
        return np.exp(-0.5 * np.square(self.shifts() / sigma).sum(axis=-1))

    def overlaps(self) -> np.ndarray:
        """Each candidate's intersection over union with the unshifted box."""
        shifts, size = self.shifts(), (self.columns, self.rows)
        candidates = np.concatenate([shifts, np.broadcast_to(size, shifts.shape)], axis=-1)
        return overlap(candidates, (0, 0, *size))
