"""Colour histograms of a patch, and their projection back onto it. Every second pixel is read."""

import numpy as np

from struck_ros.ops.hog import CELL
from struck_ros.ops.jit import jit

_SHIFT = 4
BINS = (256 >> _SHIFT) ** 3


@jit
def _bin(patch: np.ndarray, y: int, x: int) -> int:
    blue, green, red = patch[y, x, 0] >> _SHIFT, patch[y, x, 1] >> _SHIFT, patch[y, x, 2] >> _SHIFT
    return int((blue << 2 * (8 - _SHIFT)) | (green << (8 - _SHIFT)) | red)


@jit
def histogram(patch: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Each colour's share of the pixels, which count by their cells' weights."""
    counts = np.zeros(BINS, np.float32)
    for y in range(0, patch.shape[0], 2):
        for x in range(0, patch.shape[1], 2):
            weight = weights[y // CELL, x // CELL]
            if weight:
                counts[_bin(patch, y, x)] += weight
    return counts / counts.sum()


@jit
def back_project(patch: np.ndarray, table: np.ndarray) -> np.ndarray:
    """The mean of the table's entries over each cell."""
    cells = np.zeros((patch.shape[0] // CELL, patch.shape[1] // CELL), np.float32)
    for y in range(0, patch.shape[0], 2):
        for x in range(0, patch.shape[1], 2):
            cells[y // CELL, x // CELL] += table[_bin(patch, y, x)]
    return cells * np.float32(4 / CELL**2)
