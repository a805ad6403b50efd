"""The active node: its inputs, and the parts that they feed."""

from __future__ import annotations

from collections.abc import Callable

from diagnostic_msgs.msg import DiagnosticStatus
from geometry_msgs.msg import Point, PointStamped
from std_msgs.msg import String
from vision_msgs.msg import Detection2DArray

from struck_ros.errors import cause
from struck_ros.geometry import as_box, shape_fault
from struck_ros.ros.endpoints import Endpoints
from struck_ros.ros.inputs.camera import Camera
from struck_ros.ros.inputs.requests import AddRequest, CornerClicks, Detections, RequestOutcome
from struck_ros.ros.inputs.subscription import SensorSubscription
from struck_ros.ros.messages import WARN, best_class, stamp_of, status
from struck_ros.ros.outputs.diagnostics import TrackingDiagnostics
from struck_ros.ros.outputs.pictures import PicturePublisher
from struck_ros.ros.outputs.positions import PositionPublisher
from struck_ros.ros.outputs.tracks import TrackPublisher
from struck_ros.ros.parameters import Parameters
from struck_ros.ros.priority import TrackingPriority
from struck_ros.ros.targets_file import TargetsFile
from struck_ros.ros.worker import Worker
from struck_ros.sources.readers.messages import upright_box
from struck_ros.targets.detections import Detection
from struck_ros.targets.multi_tracker import MultiTracker

_MAX_DETECTIONS = 256  # Of one message, only this many that score best are used.


class Pipeline:
    """Creates the active node's subscriptions, services and publishers, around one worker."""

    def __init__(
        self, endpoints: Endpoints, settings: Parameters, targets: MultiTracker, file: TargetsFile
    ) -> None:
        self._endpoints, self._settings = endpoints, settings
        self._targets, self._file = targets, file
        self._clicks, priority = CornerClicks(), TrackingPriority()
        self._positions = PositionPublisher(endpoints, settings, priority)
        pictures = PicturePublisher(endpoints, settings, priority, self._clicks)
        self._tracks = TrackPublisher(endpoints, self._positions, pictures)
        self._worker = Worker(targets, self._tracks, priority)
        endpoints.on_close(self._worker.stop)
        if settings.options.box and not targets.frame_count:
            self._worker.add([AddRequest("", as_box(settings.options.box))])

        endpoints.requests(Detection2DArray, "~/add_targets", self._on_add)
        endpoints.requests(String, "~/remove_target", self._on_remove)
        endpoints.requests(PointStamped, "~/click", self._on_stamped_click)
        # rqt_image_view names its topic after the one that it shows.
        for shown in ("~/overlay", "~/overlay/compressed"):
            endpoints.requests(Point, f"{shown}_mouse_left", self._on_click)
        self._serve("reset", self._reset)
        self._serve("save_targets", lambda: file.save(settings.options.targets_file))
        self._serve("load_targets", lambda: file.load(settings.options.targets_file))
        detections = SensorSubscription(
            endpoints, Detection2DArray, "detections", self._on_detections
        )
        camera = Camera(endpoints, settings, self._worker.receive, self._on_camera_stop)
        self._diagnostics = TrackingDiagnostics(endpoints, camera, detections, targets)

    def diagnose(self) -> list[DiagnosticStatus]:
        tracking = self._diagnostics.diagnose(self._worker.counts, self._tracks.last_failure)
        unloaded = [status(WARN, "targets_file", self._file.fault)] if self._file.fault else []
        return [tracking, self._positions.diagnose(), *unloaded]

    def _serve(self, name: str, job: Callable[[], str]) -> None:
        """A Trigger service that runs on the worker, and answers with the job's text or error."""

        def run() -> str:
            try:
                text = job()
            except Exception as error:
                self._worker.report(RequestOutcome(name, "", cause(error)))
                raise
            self._worker.report(RequestOutcome(name, ""))
            return text

        self._endpoints.trigger(f"~/{name}", lambda: self._worker.submit(run).result())

    def _reset(self) -> str:
        self._worker.cancel(lambda request: True)
        self._targets.clear()
        return "all targets dropped"

    def _on_add(self, message: Detection2DArray) -> None:
        self._worker.add(
            [
                AddRequest(
                    each.id, upright_box(each.bbox), stamp_of(message, each), best_class(each)[0]
                )
                for each in message.detections
            ]
        )

    def _on_remove(self, message: String) -> None:
        def remove() -> None:
            refusal = ""
            try:
                self._targets.remove(message.data)
            except ValueError as error:
                refusal = "" if was_waiting else str(error)
            self._worker.report(RequestOutcome("remove", message.data, refusal))

        was_waiting = self._worker.cancel(lambda request: request.id == message.data)
        self._worker.submit(remove)

    def _on_click(self, point: Point) -> None:
        self._click(point, 0.0)

    def _on_stamped_click(self, message: PointStamped) -> None:
        # A viewer may stamp a click with its own clock instead of the picture's.
        stamp = stamp_of(message)
        self._click(message.point, stamp if self._worker.has_frame(stamp) else 0.0)

    def _click(self, point: Point, stamp: float) -> None:
        if box := self._clicks.click(point.x, point.y):
            self._worker.add([AddRequest("", box, stamp)])

    def _on_detections(self, message: Detection2DArray) -> None:
        options, found = self._settings.options, []
        for each in sorted(message.detections, key=lambda each: -best_class(each)[1]):
            box, (class_id, score) = upright_box(each.bbox), best_class(each)
            if score >= options.min_detection_score and not shape_fault(box):
                found.append(Detection(box, class_id, options.follows(class_id)))
        if found:
            stamp = stamp_of(message, *message.detections[:1])
            self._worker.detect(Detections(stamp, found[:_MAX_DETECTIONS]))

    def _on_camera_stop(self) -> None:
        def lose_all() -> None:
            self._targets.lose_all()
            self._worker.report()

        self._worker.submit(lose_all)
