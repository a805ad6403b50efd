"""Decide what a detector's boxes mean for the targets."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from struck_ros.geometry import Box, overlap
from struck_ros.ros.requests import AddRequest
from struck_ros.ros.roster import Record, Roster
from struck_ros.trackers.confidence import State

MAX_DETECTIONS = 256  # of one message; those that score best

_SAME_OBJECT = 0.5  # the overlap at which two boxes show one thing
_SAME_OBJECT_AND_CLASS = 0.3
_GOOD_FIT = 0.6
_DISAGREEMENTS = 2  # One stray detection must not pull a confident target onto a neighbour.
_SETTLING_FRAMES = 10  # before a target is restarted again, since that wipes what it has learnt
_MEMORY = 2.0  # seconds after a target vanishes that a detection in its place is taken for it


class Detection(NamedTuple):
    box: Box
    class_id: str
    may_start: bool  # Its class is one to follow.


class Detections(NamedTuple):
    stamp: float
    found: Sequence[Detection]  # best first


class _Known(NamedTuple):
    id: str
    box: Box  # at the detections' stamp, or where it was last seen
    state: State
    record: Record


def reconcile(roster: Roster, stamp: float, found: Sequence[Detection]) -> list[AddRequest]:
    """Give matched targets their class, and return the corrections and the starts to make."""
    known = _known_at(roster, stamp)
    boxes = np.reshape([each.box for each in found], (-1, 4))
    fits = overlap(boxes[:, None], np.reshape([each.box for each in known], (1, -1, 4)))
    # Targets in view choose first, so that a lost one is not handed what covers it.
    pairs = sorted(
        np.argwhere(fits >= _SAME_OBJECT_AND_CLASS).tolist(),
        key=lambda pair: (known[pair[1]].state is State.LOST, -fits[pair[0], pair[1]]),
    )
    requests, matched, ids = [], set(), set()
    for row, column in pairs:
        detection, target, fit = found[row], known[column], fits[row, column]
        class_id = target.record.class_id
        is_same = detection.class_id == class_id if class_id else fit >= _SAME_OBJECT
        if is_same and row not in matched and target.id not in ids:
            matched.add(row)
            ids.add(target.id)
            target.record.class_id = detection.class_id
            if _needs_restart(target, fit):
                requests.append(AddRequest(target.id, detection.box, stamp, detection.class_id))

    taken = [each.box for each in known if each.state is not State.LOST]
    taken += [found[row].box for row in matched]
    for row, detection in enumerate(found):
        is_new = not taken or overlap(detection.box, taken).max() < _SAME_OBJECT
        if detection.may_start and row not in matched and is_new:
            requests.append(AddRequest("", detection.box, stamp, detection.class_id))
            taken.append(detection.box)
    return requests


def _known_at(roster: Roster, stamp: float) -> list[_Known]:
    known = []
    for id, estimate in roster.targets.estimates.items():
        record = roster.records[id]
        if record.trail:
            when, box = min(reversed(record.trail), key=lambda entry: abs(entry[0] - stamp))
            if stamp - when <= _MEMORY:
                known.append(_Known(id, box, estimate.state, record))
    return known


def _needs_restart(target: _Known, fit: float) -> bool:
    record = target.record
    record.disagreements = record.disagreements + 1 if fit < _GOOD_FIT else 0
    is_doubtful = target.state is not State.TRACKING or record.disagreements >= _DISAGREEMENTS
    return is_doubtful and record.frames >= _SETTLING_FRAMES
