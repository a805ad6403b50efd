"""The active node: its inputs, and the parts that they feed."""

from __future__ import annotations

from collections.abc import Callable
from concurrent.futures import Future
from functools import partial

from diagnostic_msgs.msg import DiagnosticStatus
from geometry_msgs.msg import Point, PointStamped
from std_msgs.msg import String
from vision_msgs.msg import Detection2DArray

from struck_ros.geometry import as_box
from struck_ros.ros.endpoints import Endpoints
from struck_ros.ros.inputs.camera import Camera
from struck_ros.ros.inputs.detector import Detector
from struck_ros.ros.inputs.picking import Picker
from struck_ros.ros.inputs.requests import AddRequest, CornerClicks, RequestOutcome
from struck_ros.ros.inputs.spatial import SpatialInputs
from struck_ros.ros.messages import WARN, best_class, stamp_of, status
from struck_ros.ros.outputs.diagnostics import TrackingDiagnostics
from struck_ros.ros.outputs.pictures import PicturePublisher
from struck_ros.ros.outputs.positions import PositionPublisher
from struck_ros.ros.outputs.tracks import TrackPublisher
from struck_ros.ros.parameters import Parameters
from struck_ros.ros.priority import TrackingPriority
from struck_ros.ros.selection import Selection, Selects
from struck_ros.ros.targets_file import TargetsFile
from struck_ros.ros.worker import STOPPED, Worker
from struck_ros.sources.readers.messages import upright_box
from struck_ros.targets.multi_tracker import MultiTracker


class Pipeline:
    """Creates the active node's subscriptions, services and publishers, around one worker."""

    def __init__(
        self,
        endpoints: Endpoints,
        settings: Parameters,
        targets: MultiTracker,
        selection: Selection,
        file: TargetsFile,
    ) -> None:
        self._settings, self._targets, self._selection = settings, targets, selection
        self._file, self._clicks, priority = file, CornerClicks(), TrackingPriority()
        spatial = SpatialInputs(endpoints, settings)
        self._positions = PositionPublisher(endpoints, settings, priority, spatial, selection)
        pictures = PicturePublisher(endpoints, settings, priority, self._clicks)
        self._tracks = TrackPublisher(endpoints, self._positions, pictures, selection)
        self._worker = worker = Worker(targets, selection, spatial.read, self._tracks, priority)
        endpoints.on_close(worker.stop)
        if settings.options.box and not targets.frame_count:
            worker.add([AddRequest("", as_box(settings.options.box), selects=Selects.IF_NONE)])

        detector = Detector(endpoints, settings, lambda: targets.frame_size, worker.detect)
        self._picker = Picker(endpoints, settings.options, worker, detector)
        endpoints.on_close(self._close)
        endpoints.requests(Detection2DArray, "~/add_targets", self._on_add)
        endpoints.requests(String, "~/remove_target", self._on_remove)
        endpoints.requests(String, "~/select", self._on_select)
        endpoints.requests(PointStamped, "~/pick", self._on_pick)
        endpoints.requests(PointStamped, "~/click", self._on_stamped_click)
        # rqt_image_view names its topic after the one that it shows.
        for shown in ("~/overlay", "~/overlay/compressed"):
            endpoints.requests(Point, f"{shown}_mouse_left", self._on_click)
        endpoints.trigger("~/reset", self._reset)
        for name, job in ("save_targets", self._save), ("load_targets", self._load):
            endpoints.trigger(f"~/{name}", partial(self._serve, name, job))
        camera = Camera(endpoints, settings, targets.cadence, worker.receive, self._on_camera_stop)
        self._diagnostics = TrackingDiagnostics(endpoints, camera, detector, targets)

    def diagnose(self) -> list[DiagnosticStatus]:
        tracking = self._diagnostics.diagnose(self._worker.counts, self._tracks.last_failure)
        unloaded = [status(WARN, "targets_file", self._file.fault)] if self._file.fault else []
        return [tracking, self._positions.diagnose(), *unloaded]

    def _serve(self, name: str, job: Callable[[], str]) -> Future[str]:
        return self._worker.request(name, "", lambda: [RequestOutcome(name, "", detail=job())])

    def _save(self) -> str:
        return self._file.save(self._settings.options.targets_file)

    def _load(self) -> str:
        return self._file.load(self._settings.options.targets_file, self._worker.let_frames_through)

    # Requests that wait are cancelled on arrival, so that those which come later are not.

    def _reset(self) -> Future[str]:
        def reset() -> list[RequestOutcome]:
            self._worker.drop_detections()
            self._targets.clear()
            done = RequestOutcome("reset", "", detail="all targets dropped")
            return [*cancelled, *self._picker.cancel(reason), done]

        reason = "cancelled by a reset"
        cancelled = self._worker.cancel(lambda request: True, reason)
        return self._worker.request("reset", "", reset)

    def _close(self) -> None:
        cancelled = self._worker.cancel(lambda request: True, STOPPED)
        self._worker.request("pick", "", lambda: cancelled + self._picker.cancel(STOPPED))
        self._worker.stop()
        self._picker.close()

    def _on_remove(self, message: String) -> None:
        def remove() -> list[RequestOutcome]:
            if not id:
                raise ValueError("give the id of the target to remove; ~/reset removes all")
            if id in self._targets.ids_to_save or not cancelled:
                self._targets.remove(id)
                self._worker.drop_detections()
            return [*cancelled, RequestOutcome("remove", id)]

        id = message.data
        cancelled = self._worker.cancel(lambda each: bool(id) and each.id == id, "removed")
        self._worker.request("remove", id, remove)

    def _on_select(self, message: String) -> None:
        id = message.data

        def select() -> list[RequestOutcome]:
            if not id or id in self._targets.result():
                self._selection.id = id
            elif not self._worker.select_once_started(id):
                raise ValueError(f"there is no target {id!r}")
            return [RequestOutcome("select", id)]

        self._worker.request("select", id, select)

    def _on_add(self, message: Detection2DArray) -> None:
        self._worker.add(
            [
                AddRequest(
                    each.id,
                    upright_box(each.bbox),
                    stamp_of(message, each),
                    best_class(each)[0],
                    selects=Selects.IF_NONE,
                )
                for each in message.detections
            ]
        )

    def _on_pick(self, message: PointStamped) -> None:
        self._picker.pick(message.point.x, message.point.y, stamp_of(message))

    def _on_stamped_click(self, message: PointStamped) -> None:
        self._on_click(message.point, stamp_of(message))

    def _on_click(self, point: Point, stamp: float = 0.0) -> None:
        if self._settings.options.click_mode == "pick":
            self._picker.pick(point.x, point.y, stamp)
        elif box := self._clicks.click(point.x, point.y):
            # A viewer may stamp a click with its own clock instead of the picture's.
            image = self._worker.image_at(stamp)
            stamp = stamp if image and image.stamp == stamp else 0.0
            self._worker.add([AddRequest("", box, stamp, selects=Selects.ALWAYS)])

    def _on_camera_stop(self) -> None:
        def lose_all() -> list[RequestOutcome]:
            self._targets.lose_all()
            return []

        self._worker.request("lose", "", lose_all)
