"""VOT's protocol: a tracker that no longer touches the target fails, and is started again."""

from __future__ import annotations

from collections.abc import Sequence
from time import perf_counter

import numpy as np

from struck_ros.evaluation.contenders import Contender, start
from struck_ros.evaluation.runs import Restarts, Run
from struck_ros.geometry import Box
from struck_ros.sources.labels.polygons import corners_of, overlap_in_frame
from struck_ros.sources.labels.sequence import LabelledSequence

_PAUSE = 5  # frames from a failure to the next start
_BURN_IN = 10  # frames from a start, which are too easy to count in the accuracy


def run_with_restarts(tracker: Contender, sequence: LabelledSequence) -> Run:
    count, present = len(sequence.truth), sequence.present
    boxes, confidence = np.full((count, 4), np.nan), np.full(count, np.nan)
    states, restarts = np.full(count, "", "U9"), Restarts([], [], np.full(count, np.nan))
    start_seconds, frame_seconds = [], []
    for index, frame in enumerate(sequence.frames_by_row()):
        if frame is None:
            continue
        began = perf_counter()
        if len(restarts.starts) > len(restarts.failures):
            found = tracker.update(*frame)
            frame_seconds.append(perf_counter() - began)
            size = frame.image.shape[1::-1]
            restarts.overlaps[index] = vot_overlap(sequence, index, found.box, size)
            if restarts.overlaps[index] == 0:
                restarts.failures.append(index)
        elif present[index] and (index == 0 or index >= restarts.failures[-1] + _PAUSE):
            try:
                found = start(tracker, frame, sequence.truth[index])
            except ValueError:  # The target is too small or out of view for now.
                if index == 0:
                    raise
                continue
            start_seconds.append(perf_counter() - began)
            restarts.starts.append(index)
        else:
            continue
        boxes[index], confidence[index], states[index] = *found[:2], str(found.state)
    seconds = start_seconds[0], np.array(frame_seconds)
    return Run(boxes, sequence.truth, *seconds, confidence, states, restarts)


def vot_overlap(sequence: LabelledSequence, index: int, box: Box, size: tuple[int, ...]) -> float:
    """NaN if the frame has no true box."""
    truth, corners = sequence.truth[index], sequence.corners
    if np.isnan(truth[0]):
        return np.nan
    polygon = corners_of(truth.tolist()) if corners is None else corners[index].tolist()
    return 0.0 if np.isnan(box.x) else overlap_in_frame(polygon, box, size)


def accuracy(runs: Sequence[Restarts]) -> float | None:
    """The mean overlap of all frames between a burn-in and a failure, if there are any."""
    counted = []
    for starts, failures, overlaps in runs:
        counts = ~np.isnan(overlaps)
        counts[failures] = False
        for first in starts:
            counts[first : first + _BURN_IN] = False
        counted += overlaps[counts].tolist()
    return float(np.mean(counted)) if counted else None
