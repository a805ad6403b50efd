"""What /diagnostics says."""

from __future__ import annotations

import time
from dataclasses import replace

from diagnostic_msgs.msg import DiagnosticStatus

from struck_ros.ros.camera import Camera
from struck_ros.ros.messages import ERROR, OK, WARN, status
from struck_ros.ros.worker import Counts
from struck_ros.targets.multi_tracker import MultiTracker

_TOLERATED_DROPS = 0.1  # share of the frames received


class Health:
    def __init__(self, name: str, camera: Camera, targets: MultiTracker) -> None:
        self._name, self._camera, self._targets = name, camera, targets
        self._before, self._then = Counts(), time.monotonic()
        self.last_failure = ""

    def status(self, counts: Counts, camera_stopped: bool) -> DiagnosticStatus:
        """The rates and the trouble since the last call, and the totals."""
        counts, now = replace(counts), time.monotonic()
        recent = Counts(**{key: vars(counts)[key] - old for key, old in vars(self._before).items()})
        elapsed, self._before, self._then = now - self._then, counts, now
        level, text = self._verdict(counts, recent, camera_stopped)
        return status(
            level,
            f"{self._name}: tracking",
            text,
            tracker=self._targets.options.tracker,
            device=self._targets.device,
            topic=self._camera.topic,
            reliability=self._camera.reliability.name.lower(),
            input_rate_hz=f"{recent.received / elapsed:.1f}",
            output_rate_hz=f"{recent.processed / elapsed:.1f}",
            latency_ms=f"{1000 * recent.latency / max(recent.processed, 1):.1f}",
            frames_received=counts.received,
            frames_dropped=counts.dropped,
            frames_failed=counts.failed,
        )

    def _verdict(self, total: Counts, recent: Counts, camera_stopped: bool) -> tuple[bytes, str]:
        topic = self._camera.topic
        if not total.received:
            types = ", ".join(sorted({each.topic_type for each in self._camera.publishers}))
            return WARN, f"no images yet on {topic}; its publishers send: {types or 'none found'}"
        if camera_stopped:
            return ERROR, f"the images on {topic} have stopped"
        if recent.failed:
            return WARN if recent.processed else ERROR, f"skipping frames: {self.last_failure}"
        if recent.dropped > _TOLERATED_DROPS * recent.received:
            return WARN, f"falling behind: dropped {recent.dropped} of {recent.received} frames"
        return OK, "running"
