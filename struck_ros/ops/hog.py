"""Felzenszwalb's histograms of oriented gradients, on cells of 4 pixels."""

from typing import NamedTuple

import numpy as np

from struck_ros.ops.jit import jit, subroutine

CELL = 4
BINS = 18
CHANNELS = BINS + BINS // 2  # signed directions, then unsigned ones
CLIP = 0.2
NOISE_ENERGY = 400.0  # added to each block's energy, so that sensor noise on a flat area stays weak

_PADDED = 32  # The channels, rounded up to a whole number of vector registers.
_f = np.float32


class _Buffers(NamedTuple):
    """Room for the steps between a patch and its features."""

    planes: np.ndarray  # the patch with a border of one pixel, as (rows, colours, columns)
    strength: np.ndarray  # of one row's gradients
    direction: np.ndarray
    line: np.ndarray  # that row's histograms
    cells: np.ndarray  # all histograms, with a border of one cell for the shares that fall outside
    energy: np.ndarray  # of each cell
    gain: np.ndarray  # of each 2x2 block of cells
    raw: np.ndarray  # one row of cells
    clipped: np.ndarray


def hog(patch: np.ndarray, out: np.ndarray) -> None:
    """Write the HOG of an 8-bit BGR patch to the first 27 channels of `out` (rows, columns, n)."""
    hog_each(patch[None], out[None])


def hog_each(patches: np.ndarray, out: np.ndarray) -> None:
    (height, width), (rows, columns) = patches.shape[1:3], out.shape[1:3]
    buffers = _Buffers(
        np.empty((height + 2, 3, width + 2), np.uint8),
        np.empty(width, _f),
        np.empty(width, _f),
        np.empty((width // CELL + 2) * BINS, _f),
        np.empty((height // CELL + 2, width // CELL + 2, BINS), _f),
        np.empty((rows + 2, columns + 2), _f),
        np.empty((rows + 1, columns + 1), _f),
        np.zeros((columns, _PADDED), _f),
        np.empty((columns, _PADDED), _f),
    )
    _hog_each(patches, buffers, out)


@jit
def _hog_each(patches: np.ndarray, buffers: _Buffers, out: np.ndarray) -> None:
    for i in range(len(patches)):
        _pad(patches[i], buffers.planes)
        _histograms(buffers)
        _normalise(buffers, out[i])


@subroutine
def _histograms(buffers: _Buffers) -> None:
    """Share each gradient's strength between the two nearest directions and four nearest cells."""
    planes, strength, direction, line, cells = buffers[:5]
    height, width = len(planes) - 2, len(strength)
    _clear(cells.reshape(-1))
    for y in range(height):
        _gradients(planes, y, strength, direction)
        _clear(line)
        for x in range(width):
            below = np.uint32(direction[x])
            upper = strength[x] * (direction[x] - _f(below))
            lower = strength[x] - upper
            below = np.uint32(0 if below == BINS else below)
            above = np.uint32(0 if below == BINS - 1 else below + 1)
            left = np.uint32(((x + 2) >> 2) * BINS)
            right = np.uint32(left + BINS)
            share = (_f((x + 2) & 3) + _f(0.5)) * _f(0.25)
            line[left + below] += lower - lower * share
            line[left + above] += upper - upper * share
            line[right + below] += lower * share
            line[right + above] += upper * share
        share = (_f((y + 2) & 3) + _f(0.5)) * _f(0.25)
        top, bottom = cells[(y + 2) >> 2].reshape(-1), cells[((y + 2) >> 2) + 1].reshape(-1)
        for i in range(len(line)):
            top[i] += line[i] - line[i] * share
            bottom[i] += line[i] * share


@subroutine
def _clear(values: np.ndarray) -> None:
    for i in range(len(values)):
        values[i] = 0


@subroutine
def _pad(patch: np.ndarray, planes: np.ndarray) -> None:
    height, width = patch.shape[:2]
    for y in range(height + 2):
        row = patch[min(max(y - 1, 0), height - 1)].reshape(-1)
        blue, green, red = planes[y, 0], planes[y, 1], planes[y, 2]
        for x in range(width):
            blue[x + 1], green[x + 1], red[x + 1] = row[3 * x], row[3 * x + 1], row[3 * x + 2]
        for colour in range(3):
            planes[y, colour, 0] = row[colour]
            planes[y, colour, width + 1] = row[3 * width - 3 + colour]


@subroutine
def _gradients(planes: np.ndarray, y: int, strength: np.ndarray, direction: np.ndarray) -> None:
    """One row's gradients in each pixel's strongest colour; directions count bins."""
    for x in range(len(strength)):
        dx, dy, energy = _f(0), _f(0), _f(0)
        for colour in range(3):
            across = _f(planes[y + 1, colour, x + 2]) - _f(planes[y + 1, colour, x])
            down = _f(planes[y + 2, colour, x + 1]) - _f(planes[y, colour, x + 1])
            stronger = across * across + down * down > energy
            dx = across if stronger else dx
            dy = down if stronger else dy
            energy = dx * dx + dy * dy
        strength[x] = np.sqrt(energy)
        # A polynomial arctangent, good to 0.1 degrees, because the exact one does not vectorise.
        steep = abs(dy) > abs(dx)
        ratio = (abs(dx) if steep else abs(dy)) / ((abs(dy) if steep else abs(dx)) + _f(1e-6))
        angle = ratio * (_f(2.25) + (_f(1) - ratio) * (_f(0.701) + _f(0.19) * ratio))
        angle = _f(BINS / 4) - angle if steep else angle
        angle = _f(BINS / 2) - angle if dx < 0 else angle
        direction[x] = _f(BINS) - angle if dy < 0 else angle


@subroutine
def _normalise(buffers: _Buffers, out: np.ndarray) -> None:
    """Divide each cell by the energy of each 2x2 block around it, clip, and add the four up."""
    rows, columns = out.shape[:2]
    cells, energy, gain, raw, clipped = buffers[4:]
    half = BINS // 2
    for y in range(rows + 2):
        for x in range(columns + 2):
            row, column, total = min(max(y, 1), rows), min(max(x, 1), columns), _f(0)
            for b in range(half):
                unsigned = cells[row, column, b] + cells[row, column, b + half]
                total += unsigned * unsigned
            energy[y, x] = total
    for y in range(rows + 1):
        for x in range(columns + 1):
            block = energy[y, x] + energy[y, x + 1] + energy[y + 1, x] + energy[y + 1, x + 1]
            gain[y, x] = _f(1) / np.sqrt(block + _f(NOISE_ENERGY))
    for y in range(rows):
        for x in range(columns):
            for b in range(BINS):
                raw[x, b] = cells[y + 1, x + 1, b]
            for b in range(half):
                raw[x, BINS + b] = cells[y + 1, x + 1, b] + cells[y + 1, x + 1, b + half]
        for x in range(columns):
            g0, g1, g2, g3 = gain[y, x], gain[y, x + 1], gain[y + 1, x], gain[y + 1, x + 1]
            for b in range(_PADDED):
                v = raw[x, b]
                clipped[x, b] = _f(0.5) * (
                    _clip(v * g0) + _clip(v * g1) + _clip(v * g2) + _clip(v * g3)
                )
        for x in range(columns):
            for b in range(CHANNELS):
                out[y, x, b] = clipped[x, b]


@subroutine
def _clip(value: np.float32) -> np.float32:
    return value if value < _f(CLIP) else _f(CLIP)
