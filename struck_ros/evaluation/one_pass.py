"""One-pass evaluation: start on the first true box and never restart."""

from __future__ import annotations

from collections.abc import Sequence
from time import perf_counter
from typing import NamedTuple

import numpy as np

from struck_ros.evaluation.contenders import Contender
from struck_ros.evaluation.metrics import precision, success_auc
from struck_ros.sources.otb import LabelledSequence


class Run(NamedTuple):
    boxes: np.ndarray  # the best guess, on lost frames too
    truth: np.ndarray
    start_seconds: float
    frame_seconds: np.ndarray  # of each update: with learning, without decoding


class Score(NamedTuple):
    success_auc: float
    precision: float
    ms_per_frame: float


def run_one_pass(tracker: Contender, sequence: LabelledSequence) -> Run:
    boxes, seconds = [], []
    for index, (image, stamp) in enumerate(sequence.frames):
        began = perf_counter()
        estimate = tracker.update(image, stamp) if index else tracker.init(image, sequence.truth[0])
        seconds.append(perf_counter() - began)
        boxes.append(estimate.box if index else sequence.truth[0])
    return Run(np.array(boxes), sequence.truth, seconds[0], np.array(seconds[1:]))


def score(runs: Sequence[Run]) -> Score:
    """Each run weighs the same in the accuracy, and each frame in the time."""
    seconds = np.concatenate([run.frame_seconds for run in runs])
    return Score(
        float(np.mean([success_auc(run.boxes, run.truth) for run in runs])),
        float(np.mean([precision(run.boxes, run.truth) for run in runs])),
        float(1000 * seconds.sum() / max(len(seconds), 1)),
    )
