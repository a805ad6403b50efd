"""Play a scene to a real tracker node in another process, and collect its pictures."""

from __future__ import annotations

import subprocess
import time
from collections.abc import Iterator, Mapping
from contextlib import ExitStack
from functools import partial
from typing import Any

import numpy as np
import rclpy
from rclpy.node import Node
from rclpy.time import Time
from sensor_msgs.msg import Image
from std_msgs.msg import Header

from struck_ros.playback.local_ros import TRACKER_NODE, child_node, local_ros
from struck_ros.playback.simulated_robot import DEMO_SIZE, with_tracker
from struck_ros.ros.messages import image_message
from struck_ros.simulation.robot import CAMERA_RATE, Robot
from struck_ros.simulation.world import DURATION, World
from struck_ros.sources.readers.messages import decode
from struck_ros.sources.scene import Scene

FOLLOWING_RATE, FOLLOWING_FRAMES = CAMERA_RATE, round(DURATION * CAMERA_RATE)

_TOPICS = ("overlay", "support_vectors")
_RESEND_AFTER = 0.5  # seconds
_PATIENCE = 600.0  # a first start compiles, and may download weights


def record(scene: Scene, options: Mapping[str, Any]) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Each frame's overlay and support vectors, one frame at a time so that none is lost."""
    parameters = {**options, "box": str(scene.box(0)), "picture_rate": 1000.0}
    with ExitStack() as running:
        namespace = running.enter_context(local_ros("struck_demo"))
        tracker = running.enter_context(child_node(TRACKER_NODE, namespace, parameters))
        recorder = _Recorder(namespace, tracker)
        running.callback(recorder.destroy_node)
        for image, stamp in scene:
            header = Header(stamp=Time(seconds=1 + stamp).to_msg(), frame_id="demo_camera")
            overlay, support_vectors = recorder.exchange(image_message(image, header))
            yield overlay, support_vectors


def record_following(options: Mapping[str, Any]) -> Iterator[np.ndarray]:
    """Each frame's overlay beside the view from above, in the world of the option `seed`."""
    with local_ros("struck_demo") as namespace, with_tracker(namespace, options) as node:
        yield from node.pictures(Robot(World(options["seed"]), options["seed"], DEMO_SIZE))


class _Recorder(Node):
    def __init__(self, namespace: str, tracker: subprocess.Popen[bytes]) -> None:
        super().__init__("demo_recorder", namespace=namespace)
        self._tracker = tracker
        self._images = self.create_publisher(Image, "image", 5)
        self._newest: dict[str, Image] = {}
        for topic in _TOPICS:
            self.create_subscription(Image, f"tracker/{topic}", partial(self._keep, topic), 5)

    def _keep(self, topic: str, picture: Image) -> None:
        self._newest[topic] = picture

    def exchange(self, frame: Image) -> list[np.ndarray]:
        """Send a frame, again if need be, until its pictures are back."""
        began, sent = time.monotonic(), -_RESEND_AFTER
        self._newest.clear()
        while sum(each.header == frame.header for each in self._newest.values()) < len(_TOPICS):
            waited = time.monotonic() - began
            if self._tracker.poll() is not None:
                raise ChildProcessError("the tracker node stopped; its last message says why")
            if waited > _PATIENCE:
                raise TimeoutError(f"the tracker node sent no pictures for {_PATIENCE:.0f} s")
            if waited - sent >= _RESEND_AFTER:
                self._images.publish(frame)
                sent = waited
            rclpy.spin_once(self, timeout_sec=0.05)
        return [decode(self._newest[topic]) for topic in _TOPICS]
