"""What /diagnostics says of the camera and the tracking."""

from __future__ import annotations

import os
import time
from collections.abc import Iterator
from dataclasses import replace

from diagnostic_msgs.msg import DiagnosticStatus

from struck_ros.ros.endpoints import Endpoints
from struck_ros.ros.inputs.camera import Camera
from struck_ros.ros.inputs.detector import Detector
from struck_ros.ros.inputs.subscription import TOLERATED_DROPS, name_of
from struck_ros.ros.messages import ERROR, OK, WARN, status
from struck_ros.ros.transport import profile_advice
from struck_ros.ros.worker import FrameCounts
from struck_ros.targets.multi_tracker import MultiTracker

_IMAGE_TYPES = {"sensor_msgs/msg/Image", "sensor_msgs/msg/CompressedImage"}
_SUGGESTIONS = 6  # topics
_GRACE = 3.0  # seconds for discovery, before a missing camera is worth a line in the log

Problem = tuple[bytes, str, str]  # the level, the subject and the text


class TrackingDiagnostics:
    """Reports the rates, and what is wrong with the camera, the transport or the frames."""

    def __init__(
        self,
        endpoints: Endpoints,
        camera: Camera,
        detector: Detector,
        targets: MultiTracker,
    ) -> None:
        self._node, self._warn, self._targets = endpoints.node, endpoints.warn, targets
        self._camera, self._images, self._detector = camera, camera.subscription, detector
        self._before = FrameCounts()
        self._began = self._then = time.monotonic()

    def diagnose(self, counts: FrameCounts, last_failure: str) -> DiagnosticStatus:
        """Return the totals, and the rates and the problems since the last call."""
        counts, now = replace(counts), time.monotonic()
        recent = FrameCounts(
            **{key: vars(counts)[key] - old for key, old in vars(self._before).items()}
        )
        elapsed, self._before, self._then = now - self._then, counts, now
        lost = self._images.newly_lost()
        problems = [
            *self._topic_problems(counts, recent),
            *self._frame_problems(recent, lost, last_failure),
        ]
        for _, subject, text in problems:
            if subject != "silence" or now - self._began > _GRACE:
                self._warn(subject, text)
        return status(
            max((level for level, _, _ in problems), default=OK),
            "tracking",
            "; ".join(text for _, _, text in problems) or "running",
            tracker=self._targets.options.tracker,
            device=self._targets.device,
            placement=self._targets.placement,
            topic=self._images.topic,
            reliability=self._images.reliability.name.lower(),
            input_rate_hz=f"{recent.received / elapsed:.1f}",
            output_rate_hz=f"{recent.processed / elapsed:.1f}",
            latency_ms=f"{1000 * recent.latency / max(recent.processed, 1):.2f}",
            tracker_ms=f"{1000 * recent.tracking / max(recent.processed, 1):.2f}",
            frames_received=counts.received,
            frames_dropped=counts.dropped,
            frames_failed=counts.failed,
            frames_lost_in_transport=self._images.lost,
        )

    def _topic_problems(self, total: FrameCounts, recent: FrameCounts) -> Iterator[Problem]:
        topic, names = self._images.topic, sorted(map(name_of, self._images.publishers()))
        if mismatch := self._images.mismatch():
            yield ERROR, "mismatch", mismatch
        if not total.received:
            hint = "" if mismatch else self._why_silent(names)
            yield WARN, "silence", f"no images yet on {topic}{hint}"
        elif self._camera.has_stopped:
            yield ERROR, "stopped", f"the images on {topic} have stopped{self._why_silent(names)}"
        elif self._camera.is_paused and not recent.received:
            yield WARN, "paused", "paused: simulated time stands still"
        if len(names) > 1:
            yield WARN, "publishers", f"{topic} has {len(names)} publishers: {', '.join(names)}"
        if fault := self._detector.fault():
            yield WARN, "detections", fault

    def _frame_problems(
        self, recent: FrameCounts, lost: int, last_failure: str
    ) -> Iterator[Problem]:
        if recent.failed:
            yield WARN if recent.processed else ERROR, "frames", f"skipping frames: {last_failure}"
        if lost > TOLERATED_DROPS * recent.received:
            text = f"the transport lost {lost} of {lost + recent.received} frames"
            yield WARN, "transport", f"{text}: {profile_advice(os.environ)}"
        if recent.dropped > TOLERATED_DROPS * recent.received:
            text = f"falling behind: dropped {recent.dropped} of {recent.received} frames"
            yield WARN, "behind", text

    def _why_silent(self, publishers: list[str]) -> str:
        if publishers:
            advice = profile_advice(os.environ)
            return f": if {publishers[0]} is sending, the transport loses them, so {advice}"
        own = f"{self._node.get_fully_qualified_name()}/"
        topics = [
            name
            for name, types in self._node.get_topic_names_and_types()
            if _IMAGE_TYPES & set(types)
            and not name.startswith(own)
            and self._node.count_publishers(name)
        ]
        others = f" (there are images on {', '.join(topics[:_SUGGESTIONS])})" if topics else ""
        return f": it has no publisher{others}"
