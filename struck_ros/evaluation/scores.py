"""From runs to scores: each tracker's metrics, the stretches worth a look, and the summary."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import combinations
from typing import Any, NamedTuple

import numpy as np

from struck_ros.evaluation.metrics import (
    DISTANCE_THRESHOLDS,
    GOOD_OVERLAP,
    OVERLAP_THRESHOLDS,
    PRECISION_PIXELS,
    ConfidenceTrace,
    confidence_metrics,
    mean_of,
    overlaps,
    precision_curve,
    spans,
    success_curve,
)
from struck_ros.evaluation.runs import Run, accuracy, pooled
from struck_ros.geometry import overlap
from struck_ros.sources.labels.otb_attributes import ATTRIBUTES
from struck_ros.sources.labels.recordings import frame_interval
from struck_ros.sources.labels.sequence import LabelledSequence
from struck_ros.sources.scene.absences import ABSENCES

Scores = dict[str, Any]
Scored = tuple[LabelledSequence, Sequence[Run]]

FAILURE, WRONG, LOST, DISAGREEMENT = "failure", "wrong", "lost", "disagreement"
APART = 0.1  # Boxes that overlap by less are on different things.
DENSE = 0.9  # A sequence with labels on a greater share of its frames counts as fully labelled.
MEAN, LONGEST, SUM, POOLED = "mean", "longest", "sum", "pooled"


class Column(NamedTuple):
    """One score: how tables show it, what it means, and how its total is made."""

    key: str
    heading: str
    format: str
    better: int  # 1 if higher is better, -1 if lower is, and 0 if neither is.
    meaning: str
    total: str = MEAN  # POOLED means that it is worked out afresh from all sequences' frames.

    def text(self, scores: Scores) -> str:
        return format(scores[self.key], self.format) if self.key in scores else ""

    def is_best(self, scores: Scores, rivals: Iterable[Scores]) -> bool:
        """Whether none of the rivals is better as printed, and at least one is worse."""
        shown = {self.text(each): each[self.key] for each in rivals if self.key in each}
        if not self.better or len(shown) < 2:
            return False
        return self.text(scores) == max(shown, key=lambda text: self.better * shown[text])


# The questions that a robot's owner asks first.
LEADING_COLUMNS = (
    Column(
        "right_share",
        "right",
        ".1%",
        1,
        "Of the frames that show the target, the share with a published box that overlaps it by "
        "half or more.",
    ),
    Column(
        "answered_share",
        "answered",
        ".1%",
        1,
        "Of those frames, the share with a published box that is at least on the target, with "
        "an overlap above 0.1.",
    ),
    Column(
        "wrong_share",
        "confidently wrong",
        ".1%",
        -1,
        "Of all labelled frames, the share with a published box on something else: its overlap "
        "is under 0.1, or the target is absent.",
    ),
    Column(
        "longest_wrong_seconds",
        "longest wrong s",
        ".2f",
        -1,
        "The longest unbroken stretch of such wrong boxes, in seconds.",
        LONGEST,
    ),
    Column(
        "accuracy",
        "accuracy",
        ".3f",
        1,
        "The mean overlap, without failures and the 10 frames from each start.",
        POOLED,
    ),
    Column(
        "failures",
        "failures",
        "d",
        -1,
        "How often the box left the target altogether, so that the tracker was started again.",
        SUM,
    ),
    Column(
        "ms_per_frame",
        "ms a frame",
        ".2f",
        -1,
        "The mean time that the tracker took for a frame, without decoding. Under 33 keeps up "
        "with 30 frames a second.",
    ),
)
COLUMNS = (
    *LEADING_COLUMNS,
    Column(
        "success_auc",
        "success AUC",
        ".3f",
        1,
        "The benchmarks' usual score, which is close to the mean overlap. Boxes that were not "
        "published count too.",
    ),
    Column(
        "precision",
        "precision@20",
        ".3f",
        1,
        "The share of the target's frames on which the box's centre is within 20 pixels of the "
        "true one.",
    ),
    Column(
        "failures_per_100_frames",
        "per 100 frames",
        ".2f",
        -1,
        "Failures for each 100 frames.",
        POOLED,
    ),
    Column(
        "mean_confidence", "confidence", ".2f", 0, "The mean confidence that the tracker reported."
    ),
    Column(
        "lost_share",
        "lost",
        ".1%",
        0,
        "The share of frames on which the tracker said that it had lost the target.",
    ),
    Column(
        "lost_while_good",
        "lost while good",
        ".1%",
        -1,
        "Of the boxes that overlap the target by half or more, the share that the tracker "
        "called lost.",
    ),
    Column(
        "confidence_auroc",
        "AUROC",
        ".3f",
        1,
        "The chance that a right box has more confidence than a bad one. A confidence that says "
        "nothing scores 0.5.",
        POOLED,
    ),
    Column(
        "long_term_precision",
        "LT precision",
        ".3f",
        1,
        "VOT's long-term precision: the mean overlap of the boxes above the confidence "
        "threshold that gives the best LT F.",
        POOLED,
    ),
    Column(
        "long_term_recall",
        "LT recall",
        ".3f",
        1,
        "VOT's long-term recall: the mean overlap on the target's frames, where a box below "
        "that threshold counts as 0.",
        POOLED,
    ),
    Column(
        "long_term_f_score",
        "LT F",
        ".3f",
        1,
        "The harmonic mean of LT precision and LT recall.",
        POOLED,
    ),
    Column(
        "lost_in_time",
        "lost in 5",
        ".0%",
        1,
        "The share of the target's absences in whose first 5 frames the tracker called it lost.",
    ),
    Column(
        "claimed_while_absent",
        "claimed while absent",
        ".1%",
        -1,
        "The share of later frames of an absence on which a box was still published.",
    ),
    Column(
        "found_in_time",
        "found in 15",
        ".0%",
        1,
        "The share of the target's returns in whose first 15 frames a right box was published.",
    ),
    Column(
        "dropped_share",
        "dropped",
        ".1%",
        -1,
        "The share of frames that the recorded node never answered.",
    ),
    Column(
        "latency_ms",
        "latency ms",
        ".1f",
        -1,
        "The mean time from a frame to the recorded node's boxes for it.",
    ),
)


def columns_of(rows: Iterable[Scores]) -> list[Column]:
    """Return the columns for which any row has a score."""
    keys = {key for row in rows for key in row}
    return [column for column in COLUMNS if column.key in keys]


def score_runs(scored: Sequence[Scored]) -> Scores:
    """Return one tracker's scores by key. Those that these runs cannot give are left out."""
    runs = [run for _, each in scored for run in each]
    found = _with_restarts(scored) if runs[0].restarts else _curves(scored)
    found |= _confidence_scores(scored)
    if len(scored) == 1:
        found |= _speed(runs) | ({} if runs[0].restarts else _published_scores(*scored[0]))
    else:
        rows = [score_runs([each]) for each in scored]
        for column in columns_of(rows):
            values = [row[column.key] for row in rows if column.key in row]
            if column.total in (MEAN, LONGEST):
                found[column.key] = float(np.mean(values) if column.total == MEAN else max(values))
    return {key: value for key, value in found.items() if value is not None}


