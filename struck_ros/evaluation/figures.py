"""The figures of one tracker on some sequences."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np

from struck_ros.evaluation.honesty import Beliefs, honesty, mean_of
from struck_ros.evaluation.metrics import PRECISION_PIXELS, overlaps, precision_curve, success_curve
from struck_ros.evaluation.restarts import accuracy
from struck_ros.evaluation.runs import Run, pooled
from struck_ros.sources.labels.sequence import LabelledSequence

Figures = dict[str, Any]
Scored = tuple[LabelledSequence, Sequence[Run]]


class Column(NamedTuple):
    key: str
    heading: str
    format: str

    def text(self, figures: Figures) -> str:
        return format(figures[self.key], self.format) if self.key in figures else ""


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


def columns_of(rows: Iterable[Figures]) -> list[Column]:
    """Those that any row has."""
    keys = {key for row in rows for key in row}
    return [column for column in COLUMNS if column.key in keys]


def figures(scored: Sequence[Scored]) -> Figures:
    """By key. A figure that these runs cannot give is left out."""
    runs = [run for _, each in scored for run in each]
    found = _with_restarts(scored) if runs[0].restarts else _curves(scored)
    found |= _beliefs(scored) | _speed(runs)
    return {key: value for key, value in found.items() if value is not None}


def rank(figures: Figures) -> tuple[float, ...]:
    """Sorts the best first: by success, or by VOT's failures and then its accuracy."""
    get = figures.get
    return -get("success_auc", 0), get("failures", 0), -get("accuracy", 0)


def _curves(scored: Sequence[Scored]) -> Figures:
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


def _with_restarts(scored: Sequence[Scored]) -> Figures:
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


def _beliefs(scored: Sequence[Scored]) -> Figures:
    beliefs, confidences, lost = [], [], []
    for sequence, runs in scored:
        absent = sequence.labelled & ~sequence.present
        for run in runs:
            if run.states is not None:
                lost.append(run.lost[run.states != ""])
            if run.confidence is not None:
                fit = overlaps(run.boxes, run.truth)
                beliefs.append(Beliefs(fit, absent[-len(fit) :], run.confidence, run.lost))
                confidences.append(run.confidence[~np.isnan(run.confidence)])
    found = honesty(beliefs) if beliefs else {}
    if not lost:
        found |= {"lost_while_good": None, "lost_in_time": None}
    return {"mean_confidence": mean_of(confidences), "lost_share": mean_of(lost), **found}


def _speed(runs: Sequence[Run]) -> Figures:
    found = {"ms_per_frame": mean_of([1000 * run.frame_seconds for run in runs])}
    if live := [(run.delivery, len(run.boxes)) for run in runs if run.delivery]:
        dropped = sum(delivery.dropped_frames for delivery, _ in live)
        found["dropped_share"] = dropped / sum(count for _, count in live)
        found["latency_ms"] = mean_of([1000 * delivery.latencies for delivery, _ in live])
    return found
