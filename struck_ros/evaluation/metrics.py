"""The Object Tracking Benchmark's scores. Frames on which the truth is NaN do not count."""

import numpy as np

from struck_ros.geometry import centre_distance, overlap

OVERLAP_THRESHOLDS = np.linspace(0, 1, 21)
PRECISION_PIXELS = 20


def success_auc(boxes: np.ndarray, truth: np.ndarray) -> float:
    """The mean, over the thresholds, of the share of frames that overlap by more than it."""
    return float((overlap(*_labelled(boxes, truth))[:, None] > OVERLAP_THRESHOLDS).mean())


def precision(boxes: np.ndarray, truth: np.ndarray) -> float:
    """The share of frames whose centre is within 20 pixels."""
    return float((centre_distance(*_labelled(boxes, truth)) <= PRECISION_PIXELS).mean())


def _labelled(boxes: np.ndarray, truth: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    present = ~np.isnan(truth).any(axis=1)
    return boxes[present], truth[present]
