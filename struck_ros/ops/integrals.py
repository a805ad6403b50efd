"""Features of many boxes of one size, from integral images.

Boxes come in runs, each a row of `runs`: the top, the first box's left, and how many follow on.
"""

import numpy as np

from struck_ros.ops.jit import jit

CORNERS = 9  # that a rectangle feature may read
GREY_BINS = 16

_LANES = 16


@jit
def rectangle_features(
    integral: np.ndarray,
    runs: np.ndarray,
    corners: np.ndarray,
    weights: np.ndarray,
    gains: np.ndarray,
) -> np.ndarray:
    """(features, boxes). Each is its gain times a weighted sum of the integral at its corners.

    `corners` holds rows and columns within the box. The integral needs a spare row at the end.
    """
    count, width, flat = runs[:, 2].sum(), integral.shape[1], integral.ravel()
    features = np.empty(len(gains) * count + _LANES, np.float32)
    done = 0
    for feature, gain in enumerate(gains):
        w0, w1, w2, w3, w4, w5, w6, w7, w8 = weights[feature]
        o0, o1, o2, o3, o4, o5, o6, o7, o8 = corners[feature, :, 0] * width + corners[feature, :, 1]
        for run in range(len(runs)):
            at, length = runs[run, 0] * width + runs[run, 1], runs[run, 2]
            # Whole vectors are quickest. The next run overwrites the excess.
            padded = -(-length // _LANES) * _LANES if length > 1 else 1
            for i in range(np.uint64(padded)):
                total = (
                    w0 * flat[np.uint64(at + o0) + i]
                    + w1 * flat[np.uint64(at + o1) + i]
                    + w2 * flat[np.uint64(at + o2) + i]
                    + w3 * flat[np.uint64(at + o3) + i]
                    + w4 * flat[np.uint64(at + o4) + i]
                    + w5 * flat[np.uint64(at + o5) + i]
                    + w6 * flat[np.uint64(at + o6) + i]
                    + w7 * flat[np.uint64(at + o7) + i]
                    + w8 * flat[np.uint64(at + o8) + i]
                )
                features[np.uint64(done) + i] = gain * np.float32(np.int32(total))
            done += length
    return features[:done].reshape(len(gains), count)


@jit
def histogram_features(grey: np.ndarray, runs: np.ndarray, cells: np.ndarray) -> np.ndarray:
    """(boxes, features): the histogram of each cell (top, left, bottom, right), adding up to 1."""
    integral = np.zeros((grey.shape[0] + 1, (grey.shape[1] + 1) * GREY_BINS), np.int32)
    bins = np.eye(GREY_BINS, dtype=np.int32)
    line = np.zeros((grey.shape[1] + 1, GREY_BINS), np.int32)
    for y in range(grey.shape[0]):
        for x in range(grey.shape[1]):
            level = grey[y, x] // (256 // GREY_BINS)
            for k in range(GREY_BINS):
                line[x + 1, k] = line[x, k] + bins[level, k]
        above, here, along = integral[y], integral[y + 1], line.ravel()
        for i in range(len(along)):
            here[i] = above[i] + along[i]
    features = np.empty((runs[:, 2].sum(), len(cells), GREY_BINS), np.float32)
    shares = np.empty((runs[:, 2].max(), GREY_BINS), np.float32)
    done = 0
    for y, x, length in runs:
        for cell, (top, left, bottom, right) in enumerate(cells):
            gain, flat = (
                np.float32(1 / ((bottom - top) * (right - left) * len(cells))),
                shares.ravel(),
            )
            near, far = (x + left) * GREY_BINS, (x + right) * GREY_BINS
            a, b = integral[y + top, near:], integral[y + top, far:]
            c, d = integral[y + bottom, near:], integral[y + bottom, far:]
            for i in range(length * GREY_BINS):
                flat[i] = gain * np.float32(np.int32(a[i] - b[i] - c[i] + d[i]))
            for box in range(length):
                for k in range(GREY_BINS):
                    features[done + box, cell, k] = shares[box, k]
        done += length
    return features.reshape(len(features), -1)
