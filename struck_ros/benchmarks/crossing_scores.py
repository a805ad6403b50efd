"""How a tracker fares in staged crossings, with depth or a detector to help or mislead it."""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from struck_ros.benchmarks.crossings import HIDDEN, TARGET_RANGE, Crossing, Moment
from struck_ros.evaluation.metrics import GOOD_OVERLAP, RECOVERY_FRAMES
from struck_ros.geometry import overlap
from struck_ros.spatial.depth import DepthEstimator
from struck_ros.targets.detections import Detection
from struck_ros.targets.multi_tracker import MultiTracker

_CLEAR = 0.9  # A target of which this share is visible is in the clear.
_DETECTED = 0.5  # The detector finds a target of which this share is visible.
_OFF_TARGET = 0.1  # overlap
_RANGE_TOLERANCE = 0.3  # metres


class CrossingScores(NamedTuple):
    """Shares from 0 to 1, or NaN where a crossing has nothing to measure them on."""

    claimed: float
    """Of the frames on which the target is hidden, those with a published box."""
    wrong: float
    """Of the frames from the crosser's arrival on, those with a published box off the target."""
    back: float
    """One if a good box is published soon after the crosser has gone."""
    misplaced: float
    """Of the positions, those whose range is not the target's."""
    placed: float
    """Of the frames on which the target is in the clear, those with a position."""


def score_crossing(
    targets: MultiTracker, crossing: Crossing, with_detector: bool
) -> CrossingScores:
    moments, ranger = iter(crossing), DepthEstimator()
    first = next(moments)
    targets.clear()
    targets.update(first.frame)
    id, rows = targets.add(first.frame, first.box), []
    for moment in moments:
        frame, metres = moment.frame, None
        estimate = targets.update(frame)[id]
        if estimate.is_likely and frame.depth is not None:
            metres = ranger.measure(frame.depth, estimate.box, frame.stamp or 0.0)
        fit = overlap(estimate.box, moment.box) if estimate.is_likely else math.nan
        rows.append((fit, moment.visible, metres or math.nan, moment.crosser is not None))
        if with_detector:
            for start in targets.match_detections(_detections(moment), frame.stamp or 0.0):
                targets.add_detected(frame, start.box, start.id, start.class_id)

    fits, visible, ranges, is_crossed = np.array(rows, float).T
    arrival, departure = np.flatnonzero(is_crossed)[[0, -1]]
    is_placed = np.isfinite(ranges)
    return CrossingScores(
        claimed=_share(np.isfinite(fits[visible < HIDDEN])),
        wrong=_share(fits[arrival:] < _OFF_TARGET),
        back=float((fits[departure + 1 :][:RECOVERY_FRAMES] >= GOOD_OVERLAP).any()),
        misplaced=_share(np.abs(ranges[is_placed] - TARGET_RANGE) > _RANGE_TOLERANCE),
        placed=_share(is_placed[visible > _CLEAR]) if crossing.with_depth else math.nan,
    )


def _detections(moment: Moment) -> list[Detection]:
    """Both objects have one class. The crosser starts no target, which would guard its place."""
    boxes = moment.crosser, moment.box if moment.visible > _DETECTED else None
    frame_size = moment.frame.size
    inside = (box.clipped(*frame_size) for box in boxes if box)
    return [Detection(box, "thing", may_start=False) for box in inside if min(box[2:]) >= 4]


def _share(flags: np.ndarray) -> float:
    return float(flags.mean()) if len(flags) else math.nan
