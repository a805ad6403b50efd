"""The tracker's targets, with what the node knows of each besides."""

from __future__ import annotations

from collections import defaultdict, deque
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from struck_ros.geometry import Box
from struck_ros.ros.history import Decoded
from struck_ros.ros.requests import AddRequest
from struck_ros.spatial.depth import Ranger
from struck_ros.targets.estimate import Estimate
from struck_ros.targets.multi_tracker import MultiTracker
from struck_ros.trackers.confidence import LIKELY

_TRAIL = 300  # frames


@dataclass
class Record:
    """Made anew whenever its target starts or restarts."""

    class_id: str = ""
    frames: int = 0  # since then
    disagreements: int = 0  # detections in a row that its box fitted poorly
    trail: deque[tuple[float, Box]] = field(default_factory=lambda: deque(maxlen=_TRAIL))
    ranger: Ranger = field(default_factory=Ranger)

    def note(self, stamp: float, estimate: Estimate) -> None:
        if estimate.confidence > LIKELY:
            self.trail.append((stamp, estimate.box))


class Seen(NamedTuple):
    """A target whose box is more likely right than wrong."""

    id: str
    box: Box
    confidence: float
    record: Record


class Roster:
    def __init__(self, targets: MultiTracker) -> None:
        self.targets = targets
        self.records: defaultdict[str, Record] = defaultdict(Record)
        self.size: tuple[int, ...] = ()  # of the last frame; empty before the first
        self._stamp = 0.0

    def seen(self) -> list[Seen]:
        return [
            Seen(id, estimate.box, estimate.confidence, self.records[id])
            for id, estimate in self.targets.estimates.items()
            if estimate.confidence > LIKELY
        ]

    def update(self, frame: Decoded) -> None:
        stamp, size = frame.arrival.stamp, frame.image.shape[1::-1]
        estimates = self.targets.update(frame.image, stamp or None)
        is_a_break = stamp < self._stamp or size != self.size
        self._stamp, self.size = stamp, size
        for id in self.records.keys() - estimates.keys():
            del self.records[id]
        for id, estimate in estimates.items():
            record = self.records[id]
            if is_a_break:
                record.trail.clear()
            record.frames += 1
            record.note(stamp, estimate)

    def load(self, path: Path) -> list[str]:
        ids = self.targets.load(path)
        self.records.update({id: Record() for id in ids})
        return ids

    def start(self, request: AddRequest, frames: Iterator[Decoded]) -> str:
        """Start on the first frame, and catch up through the rest. Returns the target's id."""
        last = next(frames)
        old_class = (
            self.records[request.id].class_id if request.id in self.targets.estimates else ""
        )
        id = self.targets.add(last.image, request.box, request.id)
        record = self.records[id] = Record(request.class_id or old_class)
        # Even if the tracker doubts it, so that the same detection does not start another.
        record.trail.append((last.arrival.stamp, request.box))
        for frame in frames:
            self.targets.catch_up(id, frame.image, frame.arrival.stamp - last.arrival.stamp)
            record.note(frame.arrival.stamp, self.targets.estimates[id])
            last = frame
        return id
