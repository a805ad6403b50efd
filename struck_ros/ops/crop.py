"""Cut a region out of a frame and resample it, at a cost that depends on the result's size only."""

import cv2
import numpy as np

from struck_ros.geometry import Box
from struck_ros.ops.jit import jit, subroutine

_f = np.float32


def crop(frame: np.ndarray, region: Box, size: tuple[int, int]) -> np.ndarray:
    """Resample `region` to an 8-bit BGR patch of `size` (width, height), repeating the edge.

    Frames deeper than 8 bits are stretched to the contrast within the region.
    """
    pixels = frame[..., None] if frame.ndim == 2 else frame[..., :3]
    pixels.flags.writeable = False  # on our view only, so that one compiled form serves all frames
    eight_bit = frame.dtype == np.uint8
    patch = np.empty((size[1], size[0], 3), np.uint8 if eight_bit else _f)
    x, y, width, height = map(float, region)
    taps, shares = np.empty((sum(size), 2), np.uint32), np.empty(3 * sum(size), _f)
    buffers = taps, shares, np.empty((2, 3 * size[0]), frame.dtype), np.empty((2, 3 * size[0]), _f)
    _resample(pixels, x, y, width, height, 0.5 if eight_bit else 0.0, *buffers, patch)
    return patch if eight_bit else _stretch(patch)


def to_bgr8(frame: np.ndarray) -> np.ndarray:
    """A copy of a whole grey, BGR or BGRA frame of any depth as 8-bit BGR."""
    image = frame[..., :3] if frame.ndim == 3 else frame
    image = image.copy() if image.dtype == np.uint8 else _stretch(image.astype(_f))
    return image if image.shape[2:] == (3,) else cv2.cvtColor(image, cv2.COLOR_GRAY2BGR)


@subroutine
def _taps(start: float, length: float, limit: int, pixels: np.ndarray, shares: np.ndarray) -> None:
    """Give each result pixel along an axis two frame pixels, and each colour the second's share.

    Up to a reduction by two this is linear interpolation. Beyond it the two move apart, to cover
    more of what the result pixel stands for, and keep to a fixed lattice: a slightly shifted region
    then reads the same pixels, which are in the CPU's cache and carry the same noise.
    """
    step = length / len(pixels)
    gap = max(1, int(step / 2 + 0.5))
    for i in range(len(pixels)):
        position = start + (i + 0.5) * step - 0.5
        first = np.floor(position / gap) * gap
        shares[3 * i] = shares[3 * i + 1] = shares[3 * i + 2] = (position - first) / gap
        pixels[i, 0] = min(max(first, 0), limit - 1)
        pixels[i, 1] = min(max(first + gap, 0), limit - 1)


@jit
def _resample(
    frame: np.ndarray,
    x: float,
    y: float,
    width: float,
    height: float,
    rounding: float,
    taps: np.ndarray,
    shares: np.ndarray,
    gathered: np.ndarray,
    lines: np.ndarray,
    out: np.ndarray,
) -> None:
    """Fill `out`. The four arrays before it are room for the steps on the way."""
    rows, columns = taps[: len(out)], taps[len(out) :]
    row_share, share = shares[: 3 * len(out)], shares[3 * len(out) :]
    _taps(y, height, frame.shape[0], rows, row_share)
    _taps(x, width, frame.shape[1], columns, share)
    upper, lower, in_upper, in_lower = lines[0], lines[1], np.int64(-1), np.int64(-1)
    for row in range(len(out)):
        # Neighbouring rows of the result often share a row of the frame, which is resampled once.
        first, second = np.int64(rows[row, 0]), np.int64(rows[row, 1])
        if first != in_upper:
            upper, lower, in_upper, in_lower = lower, upper, in_lower, in_upper
        if first != in_upper:
            _resample_row(frame[first], columns, share, gathered, upper)
        if second != in_lower:
            _resample_row(frame[second], columns, share, gathered, lower)
        in_upper, in_lower = first, second
        result, down = out[row].reshape(-1), row_share[3 * row]
        for i in range(len(share)):
            result[i] = upper[i] + (lower[i] - upper[i]) * down + _f(rounding)


@subroutine
def _resample_row(
    row: np.ndarray, columns: np.ndarray, share: np.ndarray, gathered: np.ndarray, out: np.ndarray
) -> None:
    """Gathering is scalar work, so it is kept apart from the blending, which is vectorised."""
    green, red = (1, 2) if row.shape[1] == 3 else (0, 0)
    for side in range(2):
        values = gathered[side]
        for i in range(len(columns)):
            column = columns[i, side]
            values[3 * i] = row[column, 0]
            values[3 * i + 1] = row[column, green]
            values[3 * i + 2] = row[column, red]
    for i in range(len(share)):
        out[i] = _f(gathered[0, i]) + (_f(gathered[1, i]) - _f(gathered[0, i])) * share[i]


def _stretch(image: np.ndarray) -> np.ndarray:
    sample = image[::3, ::3]
    sample = sample[np.isfinite(sample)]
    if not sample.size:
        return np.zeros(image.shape, np.uint8)
    # Percentiles, so that a few dead or hot pixels do not take the range.
    low, middle, high = np.percentile(sample, (0.5, 50, 99.5))
    known = np.where(np.isfinite(image), image, middle)
    return np.clip((known - low) * (255 / ((high - low) or 1)), 0, 255).astype(np.uint8)
