"""The Object Tracking Benchmark's scores.

Frames on which the truth is NaN do not count. A box that is NaN is a miss.
"""

import numpy as np

from struck_ros.geometry import centre_distance, overlap

OVERLAP_THRESHOLDS = np.linspace(0, 1, 21)
DISTANCE_THRESHOLDS = np.arange(51)  # pixels
PRECISION_PIXELS = 20


def success_curve(boxes: np.ndarray, truth: np.ndarray) -> np.ndarray:
    """For each threshold, the share of frames that overlap by more than it."""
    return (overlap(*_labelled(boxes, truth))[:, None] > OVERLAP_THRESHOLDS).mean(axis=0)


def precision_curve(boxes: np.ndarray, truth: np.ndarray) -> np.ndarray:
    """For each threshold, the share of frames whose centre is within it."""
    return (centre_distance(*_labelled(boxes, truth))[:, None] <= DISTANCE_THRESHOLDS).mean(axis=0)


def success_auc(boxes: np.ndarray, truth: np.ndarray) -> float:
    return float(success_curve(boxes, truth).mean())


def overlaps(boxes: np.ndarray, truth: np.ndarray) -> np.ndarray:
    """Each frame's; NaN where it does not count."""
    return np.where(np.isnan(truth[:, 0]), np.nan, np.nan_to_num(overlap(boxes, truth)))


def spans(flags: np.ndarray) -> list[tuple[int, int]]:
    """The first and last index of each unbroken run of True."""
    edges = np.flatnonzero(np.diff(flags, prepend=False, append=False)).tolist()
    return [(first, end - 1) for first, end in zip(edges[::2], edges[1::2], strict=True)]


def _labelled(boxes: np.ndarray, truth: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    present = ~np.isnan(truth).any(axis=1)
    return boxes[present], truth[present]
