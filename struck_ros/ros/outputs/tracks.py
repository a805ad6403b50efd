"""What the node publishes after each frame or request, with the boxes first."""

from __future__ import annotations

from collections.abc import Sequence

from diagnostic_msgs.msg import DiagnosticArray
from std_msgs.msg import Header
from vision_msgs.msg import Detection2DArray

from struck_ros.errors import cause
from struck_ros.ros.endpoints import Endpoints
from struck_ros.ros.inputs.history import DecodedImage
from struck_ros.ros.inputs.requests import RequestOutcome
from struck_ros.ros.messages import ERROR, OK, status, target_status, tracks_message
from struck_ros.ros.outputs.pictures import PicturePublisher
from struck_ros.ros.outputs.positions import PositionPublisher
from struck_ros.ros.selection import Selection
from struck_ros.targets.results import Result

_STATUS_DEPTH = 300  # Each of a burst of requests has a message, and none may be lost.


class TrackPublisher:
    """Publishes `~/tracks` and `~/status`, and then passes the result to the slower outputs."""

    def __init__(
        self,
        endpoints: Endpoints,
        positions: PositionPublisher,
        pictures: PicturePublisher,
        selection: Selection,
    ) -> None:
        self._warn, self._selection = endpoints.warn, selection
        self._positions, self._pictures = positions, pictures
        self._tracks = endpoints.publisher(Detection2DArray, "~/tracks")
        self._status = endpoints.publisher(DiagnosticArray, "~/status", _STATUS_DEPTH)
        self._header = Header()
        self.last_failure = ""

    def wants_insights(self) -> bool:
        return self._pictures.wants_insights()

    def expected(self, image: DecodedImage) -> dict[str, tuple[float, float]]:
        return self._positions.expected(image)

    def report_frame(
        self, frame: DecodedImage, result: Result, outcomes: Sequence[RequestOutcome]
    ) -> None:
        self._header = frame.arrival.message.header
        self._tracks.publish(tracks_message(self._header, result.likely))
        self.report(result, outcomes)
        self._positions.offer(frame, result)
        self._pictures.offer(self._header, frame.frame.image, result, self._selection.id)

    def fail(self, error: Exception) -> None:
        self.last_failure = cause(error)
        self._warn("frames", f"Skipped a frame: {self.last_failure}")

    def report(self, result: Result, outcomes: Sequence[RequestOutcome] = ()) -> None:
        if not (outcomes or self._status.get_subscription_count()):
            return
        statuses = [target_status(each, each.id == self._selection.id) for each in result.tracks]
        for action, id, refusal, _ in outcomes:
            level = ERROR if refusal else OK
            statuses.append(status(level, f"request {action}", refusal or "done", id=id))
            if refusal:
                subject = f"{action} {id!r}" if id else action
                self._warn(action, f"Refused to {subject}: {refusal}")
        self._status.publish(DiagnosticArray(header=self._header, status=statuses))
