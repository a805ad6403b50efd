"""The requests and detections that wait for their frame, or for their turn."""

from __future__ import annotations

from collections import deque
from collections.abc import Callable, Sequence

from struck_ros.ros.history import Arrival
from struck_ros.ros.requests import AddRequest, Detections, is_due

MAX_WAITING = 256
_MAX_DETECTION_MESSAGES = 60


class Backlog:
    """Users' requests go first. The detector's give way to those of its next message."""

    def __init__(self) -> None:
        self.detections: deque[Detections] = deque(maxlen=_MAX_DETECTION_MESSAGES)
        self.detected: list[AddRequest] = []
        self._asked: list[AddRequest] = []

    def add(self, requests: Sequence[AddRequest]) -> int:
        """Returns how many there was no room for."""
        room = MAX_WAITING - len(self._asked)
        self._asked += requests[:room]
        return len(requests[room:])

    def cancel(self, chosen: Callable[[AddRequest], bool]) -> bool:
        before = len(self._asked)
        self._asked = [each for each in self._asked if not chosen(each)]
        self.detected = [each for each in self.detected if not chosen(each)]
        return len(self._asked) < before

    def has_work(self, newest: Arrival) -> bool:
        stamps = [each.stamp for each in self._asked] + [each.stamp for each in self.detections]
        return bool(self.detected) or any(is_due(stamp, newest) for stamp in stamps)

    def take_request(self, newest: Arrival) -> AddRequest | None:
        for index, request in enumerate(self._asked):
            if is_due(request.stamp, newest):
                return self._asked.pop(index)
        return self.detected.pop(0) if self.detected else None

    def take_detections(self, newest: Arrival) -> Detections | None:
        """The last message whose frame has come; it makes the earlier ones obsolete."""
        taken = None
        while any(is_due(each.stamp, newest) for each in self.detections):
            taken = self.detections.popleft()
        return taken
