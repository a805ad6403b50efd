"""Requests to start a target: which frames each applies to, their queue, and those from clicks."""

from __future__ import annotations

import math
import time
from collections import deque
from collections.abc import Callable, Iterable, Sequence
from functools import partial
from typing import NamedTuple

from struck_ros.geometry import Box, as_box
from struck_ros.ros.inputs.history import DecodedImage, ReceivedImage
from struck_ros.ros.selection import Selects
from struck_ros.targets.detections import Detection
from struck_ros.targets.frames import Frame
from struck_ros.targets.records import catch_up_frames

_MAX_AHEAD = 2.0  # seconds that a request may be ahead of the newest frame
_TOLERANCE = 0.1  # seconds to the nearest frame, should the very one have been lost in transport

MAX_WAITING = 256
_MAX_DETECTION_MESSAGES = 60

_CLICK_TIMEOUT = 10.0  # seconds, so that a forgotten click does not start the next box


class RequestOutcome(NamedTuple):
    """The answer to a request, for `~/status`. An empty `refusal` means that it was done."""

    action: str
    id: str
    refusal: str = ""
    detail: str = ""
    """What was done, in words, for a service's caller."""


class Detections(NamedTuple):
    """One message from a detector."""

    stamp: float
    found: Sequence[Detection]  # best first


class AddRequest(NamedTuple):
    """A request to start or restart a target."""

    id: str
    box: Box
    stamp: float = 0.0
    """The stamp of the box's frame. Zero means the newest when it was made, or else the first."""
    class_id: str = ""
    made: float = 0.0
    """When it was made, on the monotonic clock. Zero means before any image."""
    selects: Selects = Selects.NEVER
    action: str = "add"
    """What its answer is called: `add`, or `pick`, which starts no second target on one object."""
    image: ReceivedImage | None = None
    """The box's frame, for a request that may have outlasted the history."""
    is_detected: bool = False
    """Whether a detector gave the box, which then restarts only a target that it looks like."""

    def frames(
        self,
        history: Sequence[ReceivedImage],
        current: DecodedImage,
        read: Callable[[ReceivedImage], Frame],
    ) -> tuple[Frame, Iterable[Frame]]:
        """Return the frame to start on, and those to catch up through.

        The later ones are decoded as they are asked for, so that a refusal is quick.
        """
        arrivals = [each for each in history if each.received < current.arrival.received]
        arrivals.append(current.arrival)
        if self.image and self.image.received < arrivals[0].received:
            arrivals.insert(0, self.image)
        while (start := self._start(arrivals)) < len(arrivals) - 1:
            try:
                first = read(arrivals[start])
            except ValueError:
                del arrivals[start]
                continue
            if first.size != current.frame.size:
                raise ValueError("the image size has changed since the frame with that stamp")
            missed = [partial(read, each) for each in arrivals[start + 1 : -1]]
            return first, catch_up_frames(missed, current.frame)
        return current.frame, ()

    def _start(self, arrivals: Sequence[ReceivedImage]) -> int:
        if self.made and not self.stamp:
            # Take the frame that was newest when it was made, since the object has moved since.
            earlier = sum(each.received <= self.made for each in arrivals)
            if not earlier:
                raise ValueError("the frame that it was made for has left the history")
            return earlier - 1
        # Among equal stamps, a request made before any image takes the first, others the newest.
        indices = range(len(arrivals))[:: -1 if self.made else 1]
        start = min(indices, key=lambda index: abs(arrivals[index].stamp - self.stamp))
        if self.made and abs(arrivals[start].stamp - self.stamp) > _TOLERANCE:
            first, last = arrivals[0].stamp, arrivals[-1].stamp
            raise ValueError(
                f"no frame stamped {self.stamp:.3f} is in the history, which runs from "
                f"{first:.3f} to {last:.3f}; a zero stamp means the newest"
            )
        return start


def is_due(stamp: float, newest: ReceivedImage) -> bool:
    """False while the frame with this stamp is still to come."""
    return not (newest.stamp and 0 < stamp - newest.stamp <= _MAX_AHEAD)


class RequestQueue:
    """The requests and detections that wait for their frame or for their turn.

    Users' requests go first. A detector's are replaced by those of its next message.
    """

    def __init__(self) -> None:
        self.detections: deque[Detections] = deque(maxlen=_MAX_DETECTION_MESSAGES)
        self.detected: list[AddRequest] = []
        self._asked: list[AddRequest] = []

    def add(self, requests: Sequence[AddRequest]) -> int:
        """Queue users' requests, and return how many there was no room for."""
        room = MAX_WAITING - len(self._asked)
        self._asked += requests[:room]
        return len(requests[room:])

    def cancel(self, chosen: Callable[[AddRequest], bool]) -> list[AddRequest]:
        """Drop these requests, and return those of them that were users'."""
        cancelled = list(filter(chosen, self._asked))
        self._asked = [each for each in self._asked if not chosen(each)]
        self.detected = [each for each in self.detected if not chosen(each)]
        return cancelled

    def select(self, id: str) -> bool:
        """Have the waiting request for this id select its target. False if there is none."""
        self._asked = [
            each._replace(selects=Selects.ALWAYS) if each.id == id else each for each in self._asked
        ]
        return any(each.id == id for each in self._asked)

    def has_work(self, newest: ReceivedImage) -> bool:
        stamps = [each.stamp for each in self._asked] + [each.stamp for each in self.detections]
        return bool(self.detected) or any(is_due(stamp, newest) for stamp in stamps)

    def take_request(self, newest: ReceivedImage) -> AddRequest | None:
        for index, request in enumerate(self._asked):
            if is_due(request.stamp, newest):
                return self._asked.pop(index)
        return self.detected.pop(0) if self.detected else None

    def take_detections(self, newest: ReceivedImage) -> Detections | None:
        """Return the last message whose frame has come, and drop the earlier ones."""
        taken = None
        while any(is_due(each.stamp, newest) for each in self.detections):
            taken = self.detections.popleft()
        return taken


class CornerClicks:
    """Turns two clicks on opposite corners into a box."""

    def __init__(self) -> None:
        self._first: tuple[float, float, float] | None = None  # x, y and when

    @property
    def corner(self) -> tuple[float, float] | None:
        """The click that waits for its second."""
        first = self._first
        return first[:2] if first and time.monotonic() - first[2] < _CLICK_TIMEOUT else None

    def click(self, x: float, y: float) -> Box | None:
        if not (math.isfinite(x) and math.isfinite(y)):
            return None
        corner = self.corner
        self._first = None if corner else (x, y, time.monotonic())
        return as_box((*corner, x - corner[0], y - corner[1])) if corner else None
