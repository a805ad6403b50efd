"""Windows of a feature map as unit vectors, and how alike two of them are."""

import numpy as np

from struck_ros.ops.jit import jit

_f = np.float32
_FAINT = _f(1e-4)  # added to energies, so that a blank window is like nothing, not even itself


@jit
def look_at(features: np.ndarray, top: int, left: int, rows: int, columns: int) -> np.ndarray:
    """A window's features less the map's mean, which any part of the scene would share."""
    mean, count = np.zeros(features.shape[2], _f), 0
    for y in range(0, features.shape[0], 3):
        for x in range(0, features.shape[1], 3):
            count += 1
            for k in range(len(mean)):
                mean[k] += features[y, x, k]
    mean /= _f(count)
    look, energy = np.empty((rows, columns, len(mean)), _f), _f(0)
    for y in range(rows):
        for x in range(columns):
            for k in range(len(mean)):
                look[y, x, k] = value = features[top + y, left + x, k] - mean[k]
                energy += value * value
    look /= np.sqrt(energy + _FAINT)
    return look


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
