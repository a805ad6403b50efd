"""Colour features: channels per cell beside the HOG, and colour histograms of a patch."""

from __future__ import annotations

import numpy as np

from struck_ros.ops.hog import CELL, CHANNELS, hog
from struck_ros.ops.jit import jit, subroutine

LEVELS = 32  # per colour, in the table

_SHIFT = 4
BINS = (256 >> _SHIFT) ** 3


def cell_features(patch: np.ndarray, table: np.ndarray) -> np.ndarray:
    """(rows, columns, channels) of an 8-bit BGR patch: its HOG, then its colours."""
    rows, columns = len(patch) // CELL, patch.shape[1] // CELL
    features = np.empty((rows, columns, CHANNELS + table.shape[-1]), np.float32)
    hog(patch, features)
    sums = np.empty(3 * patch.shape[1], np.uint16)
    _colour_cells(patch, table, sums, features)
    return features


@jit
def _colour_cells(patch: np.ndarray, table: np.ndarray, sums: np.ndarray, out: np.ndarray) -> None:
    """Fill the last channels of `out` with the mean of `table[blue, green, red]` over each cell.

    Each 2x2 group of pixels is added up in `sums` before the look-up, which is quicker and less
    noisy.
    """
    channels, step = table.shape[3], 4 * 256 // LEVELS
    first = out.shape[2] - channels
    for y in range(0, CELL * len(out), 2):
        upper, lower = patch[y].reshape(-1), patch[y + 1].reshape(-1)
        for i in range(len(sums)):
            sums[i] = np.uint16(upper[i]) + np.uint16(lower[i])
        for column in range(out.shape[1]):
            s, cell = sums[3 * CELL * column :], out[y // CELL, column][first:]
            left = table[(s[0] + s[3]) // step, (s[1] + s[4]) // step, (s[2] + s[5]) // step]
            right = table[(s[6] + s[9]) // step, (s[7] + s[10]) // step, (s[8] + s[11]) // step]
            for k in range(channels):
                above = cell[k] if y % CELL else np.float32(0)
                cell[k] = above + (left[k] + right[k]) * np.float32(0.25)


@subroutine
def _bin(patch: np.ndarray, y: int, x: int) -> int:
    blue, green, red = patch[y, x, 0] >> _SHIFT, patch[y, x, 1] >> _SHIFT, patch[y, x, 2] >> _SHIFT
    return int((blue << 2 * (8 - _SHIFT)) | (green << (8 - _SHIFT)) | red)


def histogram(patch: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Each colour's share of the pixels, which count by their cells' weights."""
    counts = np.zeros(BINS, np.float32)
    _count(patch, weights, counts)
    return counts / counts.sum()


@jit
def _count(patch: np.ndarray, weights: np.ndarray, counts: np.ndarray) -> None:
    for y in range(0, patch.shape[0], 2):
        for x in range(0, patch.shape[1], 2):
            weight = weights[y // CELL, x // CELL]
            if weight:
                counts[_bin(patch, y, x)] += weight


def back_project(patch: np.ndarray, table: np.ndarray) -> np.ndarray:
    """The mean of the table's entries over each cell."""
    cells = np.zeros((patch.shape[0] // CELL, patch.shape[1] // CELL), np.float32)
    _look_up(patch, table, cells)
    return cells


@jit
def _look_up(patch: np.ndarray, table: np.ndarray, cells: np.ndarray) -> None:
    for y in range(0, patch.shape[0], 2):
        for x in range(0, patch.shape[1], 2):
            cells[y // CELL, x // CELL] += table[_bin(patch, y, x)] * np.float32(4 / CELL**2)
