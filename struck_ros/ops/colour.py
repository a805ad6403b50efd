"""Colour features: channels per cell beside the HOG, and colour histograms of a patch."""

from __future__ import annotations

import numpy as np

from struck_ros.ops.hog import CELL, CHANNELS, hog
from struck_ros.ops.jit import jit

LEVELS = 32  # per colour, in the table

_SHIFT = 4
BINS = (256 >> _SHIFT) ** 3


def cell_features(patch: np.ndarray, table: np.ndarray) -> np.ndarray:
    """(rows, columns, channels) of an 8-bit BGR patch: its HOG, then its `colour_cells`."""
    rows, columns = len(patch) // CELL, patch.shape[1] // CELL
    features = np.empty((rows, columns, CHANNELS + table.shape[-1]), np.float32)
    hog(patch, features)
    colour_cells(patch, table, features)
    return features


@jit
def colour_cells(patch: np.ndarray, table: np.ndarray, out: np.ndarray) -> None:
    """Fill the last channels of `out` with the mean of `table[blue, green, red]` over each cell.

    Each 2x2 group of pixels is averaged before the look-up, which is quicker and less noisy.
    """
    channels = table.shape[3]
    first = out.shape[2] - channels
    total = np.empty((out.shape[1], channels), np.float32)
    sums = np.empty(3 * patch.shape[1], np.uint16)
    step = 4 * 256 // LEVELS
    for row in range(out.shape[0]):
        total[:] = 0
        for y in range(CELL * row, CELL * (row + 1), 2):
            upper, lower = patch[y].ravel(), patch[y + 1].ravel()
            for i in range(len(sums)):
                sums[i] = np.uint16(upper[i]) + np.uint16(lower[i])
            for group in range(len(sums) // 6):
                pair = sums[6 * group :]
                entry = table[
                    (pair[0] + pair[3]) // step,
                    (pair[1] + pair[4]) // step,
                    (pair[2] + pair[5]) // step,
                ]
                for k in range(channels):
                    total[group // 2, k] += entry[k]
        for column in range(out.shape[1]):
            for k in range(channels):
                out[row, column, first + k] = total[column, k] * np.float32(0.25)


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
