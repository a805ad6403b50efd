"""A camera and a stopwatch for one node in another process."""

from __future__ import annotations

import mmap
import subprocess
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from itertools import count
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from diagnostic_msgs.msg import DiagnosticArray
from rclpy.executors import SingleThreadedExecutor
from rclpy.node import Node
from rclpy.time import Time
from sensor_msgs.msg import Image
from std_msgs.msg import Header, String
from vision_msgs.msg import Detection2DArray

from struck_ros.geometry import Box
from struck_ros.ros.local import child_node
from struck_ros.ros.messages import box_message, image_message
from struck_ros.sources.messages import decode, nanoseconds
from struck_ros.sources.scene import Scene

_CLIP_FRAMES = 41
_PATIENCE = 600.0  # seconds; a first start compiles, and may download weights
_RESEND_AFTER = 2.0
_DRAINING = 1.0  # seconds for the last frame's answer
_numbers = count()


class Clip:
    """A scene's first frames, made beforehand and played forwards and backwards."""

    period = 2 * (_CLIP_FRAMES - 1)

    def __init__(self, size: tuple[int, int], target_size: tuple[int, int]) -> None:
        self._scene = Scene(size, target_size, _CLIP_FRAMES, hides=False)
        self._messages = [image_message(frame.image, Header()) for frame in self._scene]

    def message(self, index: int) -> Image:
        return self._messages[self._turned(index)]

    def image(self, index: int) -> np.ndarray:
        return decode(self.message(index))

    def box(self, index: int) -> Box:
        return self._scene.box(self._turned(index))

    def _turned(self, index: int) -> int:
        return min(index % self.period, -index % self.period)


class Run(NamedTuple):
    sent: int
    latencies: np.ndarray  # ms from publishing a frame to receiving its boxes
    boxless: int  # answers that held no box
    tracker_ms: float  # the mean, as the node reports it


class Rig(Node):
    def __init__(self, namespace: str, process: subprocess.Popen[bytes], clip: Clip) -> None:
        super().__init__("rig", namespace=namespace)
        self._process, self._clip = process, clip
        self.position = 0.0  # in the clip
        self.answers: dict[tuple[str, str], float] = {}  # when each request was carried out
        self._sent: dict[int, float] = {}  # when each unanswered frame was published, by stamp
        self._latencies: list[float] = []
        self._boxes: list[int] = []
        self._tracker_ms: list[float] = []
        self._images = self.create_publisher(Image, "image", 10)
        self._adds = self.create_publisher(Detection2DArray, "tracker/add_targets", 100)
        self._removals = self.create_publisher(String, "tracker/remove_target", 100)
        self.create_subscription(Detection2DArray, "tracker/tracks", self._on_tracks, 100)
        self.create_subscription(DiagnosticArray, "/diagnostics", self._on_diagnostics, 10)
        self._spinner = SingleThreadedExecutor()
        self._spinner.add_node(self)

    def follow_requests(self) -> None:
        self.create_subscription(DiagnosticArray, "tracker/status", self._on_status, 300)
        self.wait(lambda: False, _DRAINING)

    def add(self, boxes: Mapping[str, Box]) -> None:
        self._adds.publish(
            Detection2DArray(detections=list(map(box_message, boxes, boxes.values())))
        )

    def remove(self, id: str) -> None:
        self._removals.publish(String(data=id))

    def memory(self) -> float:
        """The node's own megabytes: those resident, less files and shared memory."""
        _, resident, shared, *_ = Path(f"/proc/{self._process.pid}/statm").read_text().split()
        return (int(resident) - int(shared)) * mmap.PAGESIZE / 2**20

    def exchange(self, stamp: int) -> float:
        """Send the frame at `position`, again if need be, and give its latency in ms."""
        self._latencies.clear()
        self._boxes.clear()
        for _ in range(round(_PATIENCE / _RESEND_AFTER)):
            self._send(stamp)
            if self.wait(lambda: stamp not in self._sent, _RESEND_AFTER):
                return self._latencies[-1]
        raise TimeoutError(f"the node did not answer for {_PATIENCE:.0f} s")

    def play(self, rate: float, seconds: float, speed: float = 1.0) -> Run:
        """Publish on time, whatever the node does. `speed` is in the clip's frames a frame."""
        self._sent, self._latencies, self._boxes, self._tracker_ms = {}, [], [], []
        frames, began = max(round(rate * seconds), 1), time.monotonic()
        for index in range(frames):
            self.wait(lambda: False, began + index / rate - time.monotonic())
            self.position += speed
            self._send(stamp := time.time_ns())
        self.wait(lambda: stamp not in self._sent, _DRAINING)
        # The first report covers time before this run.
        tracker_ms = float(np.mean(self._tracker_ms[1:] or self._tracker_ms or [np.nan]))
        latencies = np.array(self._latencies or [np.nan])
        return Run(frames, latencies, self._boxes.count(0), tracker_ms)

    def wait(self, condition: Callable[[], object], seconds: float = _PATIENCE) -> bool:
        deadline = time.monotonic() + seconds
        while True:
            self._spinner.spin_once(min(max(deadline - time.monotonic(), 0), _DRAINING))
            if self._process.poll() is not None:
                raise ChildProcessError("the node stopped; its last message says why")
            if (is_met := bool(condition())) or time.monotonic() >= deadline:
                return is_met

    def _send(self, stamp: int) -> None:
        message = self._clip.message(int(self.position))
        message.header = Header(stamp=Time(nanoseconds=stamp).to_msg(), frame_id="camera")
        self._sent[stamp] = time.monotonic()
        self._images.publish(message)

    def _on_tracks(self, tracks: Detection2DArray) -> None:
        if sent := self._sent.pop(nanoseconds(tracks.header.stamp), None):
            self._latencies.append(1000 * (time.monotonic() - sent))
            self._boxes.append(len(tracks.detections))

    def _on_status(self, message: DiagnosticArray) -> None:
        for status in message.status:
            if status.name.startswith("request") and status.message == "done":
                self.answers[status.name.split()[1], status.values[0].value] = time.monotonic()

    def _on_diagnostics(self, message: DiagnosticArray) -> None:
        for status in message.status:
            if status.name == f"{self.get_namespace()[1:]}/tracker: tracking":
                values = {pair.key: pair.value for pair in status.values}
                self._tracker_ms.append(float(values.get("tracker_ms", "nan")))


@contextmanager
def rigged(
    module: str, namespace: str, clip: Clip, parameters: Mapping[str, Any], stamp: int = 0
) -> Iterator[Rig]:
    """A node that has answered the clip's first frame."""
    namespace = f"{namespace}/case_{next(_numbers)}"
    with child_node(module, namespace, parameters, "error") as process:
        rig = Rig(namespace, process, clip)
        try:
            rig.wait(lambda: rig.count_publishers(f"{namespace}/tracker/tracks"))
            rig.wait(lambda: False, _DRAINING)  # for the node to discover the rig in turn
            rig.exchange(stamp or time.time_ns())
            yield rig
        finally:
            rig.destroy_node()
