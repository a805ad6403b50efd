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
    corners = np.empty((4, 3 * size[0]), frame.dtype)
    _resample(pixels, x, y, width, height, 0.5 if eight_bit else 0.0, taps, shares, corners, patch)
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
    corners: np.ndarray,
    out: np.ndarray,
) -> None:
    """Fill `out`. The three arrays before it are room for the steps on the way."""
    rows, columns = taps[: len(out)], taps[len(out) :]
    row_share, share = shares[: 3 * len(out)], shares[3 * len(out) :]
    _taps(y, height, frame.shape[0], rows, row_share)
    _taps(x, width, frame.shape[1], columns, share)
    green, red = (1, 2) if frame.shape[2] == 3 else (0, 0)
    # Gathering is scalar work; the blending after it is vectorised.
    for row in range(out.shape[0]):
        for corner in range(4):
            line, gathered = frame[rows[row, corner // 2]], corners[corner]
            for i in range(len(columns)):
                column = columns[i, corner % 2]
                gathered[3 * i] = line[column, 0]
                gathered[3 * i + 1] = line[column, green]
                gathered[3 * i + 2] = line[column, red]
        result, down = out[row].reshape(-1), row_share[3 * row]
        for i in range(len(share)):
            top = _f(corners[0, i]) + (_f(corners[1, i]) - _f(corners[0, i])) * share[i]
            bottom = _f(corners[2, i]) + (_f(corners[3, i]) - _f(corners[2, i])) * share[i]
            result[i] = top + (bottom - top) * down + _f(rounding)


def _stretch(image: np.ndarray) -> np.ndarray:
    sample = image[::3, ::3]
    sample = sample[np.isfinite(sample)]
    if not sample.size:
        return np.zeros(image.shape, np.uint8)
    # Percentiles, so that a few dead or hot pixels do not take the range.
    low, middle, high = np.percentile(sample, (0.5, 50, 99.5))
    known = np.where(np.isfinite(image), image, middle)
    return np.clip((known - low) * (255 / ((high - low) or 1)), 0, 255).astype(np.uint8)
