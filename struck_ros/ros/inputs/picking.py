"""One click: on a target, on a detector's box, or on an object that has to be segmented."""

from __future__ import annotations

import math
from collections.abc import Mapping
from concurrent.futures import Future
from functools import partial
from typing import TypeVar

from struck_ros.errors import cause
from struck_ros.geometry import Box
from struck_ros.ros.endpoints import Endpoints
from struck_ros.ros.inputs.detector import Detector
from struck_ros.ros.inputs.history import ReceivedImage
from struck_ros.ros.inputs.requests import AddRequest, RequestOutcome
from struck_ros.ros.options import NodeOptions
from struck_ros.ros.selection import Selects
from struck_ros.ros.worker import Worker
from struck_ros.segmentation.background import BackgroundSegmenter
from struck_ros.sources.readers.messages import decode

Key = TypeVar("Key")

_MAX_SEGMENTING = 8  # Clicks that may wait for the model.


class Picker:
    """Selects what is under a click, and makes it a target first if need be."""

    def __init__(
        self, endpoints: Endpoints, options: NodeOptions, worker: Worker, detector: Detector
    ) -> None:
        self._warn, self._worker, self._detector = endpoints.warn, worker, detector
        self._segmenter = BackgroundSegmenter(options.segment_weights, options.threads)
        self._segmenting: set[Future[Box]] = set()  # Only the worker's thread uses it.
        if options.click_mode == "pick":
            self._segmenter.load().add_done_callback(self._on_loaded)

    def pick(self, x: float, y: float, stamp: float) -> None:
        """Take a click on the frame with this stamp, or on the newest if there is none such."""
        self._worker.request("pick", "", partial(self._pick, x, y, self._worker.image_at(stamp)))

    def cancel(self, reason: str) -> list[RequestOutcome]:
        """Give up the clicks that wait for the model. Call it on the worker's thread."""
        count = len(self._segmenting)
        self._segmenting.clear()
        return [RequestOutcome("pick", "", reason)] * count

    def close(self) -> None:
        self._segmenter.close()

    def _pick(self, x: float, y: float, image: ReceivedImage | None) -> list[RequestOutcome]:
        targets = self._worker.targets
        if not (image and targets.frame_size):
            raise ValueError("there is no image yet to click on")
        if not Box(0, 0, *targets.frame_size).contains(x, y):
            raise ValueError(
                "{:g},{:g} is outside the {}x{} image".format(x, y, *targets.frame_size)
            )
        if id := _smallest_at(targets.boxes_at(image.stamp), x, y):
            self._worker.selection.id = id
            return [RequestOutcome("pick", id)]
        stamp, found = self._detector.near(image.stamp)
        if detection := _smallest_at({each: each.box for each in found}, x, y):
            self._start(AddRequest("", detection.box, stamp, detection.class_id))
        elif len(self._segmenting) < _MAX_SEGMENTING:
            future = self._segmenter.box_at(decode(image.message), x, y)
            self._segmenting.add(future)
            segmented = partial(self._on_segmented, future, image)
            future.add_done_callback(lambda _: self._worker.request("pick", "", segmented))
        else:
            raise ValueError(f"{_MAX_SEGMENTING} clicks are still being segmented")
        return []

    def _on_segmented(self, future: Future[Box], image: ReceivedImage) -> list[RequestOutcome]:
        if future in self._segmenting:
            self._segmenting.remove(future)
            box = future.result()
            self._start(AddRequest("", box, image.stamp, made=image.received, image=image))
        return []

    def _start(self, request: AddRequest) -> None:
        self._worker.add([request._replace(action="pick", selects=Selects.ALWAYS)])

    def _on_loaded(self, future: Future[None]) -> None:
        if isinstance(error := future.exception(), ImportError | OSError | ValueError):
            self._warn("segmenter", f"A click can pick only targets and detections: {cause(error)}")


def _smallest_at(boxes: Mapping[Key, Box], x: float, y: float) -> Key | None:
    """A small object may lie within a large one's box, so the smallest box has the click."""
    under = (key for key, box in boxes.items() if box.contains(x, y))
    return min(under, key=lambda key: math.prod(boxes[key][2:]), default=None)