def wrong_frames(sequence: LabelledSequence, run: Run) -> np.ndarray:
    """Whether each frame of a run has a published box that is off the target."""
    absent = (sequence.labelled & ~sequence.present)[-len(run.boxes) :]
    return run.published & (absent | (frame_overlaps(run) < APART))


def _published_scores(sequence: LabelledSequence, runs: Sequence[Run]) -> Scores:
    """Score only the boxes that a robot would have been given."""
    right, answered, wrong, stretches = [], [], [], [0.0]
    interval = frame_interval(sequence.timeline)
    for run in runs:
        fit, rows = frame_overlaps(run), slice(-len(run.boxes), None)
        present = ~np.isnan(fit)
        counts = present | (sequence.labelled & ~sequence.present)[rows]
        right.append((run.published & (fit >= GOOD_OVERLAP))[present])
        answered.append((run.published & (fit > APART))[present])
        wrong.append(wrong_frames(sequence, run)[counts])
        steps = np.diff(sequence.timeline.elapsed[rows][counts]).clip(min=0)
        stretches += [steps[first:last].sum() + interval for first, last in spans(wrong[-1])]
    is_timed = sequence.labelled.mean() > DENSE  # Key frames do not show how long a stretch was.
    return {
        "right_share": mean_of(right),
        "answered_share": mean_of(answered),
        "wrong_share": mean_of(wrong),
        "longest_wrong_seconds": float(max(stretches)) if is_timed else None,
    }


