"""One run of one tracker on one sequence: in one pass, or with VOT's restart after each failure."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from time import perf_counter
from typing import NamedTuple

import numpy as np

from struck_ros.evaluation.trackers import AnyTracker, advance, start
from struck_ros.geometry import Box
from struck_ros.sources import Frame
from struck_ros.sources.labels.polygons import corners_of, overlap_in_frame
from struck_ros.sources.labels.sequence import LabelledSequence
from struck_ros.trackers.confidence import LIKELY, State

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

    def last_frames(self, count: int) -> Run:
        """The run without the rows before its last `count`."""
        rows = {name: getattr(self, name) for name in ("boxes", "truth", "confidence", "states")}
        return self._replace(**{name: v[-count:] for name, v in rows.items() if v is not None})

    @property
    def published(self) -> np.ndarray:
        """Whether the tracker stands by its box on each frame, as the node does when it sends it.

        Without confidences, every box counts that is not called lost.
        """
        is_sure = ~self.lost if self.confidence is None else self.confidence > LIKELY
        return is_sure & ~np.isnan(self.boxes[:, 0])


class OnePass:
    """Builds a run from frames that are fed to it in order. A frame that is broken is None.

    As in OTB, the first frame counts as right even if `first_box` is off.
    """

    def __init__(self, tracker: AnyTracker, truth: np.ndarray, first_box: Box | None) -> None:
        self._tracker, self._truth, self._first_box = tracker, truth, first_box or truth[0]
        self._rows: list[tuple[Iterable[float], float, str]] = []
        self._seconds: list[float] = []

    def feed(self, frame: Frame | None) -> None:
        if frame is None:
            self._rows.append(([np.nan] * 4, np.nan, ""))
            return
        began = perf_counter()
        if self._rows:
            found = advance(self._tracker, frame)
        else:
            found = start(self._tracker, frame, self._first_box)
        self._seconds.append(perf_counter() - began)
        box = found.box if self._rows else self._truth[0]
        self._rows.append((box, found.confidence, str(found.state)))

    def run(self) -> Run:
        boxes, confidence, states = map(np.array, zip(*self._rows, strict=True))
        seconds = self._seconds[0], np.array(self._seconds[1:])
        return Run(boxes, self._truth, *seconds, confidence, states)


class WithRestarts:
    """The same by VOT's protocol: a tracker that no longer touches the target is started again."""

    def __init__(self, tracker: AnyTracker, sequence: LabelledSequence) -> None:
        self._tracker, self._sequence, count = tracker, sequence, len(sequence.truth)
        self._boxes, self._confidence = np.full((count, 4), np.nan), np.full(count, np.nan)
        self._states = np.full(count, "", "U9")
        self._restarts = Restarts([], [], np.full(count, np.nan))
        self._start_seconds: list[float] = []
        self._frame_seconds: list[float] = []
        self._index = -1

    def feed(self, frame: Frame | None) -> None:
        index = self._index = self._index + 1
        if frame is None:
            return
        (starts, failures, overlaps), truth = self._restarts, self._sequence.truth[index]
        began = perf_counter()
        if len(starts) > len(failures):
            found = advance(self._tracker, frame)
            self._frame_seconds.append(perf_counter() - began)
            overlaps[index] = vot_overlap(self._sequence, index, found.box, frame.size)
            if overlaps[index] == 0:
                failures.append(index)
        elif not np.isnan(truth[0]) and (index == 0 or index >= failures[-1] + _PAUSE):
            try:
                found = start(self._tracker, frame, truth)
            except ValueError:  # The target is too small or out of view for now.
                if index == 0:
                    raise
                return
            self._start_seconds.append(perf_counter() - began)
            starts.append(index)
        else:
            return
        self._boxes[index], self._confidence[index] = found.box, found.confidence
        self._states[index] = str(found.state)

    def run(self) -> Run:
        seconds = self._start_seconds[0], np.array(self._frame_seconds)
        reported = self._confidence, self._states
        return Run(self._boxes, self._sequence.truth, *seconds, *reported, self._restarts)


def run_tracker(
    tracker: AnyTracker, frames: Iterable[Frame], truth: np.ndarray, first_box: Box | None = None
) -> Run:
    """Make one pass over the frames."""
    builder = OnePass(tracker, truth, first_box)
    for frame in frames:
        builder.feed(frame)
    return builder.run()


def scored_truth(sequence: LabelledSequence) -> np.ndarray:
    """Return the truth to score by. If only key frames have labels, the given first is left out."""
    truth = sequence.truth.copy()
    if not sequence.labelled.all():
        truth[0] = np.nan
    return truth


def pooled(runs: Sequence[Run]) -> tuple[np.ndarray, np.ndarray]:
    """The boxes and the truth of all frames of the runs."""
    return np.concatenate([run.boxes for run in runs]), np.concatenate([run.truth for run in runs])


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
