"""A camera and a stopwatch for one node in another process."""

from __future__ import annotations

import mmap
import subprocess
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from itertools import count
from pathlib import Path
from typing import Any

import numpy as np
from diagnostic_msgs.msg import DiagnosticArray
from rclpy.executors import SingleThreadedExecutor
from rclpy.node import Node
from rclpy.time import Time
from sensor_msgs.msg import Image
from std_msgs.msg import Header, String
from vision_msgs.msg import Detection2DArray

from struck_ros.geometry import Box
from struck_ros.playback.local_ros import child_node
from struck_ros.ros.messages import box_message, image_message
from struck_ros.sources.readers.messages import SECOND, nanoseconds
from struck_ros.sources.scene import Scene

SETTLING = 1.0  # seconds for discovery, or for a last answer

_PATIENCE = 600.0  # seconds; a first start compiles, and may download weights
_numbers = count()


class Clip:
    """A scene's frames, made beforehand and played forwards and backwards."""

    def __init__(self, scene: Scene) -> None:
        self._scene, self.period = scene, 2 * (scene.length - 1)
        self._messages = [image_message(frame.image, Header()) for frame in scene]

    def message(self, index: int) -> Image:
        return self._messages[self._turned(index)]

    def box(self, index: int) -> Box:
        return self._scene.box(self._turned(index))

    def _turned(self, index: int) -> int:
        return min(index % self.period, -index % self.period)


@dataclass
class Run:
    """The frames that were sent to a node, and what came back."""

    sent: int = 0
    latencies: list[float] = field(default_factory=list)  # ms from a frame to its boxes
    boxless: int = 0  # answers that held no box
    reports: list[dict[str, str]] = field(default_factory=list)  # the node's diagnostics

    @property
    def dropped(self) -> int:
        return self.sent - len(self.latencies)

    def reported(self, key: str) -> float:
        """The mean over all frames of a time in the node's diagnostics."""
        times = np.array([each[key] for each in self.reports], float)
        rates = np.array([each["output_rate_hz"] for each in self.reports], float)
        return float(times @ rates / rates.sum()) if rates.any() else np.nan

    def latency(self, percentile: float) -> float:
        return float(np.percentile(self.latencies or [np.nan], percentile))


class Rig(Node):
    """Plays a clip to one node, and times the answers.

    The stamps advance evenly, so that the node does not see the pauses between two plays.
    """

    def __init__(self, namespace: str, process: subprocess.Popen[bytes], clip: Clip) -> None:
        super().__init__("rig", namespace=namespace)
        self._process, self._clip = process, clip
        self.run = Run()  # Replace it to begin counting anew.
        self.header = Header()  # of the last frame sent
        self.position = 0.0  # in the clip
        self.answers: dict[tuple[str, str], float] = {}  # when each request was carried out
        self._stamp = SECOND
        self._sent: dict[int, float] = {}  # when each unanswered frame was published, by stamp
        self._images = self.create_publisher(Image, "image", 10)
        self._adds = self.create_publisher(Detection2DArray, "tracker/add_targets", 100)
        self._removals = self.create_publisher(String, "tracker/remove_target", 100)
        self.create_subscription(Detection2DArray, "tracker/tracks", self._on_tracks, 100)
        self.create_subscription(DiagnosticArray, "/diagnostics", self._on_diagnostics, 100)
        self._spinner = SingleThreadedExecutor()
        self._spinner.add_node(self)

    @property
    def box(self) -> Box:
        """The true one, in the last frame sent."""
        return self._clip.box(int(self.position))

    def follow_requests(self) -> None:
        self.create_subscription(DiagnosticArray, "tracker/status", self._on_status, 300)
        self.rest(SETTLING)

    def add(self, boxes: Mapping[str, Box]) -> None:
        """On the last frame sent."""
        detections = list(map(box_message, boxes, boxes.values()))
        self._adds.publish(Detection2DArray(header=self.header, detections=detections))

    def remove(self, id: str) -> None:
        self._removals.publish(String(data=id))

    def memory(self) -> float:
        """The node's own megabytes: those resident, less files and shared memory."""
        _, resident, shared, *_ = Path(f"/proc/{self._process.pid}/statm").read_text().split()
        return (int(resident) - int(shared)) * mmap.PAGESIZE / 2**20

    def exchange(self, rate: float, speed: float = 1.0) -> None:
        """Send the next frame, again if need be, until it is answered."""
        self._advance(rate, speed)
        for _ in range(round(_PATIENCE / SETTLING)):
            self._send()
            if self.drain():
                return
        raise TimeoutError(f"the node did not answer for {_PATIENCE:.0f} s")

    def play(self, rate: float, seconds: float, speed: float = 1.0) -> None:
        """Publish on time, whatever the node does. `speed` is in the clip's frames a frame."""
        self.rest(1 / rate)
        began = time.monotonic()
        for index in range(max(round(rate * seconds), 1)):
            self.rest(began + index / rate - time.monotonic())
            self._advance(rate, speed)
            self._send()

    def drain(self) -> bool:
        """Wait for the last frame's boxes. False if they do not come."""
        return self.wait(lambda: self._stamp not in self._sent, SETTLING)

    def rest(self, seconds: float) -> None:
        self.wait(lambda: False, seconds)

    def wait(self, condition: Callable[[], object], seconds: float = _PATIENCE) -> bool:
        deadline = time.monotonic() + seconds
        while not condition():
            self._spinner.spin_once(min(max(deadline - time.monotonic(), 0), SETTLING))
            if self._process.poll() is not None:
                raise ChildProcessError("the node stopped; its last message says why")
            if time.monotonic() >= deadline:
                break
        return bool(condition())

    def _advance(self, rate: float, speed: float) -> None:
        self.position += speed
        self._stamp += round(SECOND / rate)
        self.header = Header(stamp=Time(nanoseconds=self._stamp).to_msg(), frame_id="camera")

    def _send(self) -> None:
        message = self._clip.message(int(self.position))
        message.header = self.header
        self.run.sent += 1
        self._sent[self._stamp] = time.monotonic()
        self._images.publish(message)

    def _on_tracks(self, tracks: Detection2DArray) -> None:
        if sent := self._sent.pop(nanoseconds(tracks.header.stamp), None):
            self.run.latencies.append(1000 * (time.monotonic() - sent))
            self.run.boxless += not tracks.detections

    def _on_status(self, message: DiagnosticArray) -> None:
        for status in message.status:
            if status.name.startswith("request") and status.message == "done":
                self.answers[status.name.split()[1], status.values[0].value] = time.monotonic()

    def _on_diagnostics(self, message: DiagnosticArray) -> None:
        for status in message.status:
            values = {pair.key: pair.value for pair in status.values}
            if status.name == f"{self.get_namespace()[1:]}/tracker: tracking" and values:
                self.run.reports.append(values)


@contextmanager
def rigged(module: str, namespace: str, clip: Clip, parameters: Mapping[str, Any]) -> Iterator[Rig]:
    """A node that has answered the clip's first frame."""
    namespace = f"{namespace}/case_{next(_numbers)}"
    with child_node(module, namespace, parameters, "error") as process:
        rig = Rig(namespace, process, clip)
        try:
            rig.wait(lambda: rig.count_publishers(f"{namespace}/tracker/tracks"))
            rig.exchange(rate=1, speed=0)
            yield rig
        finally:
            rig.destroy_node()
