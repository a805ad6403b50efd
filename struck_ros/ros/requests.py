"""Requests to start a target, and which frames each one applies to."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from functools import partial
from typing import NamedTuple

from struck_ros.geometry import Box
from struck_ros.ros.history import Arrival, Decoded
from struck_ros.targets.detections import Detection
from struck_ros.targets.frames import Frame
from struck_ros.targets.records import catch_up_frames

_MAX_LEAD = 2.0  # seconds that a request may be ahead of the newest frame
_TOLERANCE = 0.1  # seconds to the nearest frame, should the very one have been lost in transport


class Outcome(NamedTuple):
    action: str
    id: str
    refusal: str = ""


class Detections(NamedTuple):
    """One message from a detector."""

    stamp: float
    found: Sequence[Detection]  # best first


class AddRequest(NamedTuple):
    id: str
    box: Box
    stamp: float = 0.0  # seconds; zero means the newest frame when it was made, or else the first
    class_id: str = ""
    made: float = 0.0  # on the monotonic clock; zero if that was before any image

    def frames(self, history: Sequence[Arrival], current: Decoded) -> tuple[Frame, Iterable[Frame]]:
        """Return the frame to start on, and those to catch up through.

        The later ones are decoded as they are asked for, so that a refusal is quick.
        """
        arrivals = [each for each in history if each.received < current.arrival.received]
        arrivals.append(current.arrival)
        while (start := self._start(arrivals)) < len(arrivals) - 1:
            try:
                first = _read(arrivals[start])
            except ValueError:
                del arrivals[start]
                continue
            if first.size != current.frame.size:
                raise ValueError("the image size has changed since the frame with that stamp")
            missed = [partial(_read, each) for each in arrivals[start + 1 : -1]]
            return first, catch_up_frames(missed, current.frame)
        return current.frame, ()

    def _start(self, arrivals: Sequence[Arrival]) -> int:
        if self.made and not self.stamp:
            # Not the frame that is newest when its turn comes: the object may have moved by then.
            earlier = sum(each.received <= self.made for each in arrivals)
            if not earlier:
                raise ValueError("the frame that it was made for has left the history")
            return earlier - 1
        # Of frames equally near, the first for an early request and the newest for any other.
        indices = range(len(arrivals))[:: -1 if self.made else 1]
        start = min(indices, key=lambda index: abs(arrivals[index].stamp - self.stamp))
        if self.made and abs(arrivals[start].stamp - self.stamp) > _TOLERANCE:
            first, last = arrivals[0].stamp, arrivals[-1].stamp
            raise ValueError(
                f"no frame stamped {self.stamp:.3f} is in the history, which runs from "
                f"{first:.3f} to {last:.3f}; a zero stamp means the newest"
            )
        return start


def _read(arrival: Arrival) -> Frame:
    return Decoded.of(arrival).frame


def is_due(stamp: float, newest: Arrival) -> bool:
    """False while the frame with this stamp is still to come."""
    return not (newest.stamp and 0 < stamp - newest.stamp <= _MAX_LEAD)
