"""Operations on feature maps and score maps: correlation, peaks, descriptors and box sums."""

from __future__ import annotations

import numpy as np

from struck_ros.ops.jit import jit

_f = np.float32
_FAINT = _f(1e-4)  # added to energies, so that a blank window is like nothing, not even itself


@jit
def correlate(features: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Dot `weights` (h, w, channels) with each window of `features` (H, W, channels)."""
    height, width, channels = weights.shape
    rows, columns = features.shape[0] - height + 1, features.shape[1] - width + 1
    lines = features.reshape(features.shape[0], -1)
    taps = weights.reshape(height, -1)
    scores = np.zeros((rows + 1, columns + 4), np.float32)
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
                if step < height:
                    for i, total in enumerate((a0, a1, a2, a3, a4)):
                        scores[y, x + i] += total
                if step > 0:
                    for i, total in enumerate((b0, b1, b2, b3, b4)):
                        scores[y + 1, x + i] += total
    return scores[:rows, :columns].copy()


@jit
def peaks(scores: np.ndarray, down: int, across: int, count: int) -> list[tuple[int, int]]:
    """Rows and columns of up to `count` local maxima, highest first.

    One that is within `down` rows and `across` columns of a higher one is left out.
    """
    rows, columns = scores.shape
    summits = np.full((rows, columns), -np.inf, np.float32)
    for y in range(rows):
        for x in range(columns):
            highest = scores[y, x]
            for near_y in range(max(y - 1, 0), min(y + 2, rows)):
                for near_x in range(max(x - 1, 0), min(x + 2, columns)):
                    highest = max(highest, scores[near_y, near_x])
            if scores[y, x] == highest:
                summits[y, x] = highest
    found = []
    for _ in range(count):
        y, x = divmod(int(np.argmax(summits)), columns)
        if summits[y, x] == -np.inf:
            break
        found.append((y, x))
        summits[max(y - down, 0) : y + down + 1, max(x - across, 0) : x + across + 1] = -np.inf
    return found


@jit
def window_descriptor(
    features: np.ndarray, top: int, left: int, rows: int, columns: int
) -> np.ndarray:
    """A window's features less the map's mean, which any part of the scene would share."""
    mean, count = np.zeros(features.shape[2], _f), 0
    for y in range(0, features.shape[0], 3):
        for x in range(0, features.shape[1], 3):
            count += 1
            for k in range(len(mean)):
                mean[k] += features[y, x, k]
    mean /= _f(count)
    descriptor, energy = np.empty((rows, columns, len(mean)), _f), _f(0)
    for y in range(rows):
        for x in range(columns):
            for k in range(len(mean)):
                descriptor[y, x, k] = value = features[top + y, left + x, k] - mean[k]
                energy += value * value
    descriptor /= np.sqrt(energy + _FAINT)
    return descriptor


@jit
def cosine(a: np.ndarray, b: np.ndarray, top: int, bottom: int, left: int, right: int) -> float:
    """Between the same part of two looks."""
    ab = aa = bb = _f(0)
    for y in range(top, bottom):
        first, second = a[y, left:right].ravel(), b[y, left:right].ravel()
        for i in range(len(first)):
            ab += first[i] * second[i]
            aa += first[i] * first[i]
            bb += second[i] * second[i]
    return float(ab / np.sqrt(aa * bb + _FAINT))


@jit
def likeness(a: np.ndarray, b: np.ndarray) -> tuple[float, float]:
    """The cosine of two looks, and by how much that of one half exceeds the opposite half's."""
    rows, columns = a.shape[:2]
    down, across = rows // 2, columns // 2
    vertical = cosine(a, b, 0, down, 0, columns) - cosine(a, b, rows - down, rows, 0, columns)
    sideways = cosine(a, b, 0, rows, 0, across) - cosine(a, b, 0, rows, columns - across, columns)
    return cosine(a, b, 0, rows, 0, columns), max(abs(vertical), abs(sideways))


def box_sums(heat: np.ndarray, boxes: np.ndarray) -> np.ndarray:
    """Boxes are rows of left, top, right and bottom. A cell counts by the share that is inside."""
    left, top, right, bottom = boxes.astype(np.float32).T[..., None]
    down, across = (
        (np.minimum(cells + 1, end) - np.maximum(cells, start)).clip(0)
        for count, start, end in zip(heat.shape, (top, left), (bottom, right), strict=True)
        for cells in [np.arange(count, dtype=np.float32)]
    )
    return (down @ heat * across).sum(axis=1)
