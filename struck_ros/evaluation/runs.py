"""One run of a tracker, with no restarts."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from time import perf_counter
from typing import NamedTuple

import numpy as np

from struck_ros.evaluation.contenders import Contender, start
from struck_ros.geometry import Box
from struck_ros.sources import Frame
from struck_ros.sources.labels.sequence import LabelledSequence
from struck_ros.trackers.confidence import State


class Restarts(NamedTuple):
    """What VOT's protocol adds to a run. Frames are counted from the run's first."""

    starts: list[int]
    failures: list[int]
    overlaps: np.ndarray  # with the rotated truth, inside the frame; NaN where there is none


class Delivery(NamedTuple):
    """How a node that was recorded kept up."""

    dropped_frames: int
    latencies: np.ndarray  # seconds from each answered frame to its boxes


class Run(NamedTuple):
    boxes: np.ndarray  # the best guess, on lost frames too; NaN where there is none
    truth: np.ndarray
    start_seconds: float
    frame_seconds: np.ndarray  # of each update: with learning, without decoding
    confidence: np.ndarray | None = None
    states: np.ndarray | None = None  # as text; empty on frames with none
    restarts: Restarts | None = None
    delivery: Delivery | None = None

    @property
    def lost(self) -> np.ndarray:
        """Whether the tracker said so, on each frame."""
        if self.states is None:
            return np.zeros(len(self.boxes), bool)
        return self.states == State.LOST.value


def run_tracker(
    tracker: Contender,
    frames: Iterable[Frame | None],
    truth: np.ndarray,
    first_box: Box | None = None,
) -> Run:
    """As in the benchmark, the first frame counts as right even if `first_box` is off."""
    boxes: list[Box | np.ndarray] = []
    beliefs, seconds = [], []
    for index, frame in enumerate(frames):
        if frame is None:  # It is broken.
            boxes.append(np.full(4, np.nan))
            beliefs.append((np.nan, ""))
            continue
        began = perf_counter()
        found = tracker.update(*frame) if index else start(tracker, frame, first_box or truth[0])
        seconds.append(perf_counter() - began)
        boxes.append(found.box if index else truth[0])
        beliefs.append((found.confidence, str(found.state)))
    confidence, states = map(np.array, zip(*beliefs, strict=True))
    return Run(np.array(boxes), truth, seconds[0], np.array(seconds[1:]), confidence, states)


def scored_truth(sequence: LabelledSequence) -> np.ndarray:
    """Among a few key frames, the first box would be too large a gift, so it does not count."""
    truth = sequence.truth.copy()
    if not sequence.labelled.all():
        truth[0] = np.nan
    return truth


def pooled(runs: Sequence[Run]) -> tuple[np.ndarray, np.ndarray]:
    """The boxes and the truth of all frames of the runs."""
    return np.concatenate([run.boxes for run in runs]), np.concatenate([run.truth for run in runs])
