"""Bearings, positions, TF frames and filtered states, on a thread that boxes do not wait for."""

from __future__ import annotations

import os
import threading
from collections import deque
from collections.abc import Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from typing import NamedTuple

import numpy as np
from diagnostic_msgs.msg import DiagnosticStatus
from std_msgs.msg import Header
from tf2_msgs.msg import TFMessage
from vision_msgs.msg import Detection3DArray

from struck_ros.errors import cause
from struck_ros.ros.endpoints import Endpoints
from struck_ros.ros.inputs.history import DecodedImage
from struck_ros.ros.inputs.spatial import TF_DEPTH, SpatialInputs
from struck_ros.ros.inputs.subscription import TOLERATED_DROPS
from struck_ros.ros.messages import OK, WARN, Placement, positions_message, status, tf_message
from struck_ros.ros.outputs.target import TargetPublisher
from struck_ros.ros.parameters import Parameters
from struck_ros.ros.priority import TrackingPriority
from struck_ros.ros.selection import Selection
from struck_ros.ros.transport import profile_advice
from struck_ros.spatial.camera import Camera
from struck_ros.spatial.localizer import MAX_DELAY, Localizer, TrackPosition
from struck_ros.spatial.transforms import MissingTransformError, transformed
from struck_ros.targets.results import Result, Track

_MAX_FRAMES = 240  # that may wait for depth, and for TF


class TrackedFrame(NamedTuple):
    """One frame's tracks, with all that is needed to place them once its depth and TF are here."""

    header: Header
    """The image's stamp, with the camera's frame."""
    stamp: float
    camera: Camera
    tracks: list[Track]
    pose: np.ndarray | None
    """The camera's pose, as far as it was known when the frame was tracked."""


MeasuredFrame = tuple[TrackedFrame, list[TrackPosition]]


