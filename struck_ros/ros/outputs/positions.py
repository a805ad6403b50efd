"""Bearings, 3D positions and TF frames. Depth is read on a thread that boxes do not wait for."""

from __future__ import annotations

import os
import re
import threading
from collections import deque
from collections.abc import Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from typing import NamedTuple

import numpy as np
from diagnostic_msgs.msg import DiagnosticStatus
from sensor_msgs.msg import CameraInfo, Image
from std_msgs.msg import Header
from tf2_msgs.msg import TFMessage
from vision_msgs.msg import Detection3DArray

from struck_ros.errors import cause
from struck_ros.ros.endpoints import Endpoints
from struck_ros.ros.inputs.camera import camera_info_topic, image_topic, is_remapped
from struck_ros.ros.inputs.history import DecodedImage, ImageHistory, ReceivedImage
from struck_ros.ros.inputs.subscription import TOLERATED_DROPS, SensorSubscription
from struck_ros.ros.messages import OK, WARN, TrackPosition, positions_message, status, tf_message
from struck_ros.ros.parameters import Parameters
from struck_ros.ros.priority import TrackingPriority
from struck_ros.ros.transport import profile_advice
from struck_ros.sources.readers.pixels import decode_raw
from struck_ros.spatial.depth import DepthEstimator
from struck_ros.spatial.lens import Lens
from struck_ros.targets.results import Result, Track

MAX_DELAY = 1.0  # seconds, of either stream behind the other
_MAX_BYTES = 64 * 2**20
_MAX_FRAMES = 240

_DEPTH_ENCODINGS = "16UC1", "mono16", "32FC1"
_TF_DEPTH = 100  # as tf2's broadcaster has it


class TrackedFrame(NamedTuple):
    """One frame's tracks, with all that is needed to place them once its depth image is here."""

    header: Header
    stamp: float
    size: tuple[int, ...]
    lens: Lens
    targets: list[Track]
    estimators: dict[int, DepthEstimator]  # by the tracks' serial numbers


class DepthSynchronizer:
    """Pairs tracked frames with their depth images, whichever of the two comes first."""

    def __init__(self) -> None:
        self.depths = ImageHistory(_MAX_BYTES, MAX_DELAY)
        self._frames: deque[TrackedFrame] = deque(maxlen=_MAX_FRAMES)

    def append(self, frame: TrackedFrame) -> None:
        while self._frames and not 0 <= frame.stamp - self._frames[0].stamp <= MAX_DELAY:
            self._frames.popleft()
        self._frames.append(frame)

    def take(self, tolerance: float) -> tuple[TrackedFrame, ReceivedImage] | None:
        """The newest frame whose depth is here. Older frames are given up."""
        pair, depths = None, self.depths.frames
        # While the newest depth is well before a frame, a nearer one may still come.
        while self._frames and depths and self._frames[0].stamp <= depths[-1].stamp + tolerance / 4:
            frame = self._frames.popleft()
            depth = min(reversed(depths), key=lambda each: abs(each.stamp - frame.stamp))
            if abs(depth.stamp - frame.stamp) <= tolerance:
                pair = frame, depth
        return pair


