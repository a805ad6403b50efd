"""One run of a tracker, with no restarts, and the scores of several."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from time import perf_counter
from typing import NamedTuple

import numpy as np

from struck_ros.evaluation.contenders import Contender
from struck_ros.evaluation.metrics import precision, success_auc
from struck_ros.geometry import Box
from struck_ros.sources import Frame


class Run(NamedTuple):
    boxes: np.ndarray  # the best guess, on lost frames too
    truth: np.ndarray
    start_seconds: float
    frame_seconds: np.ndarray  # of each update: with learning, without decoding


class Score(NamedTuple):
    success_auc: float
    precision: float
    ms_per_frame: float


def run_tracker(
    tracker: Contender, frames: Iterable[Frame], truth: np.ndarray, first_box: Box | None = None
) -> Run:
    """As in the benchmark, the first frame counts as right even if `first_box` is off."""
    boxes, seconds = [], []
    for index, (image, stamp) in enumerate(frames):
        began = perf_counter()
        found = (
            tracker.update(image, stamp) if index else tracker.init(image, first_box or truth[0])
        )
        seconds.append(perf_counter() - began)
        boxes.append(found.box if index else truth[0])
    return Run(np.array(boxes), truth, seconds[0], np.array(seconds[1:]))


def score(sequences: Iterable[Sequence[Run]]) -> Score:
    """Each sequence weighs the same in the accuracy, and within it each frame of its runs."""
    accuracies, times = [], []
    for runs in sequences:
        boxes = np.concatenate([run.boxes for run in runs])
        truth = np.concatenate([run.truth for run in runs])
        accuracies.append((success_auc(boxes, truth), precision(boxes, truth)))
        times += [run.frame_seconds for run in runs]
    auc, within = np.mean(accuracies, axis=0).tolist()
    seconds = np.concatenate(times)
    return Score(auc, within, float(1000 * seconds.sum() / max(len(seconds), 1)))
