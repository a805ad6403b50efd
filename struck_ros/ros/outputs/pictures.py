"""The picture topics: drawn only for subscribers, on a thread that the boxes do not wait for."""

from __future__ import annotations

import math
import time
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from functools import partial

import cv2
import numpy as np
from sensor_msgs.msg import CompressedImage, Image
from std_msgs.msg import Header

from struck_ros.drawing.canvas import AMBER
from struck_ros.drawing.overlay import draw_overlay
from struck_ros.drawing.score_map import draw_score_maps
from struck_ros.drawing.support_vectors import draw_support_vectors
from struck_ros.ros.endpoints import Endpoints
from struck_ros.ros.inputs.requests import CornerClicks
from struck_ros.ros.messages import image_message, jpeg_message
from struck_ros.ros.parameters import Parameters
from struck_ros.ros.priority import TrackingPriority
from struck_ros.targets.results import Result

_FROM_INSIGHTS = {"support_vectors": draw_support_vectors, "score_map": draw_score_maps}
_FORMS = ("", Image, image_message), ("/compressed", CompressedImage, jpeg_message)

PICTURES = ("overlay", *_FROM_INSIGHTS)


class PicturePublisher:
    """Publishes the overlay, the support vectors and the score map, raw and as JPEG."""

    def __init__(
        self,
        endpoints: Endpoints,
        settings: Parameters,
        priority: TrackingPriority,
        clicks: CornerClicks,
    ) -> None:
        self._warn, self._settings = endpoints.warn, settings
        self._priority, self._clicks = priority, clicks
        self._publishers = {
            name: [
                (endpoints.publisher(kind, f"~/{name}{suffix}", depth=1), convert)
                for suffix, kind, convert in _FORMS
            ]
            for name in PICTURES
        }
        self._drawing_thread = ThreadPoolExecutor(1, "pictures")
        endpoints.on_close(self._drawing_thread.shutdown)
        self._job: Future[None] | None = None
        self._last = -math.inf
        self._due: list[str] = []

    def wants_insights(self) -> bool:
        """Choose the next frame's pictures, and say whether they need the models' insights."""
        is_due = time.monotonic() >= self._last + 1 / self._settings.options.picture_rate
        self._due = [
            name
            for name, forms in self._publishers.items()
            if is_due and any(publisher.get_subscription_count() for publisher, _ in forms)
        ]
        return any(name in _FROM_INSIGHTS for name in self._due)

    def offer(self, header: Header, frame: np.ndarray, result: Result, selected: str) -> None:
        """Draw the pictures that were chosen for this frame, unless the last are not out yet."""
        if not (watched := self._due) or (self._job and not self._job.done()):
            return
        now, interval = time.monotonic(), 1 / self._settings.options.picture_rate
        # Counting from when they were due keeps the mean rate when frames come a little early.
        self._last = max(self._last + interval, now - interval / 2)
        drawings = {name: partial(draw, result.insights) for name, draw in _FROM_INSIGHTS.items()}
        drawings["overlay"] = partial(self._overlay, frame, result, selected)
        self._job = self._drawing_thread.submit(
            self._publish, header, {n: drawings[n] for n in watched}
        )

    def _overlay(self, frame: np.ndarray, result: Result, selected: str) -> np.ndarray:
        picture = draw_overlay(frame, result, selected)
        if corner := self._clicks.corner:
            x, y = np.clip(corner, 0, picture.shape[1::-1]).astype(int).tolist()
            cv2.drawMarker(picture, (x, y), AMBER, cv2.MARKER_CROSS, len(picture) // 20, 2)
        return picture

    def _publish(self, header: Header, drawings: dict[str, Callable[[], np.ndarray]]) -> None:
        for name, draw in drawings.items():
            try:
                self._priority.give_way()
                picture = draw()
                for publisher, convert in self._publishers[name]:
                    if publisher.get_subscription_count():
                        self._priority.give_way()
                        publisher.publish(convert(picture, header))
            except Exception as error:  # The executor would keep it silent.
                self._warn("pictures", f"Could not publish ~/{name}: {error!r}")
