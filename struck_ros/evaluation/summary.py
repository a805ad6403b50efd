"""Everything that an evaluation found, and its figures as plain data."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

from struck_ros.evaluation.figures import Figures, Scored, figures, rank
from struck_ros.evaluation.metrics import DISTANCE_THRESHOLDS, OVERLAP_THRESHOLDS
from struck_ros.evaluation.moments import Moment, find_moments
from struck_ros.evaluation.runs import Run
from struck_ros.sources.labels.otb_attributes import ATTRIBUTES
from struck_ros.sources.labels.sequence import LabelledSequence
from struck_ros.sources.scene.absences import ABSENCES


@dataclass
class Evaluation:
    method: dict[str, Any]  # the protocol and the options
    sequences: list[LabelledSequence] = field(default_factory=list)
    runs: dict[str, dict[str, list[Run]]] = field(default_factory=dict)  # by tracker, by sequence
    skipped: dict[str, str] = field(default_factory=dict)  # the cause, by name
    warnings: list[str] = field(default_factory=list)

    def take(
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
        trackers = {name: self._figures(name) for name in self.runs}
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

    def _figures(self, tracker: str) -> Figures:
        scored: list[Scored] = [(each, self.runs[tracker][each.name]) for each in self.sequences]
        kinds = *ATTRIBUTES, *ABSENCES
        groups = {name: [each for each in scored if name in each[0].attributes] for name in kinds}
        return {
            **figures(scored),
            "attributes": {
                name: {"sequences": len(group), **figures(group)}
                for name, group in groups.items()
                if group
            },
            "sequences": {each[0].name: _without_curves(figures([each])) for each in scored},
        }


def _without_curves(figures: Figures) -> Figures:
    return {key: value for key, value in figures.items() if not key.endswith("_curve")}


def _dated(sequence: LabelledSequence, moment: Moment) -> dict[str, Any]:
    ends, timeline = [moment.first, moment.last], sequence.timeline
    return {
        "kind": moment.kind,
        "trackers": list(moment.trackers),
        "frames": timeline.numbers[ends].tolist(),
        "stamps": timeline.stamps[ends].round(6).tolist(),
        "seconds": timeline.elapsed[ends].round(6).tolist(),
    }