def rank(scores: Scores) -> tuple[float, ...]:
    """Return a key that sorts the best first: by success, or by failures and then accuracy."""
    get = scores.get
    return -get("success_auc", 0), get("failures", 0), -get("accuracy", 0)


def _curves(scored: Sequence[Scored]) -> Scores:
    """Each sequence weighs the same, and within it each frame of its runs."""
    frames = [each for _, runs in scored if not np.isnan((each := pooled(runs))[1]).all()]
    if not frames:
        return {}
    success = np.mean([success_curve(*each) for each in frames], axis=0)
    precision = np.mean([precision_curve(*each) for each in frames], axis=0)
    return {
        "success_auc": float(success.mean()),
        "precision": float(precision[PRECISION_PIXELS]),
        "success_curve": success.tolist(),
        "precision_curve": precision.tolist(),
    }


def _with_restarts(scored: Sequence[Scored]) -> Scores:
    """Each frame weighs the same."""
    runs = [run for sequence, each in scored if sequence.present[1:].any() for run in each]
    restarts = [run.restarts for run in runs if run.restarts]
    if not restarts:
        return {}
    failures = sum(len(each.failures) for each in restarts)
    return {
        "accuracy": accuracy(restarts),
        "failures": failures,
        "failures_per_100_frames": 100 * failures / sum(len(run.boxes) for run in runs),
    }


def _confidence_scores(scored: Sequence[Scored]) -> Scores:
    traces, confidences, lost = [], [], []
    for sequence, runs in scored:
        absent = sequence.labelled & ~sequence.present
        for run in runs:
            if run.states is not None:
                lost.append(run.lost[run.states != ""])
            if run.confidence is not None:
                fit = overlaps(run.boxes, run.truth)
                traces.append(ConfidenceTrace(fit, absent[-len(fit) :], run.confidence, run.lost))
                confidences.append(run.confidence[~np.isnan(run.confidence)])
    found = confidence_metrics(traces) if traces else {}
    if not lost:
        found |= {"lost_while_good": None, "lost_in_time": None}
    return {"mean_confidence": mean_of(confidences), "lost_share": mean_of(lost), **found}


def _speed(runs: Sequence[Run]) -> Scores:
    found = {"ms_per_frame": mean_of([1000 * run.frame_seconds for run in runs])}
    if live := [(run.timeliness, len(run.boxes)) for run in runs if run.timeliness]:
        dropped = sum(timeliness.dropped_frames for timeliness, _ in live)
        found["dropped_share"] = dropped / sum(count for _, count in live)
        found["latency_ms"] = mean_of([1000 * timeliness.latencies for timeliness, _ in live])
    return found


class Moment(NamedTuple):
    """A stretch of frames in which a tracker was off the target, published such boxes or was
    lost, or in which two trackers disagreed.
    """

    kind: str
    trackers: tuple[str, ...]
    first: int  # frames, counted from the sequence's first
    last: int


def frame_overlaps(run: Run) -> np.ndarray:
    return run.restarts.overlaps if run.restarts else overlaps(run.boxes, run.truth)


def find_moments(sequence: LabelledSequence, runs: Mapping[str, Run]) -> list[Moment]:
    """Return the moments in order of time, given each tracker's run over the whole sequence."""
    moments = []
    for name, run in runs.items():
        if run.restarts:
            failures = [(frame, frame) for frame in run.restarts.failures]
        else:
            measured = np.flatnonzero(~np.isnan(run.truth[:, 0]))
            stretches = spans(frame_overlaps(run)[measured] < APART)
            failures = [(int(measured[first]), int(measured[last])) for first, last in stretches]
        moments += [Moment(FAILURE, (name,), *span) for span in failures]
        if not run.restarts:
            moments += [
                Moment(WRONG, (name,), *span) for span in spans(wrong_frames(sequence, run))
            ]
        moments += [Moment(LOST, (name,), *span) for span in spans(run.lost)]
    for (one, first), (other, second) in combinations(runs.items(), 2):
        apart = overlap(first.boxes, second.boxes) < APART
        moments += [Moment(DISAGREEMENT, (one, other), *span) for span in spans(apart)]
    return sorted(moments, key=lambda moment: moment.first)