class PositionPublisher:
    """Publishes where the targets are in space, and tells the tracker where they should be next.

    A frame is measured once its depth has come, and filtered once TF has reached its stamp. The
    selected target is published then, or as a prediction when the next frame comes first.
    """

    def __init__(
        self,
        endpoints: Endpoints,
        settings: Parameters,
        priority: TrackingPriority,
        inputs: SpatialInputs,
        selection: Selection,
    ) -> None:
        self._settings, self._priority, self._warn = settings, priority, endpoints.warn
        self._inputs, self._selection, self._localizer = inputs, selection, Localizer()
        self._prefix = endpoints.node.get_fully_qualified_name()[1:]
        self._depth_fault = self._tf_fault = self._last_tf_error = ""
        self._offered = self._measured = self._filtered = 0  # frames, since the last diagnosis
        self._has_frames, self._frame_id = False, ""
        self._lock = threading.Lock()  # guards the next three
        self._newest: deque[TrackedFrame] = deque(maxlen=2)
        self._unmeasured: deque[TrackedFrame] = deque(maxlen=_MAX_FRAMES)
        self._job: Future[None] | None = None
        self._unfiltered: deque[MeasuredFrame] = deque(maxlen=_MAX_FRAMES)
        self._last_filtered: TrackedFrame | None = None
        self._last_published: TrackedFrame | None = None

        self._bearings = endpoints.publisher(Detection3DArray, "~/bearings")
        self._places = endpoints.publisher(Detection3DArray, "~/tracks_3d")
        self._frames = endpoints.publisher(TFMessage, "/tf", TF_DEPTH)
        self._target = TargetPublisher(endpoints)
        self._thread = ThreadPoolExecutor(1, "positions")
        endpoints.on_close(self._thread.shutdown)
        inputs.on_depth, inputs.on_transforms = self._schedule, self._on_transforms

    def expected(self, image: DecodedImage) -> dict[str, tuple[float, float]]:
        """Return the pixel at which each target should be in the frame that is tracked next."""
        pose, stamp = image.frame.camera_pose, image.arrival.stamp
        if pose is None or not (image.camera and self._newest):
            return {}
        return self._localizer.expected(image.camera.lens, stamp, self._newest[-1].tracks, pose)

    def offer(self, image: DecodedImage, result: Result) -> None:
        """Publish a frame's bearings now, and the rest once what it needs is here."""
        original, stamp = image.arrival.message.header, image.arrival.stamp
        self._has_frames, self._frame_id = True, original.frame_id
        if not (camera := image.camera):
            return
        is_renamed = camera.frame_id != original.frame_id
        header = Header(stamp=original.stamp, frame_id=camera.frame_id) if is_renamed else original
        if self._bearings.get_subscription_count():
            turn = camera.mount[:3, :3]
            rays = [
                Placement(t, turn @ camera.lens.direction(t.estimate.box)) for t in result.likely
            ]
            finite = (each for each in rays if np.isfinite(each.position).all())
            self._bearings.publish(positions_message(header, finite))
        frame = TrackedFrame(header, stamp, camera, result.tracks, image.frame.camera_pose)
        with self._lock:
            self._offered += 1
            self._newest.append(frame)
            while self._unmeasured and _is_overdue(self._unmeasured[0], stamp):
                self._unmeasured.popleft()
            if stamp:
                self._unmeasured.append(frame)
        if self._inputs.newest_depth or self._settings.options.target_height:
            self._schedule()

    def diagnose(self) -> DiagnosticStatus:
        inputs, options = self._inputs, self._settings.options
        has_bearings = inputs.rig.info and not inputs.lens_fault
        has_range = inputs.newest_depth or options.target_height
        if has_range and self._offered and not self._measured:
            self._depth_fault = self._why_unmeasured()
        if self._measured:
            self._tf_fault = "" if self._filtered else self._last_tf_error
        lost = inputs.depths.newly_lost()
        has_gaps = lost > TOLERATED_DROPS * self._offered and self._measured
        share = min(self._measured / max(self._offered, 1), 1)
        self._offered = self._measured = self._filtered = 0

        if not inputs.rig.info:
            fault = inputs.infos.mismatch() or f"no camera_info on {inputs.infos.topic}"
        elif has_bearings and not has_range:
            missing = f"no depth on {inputs.depths.topic}, and no target_height"
            fault = inputs.depths.mismatch() or missing
        else:
            fault = inputs.lens_fault or self._depth_fault
        faults = [f"{'no 3D' if has_bearings else 'no bearings or 3D'}: {fault}"] if fault else []
        if self._tf_fault:
            faults.append(f"no state in {options.fixed_frame}: {self._tf_fault}")
        if has_gaps and not faults:
            faults.append(f"the transport lost {lost} depth images: {profile_advice(os.environ)}")

        # To those who want only boxes, an uncalibrated camera with no depth is no trouble.
        is_wanted = (
            has_range
            or inputs.expects_depth
            or options.fixed_frame
            or self._target.is_watched
            or self._places.get_subscription_count()
            or (not has_bearings and self._bearings.get_subscription_count())
        )
        text = "; ".join(faults) or "running"
        # With no images, that is the thing to say.
        if is_trouble := faults and is_wanted and self._has_frames:
            self._warn("3d", text)
        return status(
            WARN if is_trouble else OK,
            "3d",
            text,
            share_with_depth=f"{share:.2f}",
            depth_lost_in_transport=inputs.depths.lost,
            camera_axes=inputs.rig.axes(options, self._frame_id),
            selected=self._selection.id,
        )

    def _why_unmeasured(self) -> str:
        stamp, depth = self._newest[-1].stamp, self._inputs.newest_depth
        if not stamp:
            return "the images have no stamps to pair depth by"
        if not depth:
            return ""
        lag = stamp - depth.stamp
        return f"no depth within depth_tolerance of the images; the newest is {abs(lag):.3f} s " + (
            "behind" if lag > 0 else "ahead"
        )

    def _on_transforms(self) -> None:
        if self._unfiltered:
            self._schedule()

    def _schedule(self) -> None:
        with self._lock:
            # A job that has yet to start will take the newest, so none need queue behind it.
            if not self._job or self._job.running() or self._job.done():
                self._job = self._thread.submit(self._locate)

    def _locate(self) -> None:
        self._priority.give_way()
        try:
            measured = self._measure()
        except Exception as error:  # The executor would keep it silent.
            measured, self._depth_fault = None, cause(error)
        try:
            self._filter()
            self._publish_target()
            if measured:
                self._publish_places(*measured)
        except Exception as error:
            self._warn("positions", f"Could not publish positions: {error!r}")

    def _measure(self) -> MeasuredFrame | None:
        """Place the newest frame whose range can be told by now. Older frames are given up."""
        inputs, options, chosen = self._inputs, self._settings.options, None
        newest, is_by_height = inputs.newest_depth, False
        with self._lock:
            while self._unmeasured:
                stamp = self._unmeasured[0].stamp
                if options.target_height and not (
                    newest and abs(newest.stamp - stamp) <= MAX_DELAY
                ):
                    chosen, is_by_height = self._unmeasured[0], True
                # While the newest depth is well before a frame, a nearer one may still come.
                elif not newest or stamp > newest.stamp + options.depth_tolerance / 4:
                    break
                elif inputs.nearest_depth(stamp):
                    chosen, is_by_height = self._unmeasured[0], False
                self._unmeasured.popleft()
        if not chosen:
            return None
        self._measured += 1
        header, stamp, camera, tracks, pose = chosen
        depth = None if is_by_height else inputs.depth_at(stamp, header.frame_id, camera.lens.size)
        height = options.target_height * is_by_height
        places = self._localizer.measure(camera, stamp, tracks, depth, height, pose)
        self._depth_fault = _why_unplaced(chosen, places, is_by_height)
        self._unfiltered.append((chosen, places))
        return chosen, places

    def _filter(self) -> None:
        """Filter the frames that TF has reached. One that it has passed over is given up."""
        done, options = 0, self._settings.options
        for count, (frame, places) in enumerate(self._unfiltered, 1):
            try:
                pose = self._inputs.rig.pose(options, frame.camera, frame.stamp)
            except MissingTransformError as error:
                self._last_tf_error = str(error)
                done = count if _is_overdue(frame, self._newest[-1].stamp) else done
                continue
            self._localizer.update(frame.stamp, places, pose)
            done, self._last_filtered, self._filtered = count, frame, self._filtered + 1
        for _ in range(done):
            self._unfiltered.popleft()

    def _publish_target(self) -> None:
        with self._lock:
            newest = list(self._newest)
        ready = newest if newest and newest[-1] is self._last_filtered else newest[:-1]
        if not ready or (frame := ready[-1]) is self._last_published:
            return
        self._last_published, id = frame, self._selection.id
        track = next((each for each in frame.tracks if each.id == id), None)
        if track and (state := self._localizer.state(track, frame.stamp)):
            frame_id = self._settings.options.fixed_frame or frame.header.frame_id
            self._target.publish(Header(stamp=frame.header.stamp, frame_id=frame_id), state)

    def _publish_places(self, frame: TrackedFrame, places: Sequence[TrackPosition]) -> None:
        mount, wanted = frame.camera.mount, self._settings.options.target_frames
        placed = [
            Placement(each.track, transformed(mount, each.position), abs(mount[:3, :3]) @ each.size)
            for each in places
        ]
        if self._places.get_subscription_count():
            self._places.publish(positions_message(frame.header, placed))
        if wanted != "all":
            placed = [
                p for p in placed if wanted == "selected" and p.track.id == self._selection.id
            ]
        if placed and frame.header.frame_id:
            self._frames.publish(tf_message(frame.header, self._prefix, placed))


def _is_overdue(frame: TrackedFrame, stamp: float) -> bool:
    return not 0 <= stamp - frame.stamp <= MAX_DELAY


def _why_unplaced(frame: TrackedFrame, places: Sequence[TrackPosition], is_by_height: bool) -> str:
    """Say what is missing from a frame's positions, if anything."""
    if not frame.header.frame_id:
        return "the images have no frame_id, so the targets get no TF frames; set camera_frame"
    likely = {each.id for each in frame.tracks if each.estimate.is_likely}
    missing = ", ".join(sorted(likely - {each.track.id for each in places}))
    lack = (
        "the image does not show the whole height of" if is_by_height else "no depth of its own for"
    )
    return f"{lack} target {missing}" if missing else ""
