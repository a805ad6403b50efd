"""The linear score of every window of a feature map."""

import numpy as np

from struck_ros.ops.jit import jit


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
