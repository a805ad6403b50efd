"""One run of one tracker on one sequence: in one pass, or with VOT's restart after each failure."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from time import perf_counter
from typing import NamedTuple

import numpy as np

from struck_ros.evaluation.trackers import AnyTracker, start
from struck_ros.geometry import Box
from struck_ros.sources import Frame
from struck_ros.sources.labels.polygons import corners_of, overlap_in_frame
from struck_ros.sources.labels.sequence import LabelledSequence
from struck_ros.trackers.confidence import State

_PAUSE = 5  # frames from a failure to the next start
_BURN_IN = 10  # frames from a start, which are too easy to count in the accuracy


class Restarts(NamedTuple):
    """What VOT's protocol adds to a run. Frames are counted from the run's first."""

    starts: list[int]
    failures: list[int]
    overlaps: np.ndarray  # with the rotated truth, inside the frame; NaN where there is none


class Timeliness(NamedTuple):
    """How well a node that was recorded kept up with its camera."""

    dropped_frames: int
    latencies: np.ndarray  # seconds from each answered frame to its boxes


class Run(NamedTuple):
    """One tracker's output on one sequence, beside the truth, with a row for each frame."""

    boxes: np.ndarray  # the best guess, on lost frames too; NaN where there is none
    truth: np.ndarray
    start_seconds: float
    frame_seconds: np.ndarray  # of each update: with learning, without decoding
    confidence: np.ndarray | None = None
    states: np.ndarray | None = None  # as text; empty on frames with none
    restarts: Restarts | None = None
    timeliness: Timeliness | None = None

    @property
    def lost(self) -> np.ndarray:
        """Whether the tracker said so, on each frame."""
        if self.states is None:
            return np.zeros(len(self.boxes), bool)
        return self.states == State.LOST.value


def run_tracker(
    tracker: AnyTracker,
    frames: Iterable[Frame | None],
    truth: np.ndarray,
    first_box: Box | None = None,
) -> Run:
    """Make one pass. As in OTB, the first frame counts as right even if `first_box` is off."""
    boxes: list[Box | np.ndarray] = []
    reported, seconds = [], []
    for index, frame in enumerate(frames):
        if frame is None:  # It is broken.
            boxes.append(np.full(4, np.nan))
            reported.append((np.nan, ""))
            continue
        began = perf_counter()
        found = tracker.update(*frame) if index else start(tracker, frame, first_box or truth[0])
        seconds.append(perf_counter() - began)
        boxes.append(found.box if index else truth[0])
        reported.append((found.confidence, str(found.state)))
    confidence, states = map(np.array, zip(*reported, strict=True))
    return Run(np.array(boxes), truth, seconds[0], np.array(seconds[1:]), confidence, states)


def scored_truth(sequence: LabelledSequence) -> np.ndarray:
    """Return the truth to score by. If only key frames have labels, the given first is left out."""
    truth = sequence.truth.copy()
    if not sequence.labelled.all():
        truth[0] = np.nan
    return truth


def pooled(runs: Sequence[Run]) -> tuple[np.ndarray, np.ndarray]:
    """The boxes and the truth of all frames of the runs."""
    return np.concatenate([run.boxes for run in runs]), np.concatenate([run.truth for run in runs])


def run_with_restarts(tracker: AnyTracker, sequence: LabelledSequence) -> Run:
    """VOT's protocol: a tracker that no longer touches the target fails, and is started again."""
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
    """Return the overlap with the rotated truth inside the frame, or NaN if there is no truth."""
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
