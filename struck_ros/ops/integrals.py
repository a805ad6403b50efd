"""Features of many boxes of one size, from integral images."""

from __future__ import annotations

from typing import NamedTuple

import cv2
import numpy as np

from struck_ros.ops.crop import to_bgr8
from struck_ros.ops.jit import jit

CORNERS = 9  # that a rectangle feature may read
GREY_BINS = 16

_LANES = 16


Size = tuple[int, int]  # width and height


class Boxes(NamedTuple):
    """Boxes of one size in the part of a frame that they cover."""

    grey: np.ndarray
    runs: np.ndarray  # a row has the top, the first box's left, and how many stand side by side
    size: Size

    @classmethod
    def of(cls, frame: np.ndarray, runs: np.ndarray, size: Size) -> Boxes:
        """All boxes must be inside the frame."""
        top, left, _ = runs.min(axis=0)
        bottom, right = runs[:, 0].max() + size[1], (runs[:, 1] + runs[:, 2]).max() - 1 + size[0]
        grey = cv2.cvtColor(to_bgr8(frame[top:bottom, left:right]), cv2.COLOR_BGR2GRAY)
        return cls(grey, runs - (top, left, 0), size)

    def pixels(self, run: int) -> np.ndarray:
        """Of a run's first box."""
        top, left, _ = self.runs[run]
        return self.grey[top : top + self.size[1], left : left + self.size[0]]


class Rectangles(NamedTuple):
    """Each feature is its gain times a weighted sum of the integral image at its corners."""

    corners: np.ndarray  # (features, CORNERS, 2): rows and columns within the box
    weights: np.ndarray
    gains: np.ndarray


class Histograms(NamedTuple):
    """The grey levels in each cell. All together add up to 1."""

    cells: np.ndarray  # rows of top, left, bottom and right within the box


Layout = Rectangles | Histograms


def box_features(boxes: Boxes, layout: Layout) -> np.ndarray:
    """A row per box."""
    if isinstance(layout, Histograms):
        return _histogram_features(boxes.grey, boxes.runs, layout.cells)
    spare_rows = 1 + _LANES // boxes.grey.shape[1]
    padded = cv2.copyMakeBorder(boxes.grey, 0, spare_rows, 0, 0, cv2.BORDER_CONSTANT)
    return _rectangle_features(cv2.integral(padded), boxes.runs, *layout).T


def each_box(runs: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The tops and the lefts."""
    tops, lefts, lengths = runs.T
    earlier = lengths.cumsum() - lengths
    return tops.repeat(lengths), (lefts - earlier).repeat(lengths) + np.arange(lengths.sum())


@jit
def _rectangle_features(
    integral: np.ndarray,
    runs: np.ndarray,
    corners: np.ndarray,
    weights: np.ndarray,
    gains: np.ndarray,
) -> np.ndarray:
    """(features, boxes). It reads up to `_LANES` values past the last box."""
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
def _histogram_features(grey: np.ndarray, runs: np.ndarray, cells: np.ndarray) -> np.ndarray:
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