class PositionPublisher:
    """Listens to `camera_info` and `depth`, and publishes where the targets are in space."""

    def __init__(
        self, endpoints: Endpoints, settings: Parameters, priority: TrackingPriority
    ) -> None:
        node = endpoints.node
        self._settings, self._priority, self._warn = settings, priority, endpoints.warn
        self._prefix = node.get_fully_qualified_name()[1:]
        self._is_named_rectified = bool(re.search(r"[/_]rect(ified)?([/_]|$)", image_topic(node)))
        self._expects_depth = is_remapped(node, "depth")
        self._info: CameraInfo | None = None
        self._lens_fault = self._depth_fault = ""
        self._offered = self._paired = 0  # frames, since the last diagnosis
        self._stamp, self._has_frames = 0.0, False
        self._estimators: dict[int, DepthEstimator] = {}
        self._lock = threading.Lock()  # guards the next two
        self._synchronizer = DepthSynchronizer()
        self._job: Future[None] | None = None

        self._bearings = endpoints.publisher(Detection3DArray, "~/bearings")
        self._places = endpoints.publisher(Detection3DArray, "~/tracks_3d")
        self._frames = endpoints.publisher(TFMessage, "/tf", _TF_DEPTH)
        self._infos = SensorSubscription(
            endpoints, CameraInfo, camera_info_topic(node), self._on_info
        )
        self._depths = SensorSubscription(endpoints, Image, "depth", self._on_depth)
        self._reader = ThreadPoolExecutor(1, "depth")
        endpoints.on_close(self._reader.shutdown)

    def offer(self, frame: DecodedImage, result: Result) -> None:
        """Publish a frame's bearings now, and its positions once its depth is here."""
        self._has_frames = True
        if not (info := self._info):
            return
        targets, serials = result.likely, [track.serial for track in result.tracks]
        self._estimators = {
            each: self._estimators.get(each) or DepthEstimator() for each in serials
        }
        header, size = frame.arrival.message.header, frame.image.shape[1::-1]
        choice = self._settings.options.calibration
        try:
            _check_same_camera("camera_info", info.header, header)
            is_rectified = self._is_named_rectified if choice == "auto" else choice == "rectified"
            lens, self._lens_fault = Lens(info, size, is_rectified), ""
        except ValueError as error:
            self._lens_fault = str(error)
            return
        if self._bearings.get_subscription_count():
            rays = (
                TrackPosition(target, lens.direction(target.estimate.box)) for target in targets
            )
            self._bearings.publish(positions_message(header, filter(_is_finite, rays)))
        with self._lock:
            self._offered, self._stamp = self._offered + 1, frame.arrival.stamp
            if self._stamp:
                seen = TrackedFrame(header, self._stamp, size, lens, targets, self._estimators)
                self._synchronizer.append(seen)
            if self._synchronizer.depths.frames:
                self._schedule()

    def diagnose(self) -> DiagnosticStatus:
        depths, has_bearings = self._synchronizer.depths.frames, self._info and not self._lens_fault
        if depths and self._offered and not self._paired:
            self._depth_fault = self._why_unpaired(depths[-1])
        lost = self._depths.newly_lost()
        gaps = lost > TOLERATED_DROPS * self._offered and self._paired
        share = min(self._paired / max(self._offered, 1), 1)
        self._offered = self._paired = 0
        if not self._info:
            fault = self._infos.mismatch() or f"no camera_info on {self._infos.topic}"
        elif has_bearings and not depths:
            fault = self._depths.mismatch() or f"no depth on {self._depths.topic}"
        else:
            fault = self._lens_fault or self._depth_fault
        # To those who want only boxes, an uncalibrated camera with no depth is no trouble.
        is_wanted = depths or self._expects_depth or self._places.get_subscription_count()
        is_wanted = is_wanted or (not has_bearings and self._bearings.get_subscription_count())
        text = (
            f"{'no 3D' if has_bearings else 'no bearings or 3D'}: {fault}" if fault else "running"
        )
        if gaps and not fault:
            fault = text = f"the transport lost {lost} depth images: {profile_advice(os.environ)}"
        # With no images, that is the thing to say.
        if is_trouble := fault and is_wanted and self._has_frames:
            self._warn("3d", text)
        figures = {"share_with_depth": f"{share:.2f}", "depth_lost_in_transport": self._depths.lost}
        return status(WARN if is_trouble else OK, "3d", text, **figures)

    def _why_unpaired(self, newest: ReceivedImage) -> str:
        if not self._stamp:
            return "the images have no stamps to pair depth by"
        lag = self._stamp - newest.stamp
        return f"no depth within depth_tolerance of the images; the newest is {abs(lag):.3f} s " + (
            "behind" if lag > 0 else "ahead"
        )

    def _on_info(self, message: CameraInfo) -> None:
        self._info = message

    def _on_depth(self, message: Image) -> None:
        with self._lock:
            self._synchronizer.depths.append(ReceivedImage.of(message))
            self._schedule()

    def _schedule(self) -> None:
        # A job that has yet to start will take the newest pair, so none need queue behind it.
        if not self._job or self._job.running() or self._job.done():
            self._job = self._reader.submit(self._locate)

    def _locate(self) -> None:
        with self._lock:
            pair = self._synchronizer.take(self._settings.options.depth_tolerance)
        if not pair:
            return
        self._priority.give_way()
        try:
            self._depth_fault = self._publish(*pair)
        except Exception as error:  # The executor would keep it silent.
            self._depth_fault = cause(error)
        self._paired += 1

    def _publish(self, frame: TrackedFrame, depth: ReceivedImage) -> str:
        """Returns what is missing from what it published, if anything."""
        places = list(filter(_is_finite, _places(frame, _depth_pixels(depth.message, frame))))
        self._places.publish(positions_message(frame.header, places))
        if not frame.header.frame_id:
            return "the images have no frame_id, so the targets get no TF frames"
        if places:
            self._frames.publish(tf_message(frame.header, self._prefix, places))
        missing = {target.id for target in frame.targets} - {each.target.id for each in places}
        return f"no depth of its own for target {', '.join(sorted(missing))}" if missing else ""


def _places(frame: TrackedFrame, depth: np.ndarray) -> Iterator[TrackPosition]:
    for target in frame.targets:
        box = target.estimate.box
        if metres := frame.estimators[target.serial].measure(depth, box, frame.stamp):
            position, size = frame.lens.place(box, metres)
            yield TrackPosition(target, position, (*size, min(size)))


def _depth_pixels(message: Image, frame: TrackedFrame) -> np.ndarray:
    if message.encoding not in _DEPTH_ENCODINGS:
        raise ValueError(f"depth must be 16UC1 or 32FC1; got {message.encoding!r}")
    if (message.width, message.height) != frame.size:
        sizes = "{}x{}, but the image is {}x{}".format(message.width, message.height, *frame.size)
        raise ValueError(f"the depth is {sizes}; use depth that is aligned to the image")
    _check_same_camera("the depth", message.header, frame.header)
    return decode_raw(message)[..., 0]


def _check_same_camera(name: str, header: Header, image: Header) -> None:
    theirs, ours = header.frame_id.lstrip("/"), image.frame_id.lstrip("/")
    if theirs and ours and theirs != ours:
        raise ValueError(f"{name} is in the frame {theirs}, but the image is in {ours}")


def _is_finite(place: TrackPosition) -> bool:
    return bool(np.isfinite(list(place.position)).all())
