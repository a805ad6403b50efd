"""The tracker node: its parameters and topics. The work happens in `worker`."""

from __future__ import annotations

import time
from contextlib import ExitStack
from typing import Any

from diagnostic_msgs.msg import DiagnosticArray
from rclpy.clock import Clock, ClockType
from rclpy.node import Node
from std_msgs.msg import Header, String
from std_srvs.srv import Trigger
from vision_msgs.msg import Detection2DArray

from struck_ros.geometry import as_box
from struck_ros.ros import messages
from struck_ros.ros.camera import Camera
from struck_ros.ros.health import Health
from struck_ros.ros.options import NodeOptions
from struck_ros.ros.pictures import Pictures
from struck_ros.ros.process import declare_options, spin
from struck_ros.ros.requests import AddRequest
from struck_ros.ros.worker import Outcome, Processed, Worker
from struck_ros.sources.messages import seconds, upright_box
from struck_ros.targets.multi_tracker import MultiTracker

_DEPTH = 10
_REQUEST_DEPTH = 100
_WATCH_INTERVAL = 0.1  # seconds
_WARNING_INTERVAL = 5.0


class TrackerNode(Node):
    def __init__(self) -> None:
        self._threads = ExitStack()
        super().__init__("tracker")
        self._options = options = declare_options(self, NodeOptions)
        self._targets = MultiTracker(**options.for_tracker())
        self._targets.warm_up()
        self._header = Header()
        self._last_image_at: float | None = None
        self._camera_stopped = False

        self._tracks = self.create_publisher(Detection2DArray, "~/tracks", _DEPTH)
        self._status = self.create_publisher(DiagnosticArray, "~/status", _DEPTH)
        self._diagnostics = self.create_publisher(DiagnosticArray, "/diagnostics", _DEPTH)
        self._pictures = Pictures(self, options.picture_rate)
        self._threads.callback(self._pictures.stop)
        self._worker = Worker(self._targets, self)
        self._threads.callback(self._worker.stop)
        if options.box:
            self._worker.add([AddRequest("", as_box(options.box), 0.0)])

        self.create_subscription(Detection2DArray, "~/add_targets", self._on_add, _REQUEST_DEPTH)
        self.create_subscription(String, "~/remove_target", self._on_remove, _REQUEST_DEPTH)
        self.create_service(Trigger, "~/reset", self._on_reset)
        self._camera = Camera(self, options.image_transport, self._on_image)
        self._health = Health(self.get_fully_qualified_name()[1:], self._camera, self._targets)
        # On the steady clock, so that both go on while simulated time stands still.
        steady = Clock(clock_type=ClockType.STEADY_TIME)
        self.create_timer(_WATCH_INTERVAL, self._watch_camera, clock=steady)
        self.create_timer(1.0, self._publish_diagnostics, clock=steady)
        self.get_logger().info(f"Ready: {options.tracker} on {self._targets.device}")

    def destroy_node(self) -> None:
        self._threads.close()
        super().destroy_node()

    def report(self, frame: Processed | None, outcomes: list[Outcome]) -> None:
        estimates = self._targets.estimates
        if frame:
            self._header = frame.arrival.message.header
            self._tracks.publish(messages.tracks_message(self._header, estimates))
        statuses = [messages.target_status(id, estimate) for id, estimate in estimates.items()]
        for action, id, refusal in outcomes:
            level = messages.ERROR if refusal else messages.OK
            statuses.append(messages.status(level, f"request {action}", refusal or "done", id=id))
        self._status.publish(DiagnosticArray(header=self._header, status=statuses))
        if refusals := [
            f"{action} {id!r}: {refusal}" for action, id, refusal in outcomes if refusal
        ]:
            self.get_logger().warning(f"Refused to {refusals[0]}", throttle_duration_sec=1.0)
        if frame:
            self._pictures.offer(self._header, frame.image, self._targets)

    def fail(self, error: Exception) -> None:
        self._health.last_failure = cause = str(error) or repr(error)
        if self.context.ok():
            text = f"Skipped a frame: {cause}"
            self.get_logger().warning(text, throttle_duration_sec=_WARNING_INTERVAL)

    def _on_image(self, message: Any) -> None:
        self._last_image_at, self._camera_stopped = time.monotonic(), False
        self._worker.receive(message)

    def _on_add(self, message: Detection2DArray) -> None:
        self._worker.add(
            AddRequest(
                detection.id,
                upright_box(detection.bbox),
                seconds(message.header.stamp) or seconds(detection.header.stamp),
            )
            for detection in message.detections
        )

    def _on_remove(self, message: String) -> None:
        self._worker.remove(message.data)

    def _on_reset(self, request: Trigger.Request, response: Trigger.Response) -> Trigger.Response:
        self._worker.reset()
        response.success, response.message = True, "all targets dropped"
        return response

    def _watch_camera(self) -> None:
        self._camera.match_publishers()
        silence = time.monotonic() - self._last_image_at if self._last_image_at else 0.0
        if silence > self._options.camera_timeout and not self._camera_stopped:
            self._camera_stopped = True
            self._worker.lose_all()
            self.get_logger().warning(f"No image on {self._camera.topic} for {silence:.1f} s")

    def _publish_diagnostics(self) -> None:
        status = self._health.status(self._worker.counts, self._camera_stopped)
        header = Header(stamp=self.get_clock().now().to_msg())
        self._diagnostics.publish(DiagnosticArray(header=header, status=[status]))


def main() -> None:
    spin(TrackerNode)


if __name__ == "__main__":
    main()
