"""From runs to scores: each tracker's metrics, the stretches worth a look, and the summary."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import combinations
from typing import Any, NamedTuple

import numpy as np

from struck_ros.evaluation.metrics import (
    DISTANCE_THRESHOLDS,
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
from struck_ros.sources.labels.sequence import LabelledSequence
from struck_ros.sources.scene.absences import ABSENCES

Scores = dict[str, Any]
Scored = tuple[LabelledSequence, Sequence[Run]]

FAILURE, LOST, DISAGREEMENT = "failure", "lost", "disagreement"
APART = 0.1  # Boxes that overlap by less are on different things.


class Column(NamedTuple):
    """How one score is headed and formatted in tables."""

    key: str
    heading: str
    format: str

    def text(self, scores: Scores) -> str:
        return format(scores[self.key], self.format) if self.key in scores else ""


COLUMNS = (
    Column("success_auc", "success AUC", ".3f"),
    Column("precision", "precision@20", ".3f"),
    Column("accuracy", "accuracy", ".3f"),
    Column("failures", "failures", "d"),
    Column("failures_per_100_frames", "per 100 frames", ".2f"),
    Column("mean_confidence", "confidence", ".2f"),
    Column("lost_share", "lost", ".1%"),
    Column("lost_while_good", "lost while good", ".1%"),
    Column("confidence_auroc", "AUROC", ".3f"),
    Column("long_term_precision", "LT precision", ".3f"),
    Column("long_term_recall", "LT recall", ".3f"),
    Column("long_term_f_score", "LT F", ".3f"),
    Column("lost_in_time", "lost in 5", ".0%"),
    Column("claimed_while_absent", "claimed while absent", ".1%"),
    Column("found_in_time", "found in 15", ".0%"),
    Column("dropped_share", "dropped", ".1%"),
    Column("latency_ms", "latency ms", ".1f"),
    Column("ms_per_frame", "ms a frame", ".2f"),
)


def columns_of(rows: Iterable[Scores]) -> list[Column]:
    """Return the columns for which any row has a score."""
    keys = {key for row in rows for key in row}
    return [column for column in COLUMNS if column.key in keys]


def score_runs(scored: Sequence[Scored]) -> Scores:
    """Return one tracker's scores by key. Those that these runs cannot give are left out."""
    runs = [run for _, each in scored for run in each]
    found = _with_restarts(scored) if runs[0].restarts else _curves(scored)
    found |= _confidence_scores(scored) | _speed(runs)
    return {key: value for key, value in found.items() if value is not None}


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
    """A stretch of frames in which a tracker failed or was lost, or two trackers disagreed."""

    kind: str
    trackers: tuple[str, ...]
    first: int  # frames, counted from the sequence's first
    last: int


def frame_overlaps(run: Run) -> np.ndarray:
    return run.restarts.overlaps if run.restarts else overlaps(run.boxes, run.truth)


def find_moments(runs: Mapping[str, Run]) -> list[Moment]:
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

    def add_runs(
        self, tracker: str, name: str, runs: list[Run] | None, fault: str, warnings: Iterable[str]
    ) -> None:
        """A sequence counts for all trackers or for none, so that their means compare."""
        self.warnings += warnings
        self.runs[tracker].setdefault(name, []).extend(runs or ())
        if fault:
            self.skipped.setdefault(name, fault)
            self.sequences = [each for each in self.sequences if each.name != name]

    def first_runs(self, sequence: LabelledSequence) -> dict[str, Run]:
        """Each tracker's run that covers the whole sequence."""
        return {tracker: runs[sequence.name][0] for tracker, runs in self.runs.items()}

    def summary(self) -> dict[str, Any]:
        trackers = {name: self._scores_of(name) for name in self.runs}
        return {
            **self.method,
            "ranking": sorted(trackers, key=lambda name: rank(trackers[name])),
            "overlap_thresholds": OVERLAP_THRESHOLDS.round(2).tolist(),
            "distance_thresholds": DISTANCE_THRESHOLDS.tolist(),
            "trackers": trackers,
            "moments": {
                each.name: [_dated(each, moment) for moment in find_moments(self.first_runs(each))]
                for each in self.sequences
            },
            "skipped": self.skipped,
            "warnings": list(dict.fromkeys(self.warnings)),
        }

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