@dataclass
class Evaluation:
    """All trackers' runs on all sequences, with what had to be left out."""

    method: dict[str, Any]  # the protocol and the options
    sequences: list[LabelledSequence] = field(default_factory=list)
    runs: dict[str, dict[str, list[Run]]] = field(default_factory=dict)  # by tracker, by sequence
    skipped: dict[str, str] = field(default_factory=dict)  # the cause, by name
    warnings: list[str] = field(default_factory=list)
    devices: dict[str, str] = field(default_factory=dict)  # Where each tracker ran, in words.
    effort: str = ""  # How many runs were made, on how many threads, in words.

    def add_runs(
        self, tracker: str, name: str, runs: list[Run] | None, fault: str, warnings: Iterable[str]
    ) -> None:
        """A sequence counts for all trackers or for none, so that their means compare."""
        self.warnings += warnings
        self.runs[tracker].setdefault(name, []).extend(runs or ())
        if fault:
            self.skipped.setdefault(name, fault)
            self.sequences = [each for each in self.sequences if each.name != name]

    def first_runs(self, sequence: LabelledSequence) -> tuple[LabelledSequence, dict[str, Run]]:
        """The part of a sequence that each tracker's first run covers, and those runs on it.

        Under TRE, a first run starts late if the benchmark forbids the first frames.
        """
        runs = {tracker: each[sequence.name][0] for tracker, each in self.runs.items()}
        count = min(len(run.boxes) for run in runs.values())
        shared = {name: run.last_frames(count) for name, run in runs.items()}
        return sequence.since(len(sequence.truth) - count), shared

    def summary(self) -> dict[str, Any]:
        trackers = {name: self._scores_of(name) for name in self.runs}
        return {
            **self.method,
            "devices": self.devices,
            "effort": self.effort,
            "labels": {each.name: _label_counts(each) for each in self.sequences},
            "ranking": sorted(trackers, key=lambda name: rank(trackers[name])),
            "overlap_thresholds": OVERLAP_THRESHOLDS.round(2).tolist(),
            "distance_thresholds": DISTANCE_THRESHOLDS.tolist(),
            "trackers": trackers,
            "moments": {each.name: self._moments_of(each) for each in self.sequences},
            "skipped": self.skipped,
            "warnings": list(dict.fromkeys(self.warnings)),
        }

    def _moments_of(self, whole: LabelledSequence) -> list[dict[str, Any]]:
        sequence, runs = self.first_runs(whole)
        return [_dated(sequence, moment) for moment in find_moments(sequence, runs)]

    def _scores_of(self, tracker: str) -> Scores:
        scored: list[Scored] = [(each, self.runs[tracker][each.name]) for each in self.sequences]
        kinds = *ATTRIBUTES, *ABSENCES
        groups = {name: [each for each in scored if name in each[0].attributes] for name in kinds}
        return {
            **score_runs(scored),
            "attributes": {
                name: {"sequences": len(group), **score_runs(group)}
                for name, group in groups.items()
                if group
            },
            "sequences": {each[0].name: _without_curves(score_runs([each])) for each in scored},
        }


def _label_counts(sequence: LabelledSequence) -> dict[str, int]:
    return {
        "frames": len(sequence.truth),
        "labelled": int(sequence.labelled.sum()),
        "absent": int((sequence.labelled & ~sequence.present).sum()),
        "model_labelled": 0 if sequence.by_model is None else int(sequence.by_model.sum()),
    }


def _without_curves(scores: Scores) -> Scores:
    return {key: value for key, value in scores.items() if not key.endswith("_curve")}


def _dated(sequence: LabelledSequence, moment: Moment) -> dict[str, Any]:
    ends, timeline = [moment.first, moment.last], sequence.timeline
    return {
        "kind": moment.kind,
        "trackers": list(moment.trackers),
        "frames": timeline.numbers[ends].tolist(),
        "stamps": timeline.stamps[ends].round(6).tolist(),
        "seconds": timeline.elapsed[ends].round(6).tolist(),
    }
