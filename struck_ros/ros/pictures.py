"""The picture topics: drawn only for subscribers, on a thread that the boxes do not wait for."""

from __future__ import annotations

import math
import time
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from functools import partial

import numpy as np
from rclpy.node import Node
from sensor_msgs.msg import Image
from std_msgs.msg import Header

from struck_ros.drawing.overlay import draw_overlay
from struck_ros.drawing.score_map import draw_score_maps
from struck_ros.drawing.support_vectors import draw_support_vectors
from struck_ros.ros.messages import image_message
from struck_ros.targets.multi_tracker import MultiTracker

_FROM_INSIGHTS = {"support_vectors": draw_support_vectors, "score_map": draw_score_maps}


class Pictures:
    def __init__(self, node: Node, rate: float) -> None:
        self._node, self._interval = node, 1 / rate
        names = ("overlay", *_FROM_INSIGHTS)
        self._publishers = {name: node.create_publisher(Image, f"~/{name}", 1) for name in names}
        self._painter = ThreadPoolExecutor(1, "pictures")
        self._job: Future[None] | None = None
        self._due = -math.inf

    def offer(self, header: Header, frame: np.ndarray, targets: MultiTracker) -> None:
        """Draw this frame's pictures, unless it is too soon or the last ones are not out yet."""
        now = time.monotonic()
        if now < self._due or (self._job and not self._job.done()):
            return
        watched = [name for name, out in self._publishers.items() if out.get_subscription_count()]
        if not watched:
            return
        # Counting from when they were due keeps the mean rate when frames come a little early.
        self._due = max(self._due + self._interval, now + self._interval / 2)
        insights = targets.insights() if watched != ["overlay"] else {}
        drawings = {name: partial(draw, insights) for name, draw in _FROM_INSIGHTS.items()}
        drawings["overlay"] = partial(draw_overlay, frame, targets.estimates)
        self._job = self._painter.submit(self._publish, header, {n: drawings[n] for n in watched})

    def stop(self) -> None:
        self._painter.shutdown()

    def _publish(self, header: Header, drawings: dict[str, Callable[[], np.ndarray]]) -> None:
        for name, draw in drawings.items():
            try:
                self._publishers[name].publish(image_message(draw(), header))
            except Exception as error:  # The executor would keep it silent.
                text = f"Could not publish ~/{name}: {error!r}"
                self._node.get_logger().error(text, throttle_duration_sec=5.0)
