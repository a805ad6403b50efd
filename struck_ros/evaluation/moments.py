"""The stretches of a sequence that deserve a look."""

from __future__ import annotations

from collections.abc import Mapping
from itertools import combinations
from typing import NamedTuple

import numpy as np

from struck_ros.evaluation.metrics import overlaps, spans
from struck_ros.evaluation.runs import Run
from struck_ros.geometry import overlap

FAILURE, LOST, DISAGREEMENT = "failure", "lost", "disagreement"
APART = 0.1  # Boxes that overlap by less are on different things.


class Moment(NamedTuple):
    kind: str
    trackers: tuple[str, ...]
    first: int  # frames, counted from the sequence's first
    last: int


def frame_overlaps(run: Run) -> np.ndarray:
    return run.restarts.overlaps if run.restarts else overlaps(run.boxes, run.truth)


def find_moments(runs: Mapping[str, Run]) -> list[Moment]:
    """From one run per tracker, each over the whole sequence; in order of time."""
    moments = []
    for name, run in runs.items():
        if run.restarts:
            failures = [(frame, frame) for frame in run.restarts.failures]
        else:
            measured = np.flatnonzero(~np.isnan(run.truth[:, 0]))
            stretches = spans(frame_overlaps(run)[measured] < APART)
            failures = [(int(measured[first]), int(measured[last])) for first, last in stretches]
        moments += [Moment(FAILURE, (name,), *span) for span in failures]
        moments += [Moment(LOST, (name,), *span) for span in spans(run.lost)]
    for (one, first), (other, second) in combinations(runs.items(), 2):
        apart = overlap(first.boxes, second.boxes) < APART
        moments += [Moment(DISAGREEMENT, (one, other), *span) for span in spans(apart)]
    return sorted(moments, key=lambda moment: moment.first)
