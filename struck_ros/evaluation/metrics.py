"""The metrics of boxes and of confidences, as functions of arrays with a row for each frame.

The success and precision curves are the Object Tracking Benchmark's. Frames on which the truth is
NaN do not count, and a box that is NaN is a miss.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from struck_ros.geometry import centre_distance, overlap
from struck_ros.trackers.confidence import LIKELY

OVERLAP_THRESHOLDS = np.linspace(0, 1, 21)
DISTANCE_THRESHOLDS = np.arange(51)  # pixels
PRECISION_PIXELS = 20

GOOD_OVERLAP = 0.5
NOTICE_FRAMES = 5  # for calling a target lost
RECOVERY_FRAMES = 15  # for finding it again

_THRESHOLDS = np.linspace(0, 1, 101)
_CALIBRATION_BINS = 5


def success_curve(boxes: np.ndarray, truth: np.ndarray) -> np.ndarray:
    """For each threshold, the share of frames that overlap by more than it."""
    return (overlap(*_labelled(boxes, truth))[:, None] > OVERLAP_THRESHOLDS).mean(axis=0)


def precision_curve(boxes: np.ndarray, truth: np.ndarray) -> np.ndarray:
    """For each threshold, the share of frames whose centre is within it."""
    return (centre_distance(*_labelled(boxes, truth))[:, None] <= DISTANCE_THRESHOLDS).mean(axis=0)


def success_auc(boxes: np.ndarray, truth: np.ndarray) -> float:
    return float(success_curve(boxes, truth).mean())


def overlaps(boxes: np.ndarray, truth: np.ndarray) -> np.ndarray:
    """Return each frame's overlap, or NaN where the frame does not count."""
    return np.where(np.isnan(truth[:, 0]), np.nan, np.nan_to_num(overlap(boxes, truth)))


def spans(flags: np.ndarray) -> list[tuple[int, int]]:
    """The first and last index of each unbroken run of True."""
    edges = np.flatnonzero(np.diff(flags, prepend=False, append=False)).tolist()
    return [(first, end - 1) for first, end in zip(edges[::2], edges[1::2], strict=True)]


def _labelled(boxes: np.ndarray, truth: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    present = ~np.isnan(truth).any(axis=1)
    return boxes[present], truth[present]


class ConfidenceTrace(NamedTuple):
    """What a tracker believed and what was true, for each frame of one run."""

    overlaps: np.ndarray  # NaN where there is no true box
    absent: np.ndarray
    confidence: np.ndarray
    lost: np.ndarray


def confidence_metrics(runs: Sequence[ConfidenceTrace]) -> dict[str, Any]:
    """Measure whether a tracker knows when it has the target. None means that there is no data."""
    overlaps, absent, confidence, lost = map(np.concatenate, zip(*runs, strict=True))
    counts = (absent | ~np.isnan(overlaps)) & ~np.isnan(confidence)
    good = overlaps >= GOOD_OVERLAP
    found = {
        "lost_while_good": mean_of([lost[good]]),
        "confidence_auroc": auroc(confidence[counts], good[counts]),
        "calibration": _calibration(confidence[counts], good[counts]) or None,
    }
    return found | _absences(runs) | _long_term(runs) if absent.any() else found


def auroc(confidence: np.ndarray, good: np.ndarray) -> float | None:
    """The chance that a good box has more confidence than a bad one; a tie counts half."""
    if good.all() or not good.any():
        return None
    bad = np.sort(confidence[~good])
    below = np.searchsorted(bad, confidence[good]) + np.searchsorted(bad, confidence[good], "right")
    return float(below.mean() / (2 * len(bad)))


def mean_of(parts: Sequence[Any]) -> float | None:
    return float(np.concatenate(parts).mean()) if any(map(len, parts)) else None


def _calibration(confidence: np.ndarray, good: np.ndarray) -> list[dict[str, float]]:
    bins = np.minimum(confidence * _CALIBRATION_BINS, _CALIBRATION_BINS - 1).astype(int)
    return [
        {
            "frames": int(inside.sum()),
            "confidence": float(confidence[inside].mean()),
            "good_share": float(good[inside].mean()),
        }
        for inside in (bins == each for each in np.unique(bins))
    ]


def _absences(runs: Sequence[ConfidenceTrace]) -> dict[str, float | None]:
    noticed, claims, found = [], [], []
    for overlaps, absent, confidence, lost in runs:
        for first, last in spans(absent):
            # Among labels on only some frames, the moment at which the target left is unknown.
            grace = 0 if np.isnan(overlaps[first - 1]) or not first else NOTICE_FRAMES
            if last - first + 1 >= grace > 0:
                noticed.append(lost[first : first + grace].any())
            claims.append(confidence[first + grace : last + 1] > LIKELY)
            after = slice(last + 1, last + 1 + RECOVERY_FRAMES)
            if not np.isnan(overlaps[after]).all():
                found.append(((overlaps >= GOOD_OVERLAP) & (confidence > LIKELY))[after].any())
    return {
        "lost_in_time": mean_of([noticed]),
        "claimed_while_absent": mean_of(claims),
        "found_in_time": mean_of([found]),
    }


def _long_term(runs: Sequence[ConfidenceTrace]) -> dict[str, float]:
    """VOT's long-term scores (Lukežič et al., 2018), at the one threshold that gives the best F."""
    curves = []
    for overlaps, absent, confidence, _ in runs:
        present = ~np.isnan(overlaps)
        claimed = (confidence >= _THRESHOLDS[:, None]) & (present | absent)
        totals, claims = (claimed * np.nan_to_num(overlaps)).sum(axis=1), claimed.sum(axis=1)
        precision = np.where(claims, totals / np.maximum(claims, 1), 1)
        curves.append((precision, totals / max(present.sum(), 1)))
    precision, recall = np.mean(curves, axis=0)
    f_score = 2 * precision * recall / np.maximum(precision + recall, 1e-12)
    best = f_score.argmax()
    return {
        "long_term_precision": float(precision[best]),
        "long_term_recall": float(recall[best]),
        "long_term_f_score": float(f_score[best]),
    }
