"""Operations on feature maps and score maps: correlation, peaks, descriptors and box sums."""

from __future__ import annotations

import math

import cv2
import numpy as np

from struck_ros.ops.jit import jit, subroutine

_f = np.float32
_NEIGHBOURHOOD = np.ones((3, 3), np.uint8)
_FAINT = _f(1e-4)  # added to energies, so that a blank window is like nothing, not even itself


def correlate(features: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Dot `weights` (h, w, channels) with each window of `features` (H, W, channels)."""
    (rows, columns, _), (height, width, _) = features.shape, weights.shape
    scores = np.empty((rows - height + 1, columns - width + 1), _f)
    correlate_into(features, weights, scores)
    return scores


@jit
def correlate_into(features: np.ndarray, weights: np.ndarray, scores: np.ndarray) -> None:
    height, width, channels = weights.shape
    rows, columns = scores.shape
    for y in range(rows):
        for x in range(columns):
            scores[y, x] = 0
    lines, taps = features.reshape(len(features), -1), weights.reshape(height, -1)
    last = columns - 1
    # Five windows across and two down at a time, so that each value loaded is used several times.
    for y in range(0, rows, 2):
        for x in range(0, columns, 5):
            for step in range(height + 1):
                line = lines[min(y + step, len(lines) - 1)]
                upper, lower = taps[min(step, height - 1)], taps[max(step - 1, 0)]
                v0 = line[x * channels :]
                v1 = line[min(x + 1, last) * channels :]
                v2 = line[min(x + 2, last) * channels :]
                v3 = line[min(x + 3, last) * channels :]
                v4 = line[min(x + 4, last) * channels :]
                a0 = a1 = a2 = a3 = a4 = b0 = b1 = b2 = b3 = b4 = np.float32(0)
                for i in range(width * channels):
                    a0 += upper[i] * v0[i]
                    a1 += upper[i] * v1[i]
                    a2 += upper[i] * v2[i]
                    a3 += upper[i] * v3[i]
                    a4 += upper[i] * v4[i]
                    b0 += lower[i] * v0[i]
                    b1 += lower[i] * v1[i]
                    b2 += lower[i] * v2[i]
                    b3 += lower[i] * v3[i]
                    b4 += lower[i] * v4[i]
                above, below = (a0, a1, a2, a3, a4), (b0, b1, b2, b3, b4)
                for i in range(min(5, columns - x)):
                    if step < height:
                        scores[y, x + i] += above[i]
                    if step > 0 and y + 1 < rows:
                        scores[y + 1, x + i] += below[i]


def peaks(scores: np.ndarray, down: int, across: int, count: int) -> list[tuple[int, int]]:
    """Rows and columns of up to `count` local maxima, highest first.

    One that is within `down` rows and `across` columns of a higher one is left out.
    """
    summits, found = np.where(scores == cv2.dilate(scores, _NEIGHBOURHOOD), scores, -np.inf), []
    for _ in range(count):
        y, x = divmod(int(summits.argmax()), summits.shape[1])
        if summits[y, x] == -np.inf:
            break
        found.append((y, x))
        summits[max(y - down, 0) : y + down + 1, max(x - across, 0) : x + across + 1] = -np.inf
    return found


def window_descriptor(
    features: np.ndarray, top: int, left: int, rows: int, columns: int
) -> np.ndarray:
    """A window's features less the map's mean, which any part of the scene would share."""
    descriptor = features[top : top + rows, left : left + columns] - channel_means(features, 3)
    descriptor /= math.sqrt(np.vdot(descriptor, descriptor) + _FAINT)
    return descriptor


def channel_means(features: np.ndarray, step: int) -> np.ndarray:
    """Return the mean of each channel, over every `step`th cell each way."""
    cells = features[::step, ::step].reshape(-1, features.shape[2])
    return np.einsum("nc->c", cells) / _f(len(cells))


@subroutine
def _cosine(a: np.ndarray, b: np.ndarray, top: int, bottom: int, left: int, right: int) -> float:
    """Between the same part of two looks."""
    start, stop = left * a.shape[2], right * a.shape[2]
    ab = aa = bb = _f(0)
    for y in range(top, bottom):
        first, second = a[y].reshape(-1)[start:], b[y].reshape(-1)[start:]
        for i in range(stop - start):
            ab += first[i] * second[i]
            aa += first[i] * first[i]
            bb += second[i] * second[i]
    return float(ab / np.sqrt(aa * bb + _FAINT))


@jit
def likeness(a: np.ndarray, b: np.ndarray) -> tuple[float, float]:
    """The cosine of two looks, and by how much that of one half exceeds the opposite half's."""
    rows, columns = a.shape[:2]
    down, across = rows // 2, columns // 2
    vertical = _cosine(a, b, 0, down, 0, columns) - _cosine(a, b, rows - down, rows, 0, columns)
    sideways = _cosine(a, b, 0, rows, 0, across) - _cosine(a, b, 0, rows, columns - across, columns)
    return _cosine(a, b, 0, rows, 0, columns), max(abs(vertical), abs(sideways))


def box_sums(heat: np.ndarray, boxes: np.ndarray) -> np.ndarray:
    """Boxes are rows of left, top, right and bottom. A cell counts by the share that is inside."""
    left, top, right, bottom = boxes.astype(np.float32).T[..., None]
    down, across = (
        (np.minimum(cells + 1, end) - np.maximum(cells, start)).clip(0)
        for count, start, end in zip(heat.shape, (top, left), (bottom, right), strict=True)
        for cells in [np.arange(count, dtype=np.float32)]
    )
    return (down @ heat * across).sum(axis=1)
