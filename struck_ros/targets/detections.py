"""Matching a detector's boxes to the targets, to start new ones and correct those that drift."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from struck_ros.geometry import Box, overlap
from struck_ros.targets.records import Record
from struck_ros.trackers.confidence import State

_SAME_OBJECT = 0.5  # From this overlap, two boxes show one object, whatever their classes.
_SAME_OBJECT_AND_CLASS = 0.3  # This overlap is enough if they have the same class.
_GOOD_FIT = 0.6  # A matched detection that overlaps the target by less fits it poorly.
_POOR_DETECTIONS = 2  # One stray detection must not pull a confident target onto a neighbour.
_SETTLING_FRAMES = 10  # A restart wipes what was learnt, so it waits this long after the last one.
_MAX_ABSENCE = 2.0  # A target can be matched at its last place for this many seconds.


class Detection(NamedTuple):
    """One box from an object detector."""

    box: Box
    class_id: str
    may_start: bool = True
    """Whether it starts a target if it matches none. It can correct a target either way."""


class Start(NamedTuple):
    """A target to start on the detections' frame, with `MultiTracker.add_detected`."""

    id: str
    """The target to restart, or empty for a new one."""
    box: Box
    class_id: str


class _Known(NamedTuple):
    id: str
    box: Box  # Where the target was at the detections' stamp, or else where it was last seen.
    record: Record


def match_detections(
    records: Mapping[str, Record], detections: Sequence[Detection], stamp: float
) -> list[Start]:
    """Give matched targets their class, and return the restarts and the new targets to make.

    The detections are those of the frame with this stamp, with the best first.
    """
    known, starts = _known_at(records, stamp), []
    matches = _assign(detections, known)
    for index, (target, fit) in matches.items():
        box, class_id, _ = detections[index]
        record = target.record
        record.class_id = class_id
        record.poor_detections = record.poor_detections + 1 if fit < _GOOD_FIT else 0
        if _needs_restart(record):
            starts.append(Start(target.id, box, class_id))

    taken = [each.box for each in known if not each.record.estimate.lost]
    taken += [detections[index].box for index in matches]
    for index, (box, class_id, may_start) in enumerate(detections):
        is_new = not taken or overlap(box, taken).max() < _SAME_OBJECT
        if may_start and index not in matches and is_new:
            starts.append(Start("", box, class_id))
            taken.append(box)
    return starts


def _known_at(records: Mapping[str, Record], stamp: float) -> list[_Known]:
    return [
        _Known(id, sighting[1], record)
        for id, record in records.items()
        if (sighting := record.trail.nearest(stamp)) and stamp - sighting[0] <= _MAX_ABSENCE
    ]


def _assign(
    detections: Sequence[Detection], known: Sequence[_Known]
) -> dict[int, tuple[_Known, float]]:
    """Return the target and the overlap of each detection that has a match, by its index.

    The best overlaps are matched first. An optimal assignment, such as SciPy's, would give up one
    close match to make two loose ones, and here a loose match restarts a target on its neighbour.
    Targets in view choose before lost ones, so that a lost one is not handed what covers it.
    """
    boxes = np.reshape([each.box for each in detections], (-1, 1, 4))
    fits = overlap(boxes, np.reshape([each.box for each in known], (1, -1, 4)))
    pairs = sorted(
        np.argwhere(fits >= _SAME_OBJECT_AND_CLASS).tolist(),
        key=lambda pair: (known[pair[1]].record.estimate.lost, -fits[pair[0], pair[1]]),
    )
    matches: dict[int, tuple[_Known, float]] = {}
    matched_ids = set()
    for row, column in pairs:
        target, fit = known[column], float(fits[row, column])
        class_id = target.record.class_id
        is_same = detections[row].class_id == class_id if class_id else fit >= _SAME_OBJECT
        if is_same and row not in matches and target.id not in matched_ids:
            matches[row] = target, fit
            matched_ids.add(target.id)
    return matches


def _needs_restart(record: Record) -> bool:
    is_off = record.poor_detections >= _POOR_DETECTIONS
    is_doubtful = record.estimate.state is not State.TRACKING
    return (is_off or is_doubtful) and record.frames >= _SETTLING_FRAMES
