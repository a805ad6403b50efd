"""What the table of targets holds for each id, and how a target that starts late catches up."""

from __future__ import annotations

from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field

from struck_ros.geometry import Box, overlap
from struck_ros.targets.frames import Frame, Interval, as_frame
from struck_ros.targets.loop import TrackingLoop
from struck_ros.targets.motion import SAME_OBJECT
from struck_ros.targets.results import Estimate
from struck_ros.targets.target import Target

MAX_CATCH_UP = 8  # A late target is taken through at most this many frames.

_TRAIL_LENGTH = 300  # frames


class Trail:
    """A target's recent boxes by stamp, so that a box that comes late can be compared with them."""

    def __init__(self) -> None:
        # An entry with no box marks the frame from which the target was out of sight.
        self._entries: deque[tuple[float, Box | None]] = deque(maxlen=_TRAIL_LENGTH)

    def append(self, stamp: float, box: Box | None) -> None:
        if box or (self._entries and self._entries[-1][1]):
            self._entries.append((stamp, box))

    def clear(self) -> None:
        self._entries.clear()

    def box_at(self, stamp: float) -> Box | None:
        """Return the box in the last frame up to a stamp, or None if the target was not in view."""
        return next((box for when, box in reversed(self._entries) if when <= stamp), None)

    def nearest(self, stamp: float) -> tuple[float, Box] | None:
        """Return the stamp and the box of the sighting that is nearest in time, if there is one."""
        sightings = [(when, box) for when, box in reversed(self._entries) if box]
        return min(sightings, key=lambda each: abs(each[0] - stamp), default=None)


@dataclass(eq=False)
class Record:
    """One row of the table of targets. It is made anew whenever its target starts or restarts."""

    target: Target
    serial: int
    class_id: str = ""
    frames: int = 0
    """The frames since the start, apart from those that the target caught up through."""
    poor_detections: int = 0
    """The detections in a row that matched the target but fitted its box poorly."""
    trail: Trail = field(default_factory=Trail)

    @property
    def estimate(self) -> Estimate:
        return self.target.estimate

    @property
    def likely_box(self) -> Box | None:
        estimate = self.target.estimate
        return estimate.box if estimate.is_likely else None


def catch_up(
    loop: TrackingLoop,
    record: Record,
    first: Frame,
    later: Iterable[Frame],
    others: Iterable[Record],
    max_gap: float,
) -> None:
    """Take a target that has just started on `first` through the frames that have come since.

    The other targets are already at the last of those frames, and are not changed. Their trails say
    where they were, so the new target meets them as if it had been added on time. It is compared
    with each at the first moment when both have a box. If they are on one object then, they may
    share it from there on. Otherwise each keeps off the other's place. Frames that are more than
    `max_gap` seconds apart have a break between them.
    """
    target, undecided = record.target, set(others)
    competitors: list[Record] = []

    def compare(box_of: Callable[[Record], Box | None]) -> None:
        for other in list(undecided):
            if box := box_of(other):
                undecided.remove(other)
                if overlap(box, target.estimate.box) > SAME_OBJECT:
                    target.duplicates.add(other.target)
                else:
                    competitors.append(other)

    def box_then(other: Record) -> Box | None:
        return None if frame.stamp is None else other.trail.box_at(frame.stamp)

    frame = first
    compare(box_then)
    for following in map(as_frame, later):
        if following.size != first.size:
            raise ValueError("the frames to catch up through must have the first one's size")
        interval, frame = Interval.between(frame.stamp, following.stamp, max_gap), following
        if interval.is_break:
            target.lose()
        occupied = [box for other in competitors if (box := box_then(other))]
        loop.step([target], frame, interval.motion_seconds, occupied, searches=False)
        record.trail.append(frame.stamp or 0.0, record.likely_box)
        compare(box_then)
    compare(lambda other: other.likely_box)


def catch_up_frames(missed: Sequence[Callable[[], Frame]], current: Frame) -> Iterator[Frame]:
    """Choose the frames for a late target to catch up through, ending with the current one.

    `missed` has a function that reads each frame between the target's first and the current one.
    The chosen ones are evenly spaced. Those that are broken or have another size are skipped.
    """
    behind = len(missed) + 1
    steps = min(behind, MAX_CATCH_UP)
    for step in range(1, steps):
        with suppress(ValueError):
            if (frame := missed[behind * step // steps - 1]()).size == current.size:
                yield frame
    yield current
