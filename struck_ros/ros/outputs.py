"""What the node publishes after each frame or request, with the boxes first."""

from __future__ import annotations

from collections.abc import Sequence

from diagnostic_msgs.msg import DiagnosticArray
from std_msgs.msg import Header
from vision_msgs.msg import Detection2DArray

from struck_ros.errors import cause
from struck_ros.ros.endpoints import Endpoints
from struck_ros.ros.history import Decoded
from struck_ros.ros.locator import Locator
from struck_ros.ros.messages import ERROR, OK, status, target_status, tracks_message
from struck_ros.ros.pictures import Pictures
from struck_ros.ros.requests import Outcome
from struck_ros.ros.roster import Roster

_STATUS_DEPTH = 300  # Each of a burst of requests has a message, and none may be lost.


class Outputs:
    def __init__(
        self, endpoints: Endpoints, roster: Roster, locator: Locator, pictures: Pictures
    ) -> None:
        self._warn, self._roster = endpoints.warn, roster
        self._locator, self._pictures = locator, pictures
        self._tracks = endpoints.publisher(Detection2DArray, "~/tracks")
        self._status = endpoints.publisher(DiagnosticArray, "~/status", _STATUS_DEPTH)
        self._header = Header()
        self.last_failure = ""

    def report(self, frame: Decoded | None, outcomes: Sequence[Outcome] = ()) -> None:
        if frame:
            self._header, seen = frame.arrival.message.header, self._roster.seen()
            self._tracks.publish(tracks_message(self._header, seen))
        self._publish_status(outcomes)
        if frame:
            self._locator.offer(frame, seen)
            self._pictures.offer(self._header, frame.image, self._roster.targets)

    def fail(self, error: Exception) -> None:
        self.last_failure = cause(error)
        self._warn("frames", f"Skipped a frame: {self.last_failure}")

    def _publish_status(self, outcomes: Sequence[Outcome]) -> None:
        statuses = [
            target_status(id, estimate, self._roster.records[id].class_id)
            for id, estimate in self._roster.targets.estimates.items()
        ]
        for action, id, refusal in outcomes:
            level = ERROR if refusal else OK
            statuses.append(status(level, f"request {action}", refusal or "done", id=id))
            if refusal:
                subject = f"{action} {id!r}" if id else action
                self._warn(action, f"Refused to {subject}: {refusal}")
        self._status.publish(DiagnosticArray(header=self._header, status=statuses))
