"""The most recent frames, so that a box that comes late starts on the frame it was drawn on."""

from __future__ import annotations

import time
from collections import deque
from typing import Any, NamedTuple

from struck_ros.sources.readers.messages import seconds
from struck_ros.spatial.camera import Camera
from struck_ros.targets.frames import Frame

_MAX_FRAMES = 1000


class ReceivedImage(NamedTuple):
    """An image message as it arrived."""

    message: Any
    """It is not decoded yet, so a frame that is skipped costs nothing."""
    stamp: float
    """The header's stamp, in seconds."""
    received: float
    """When it arrived, on the monotonic clock."""

    @classmethod
    def of(cls, message: Any) -> ReceivedImage:
        return cls(message, seconds(message.header.stamp), time.monotonic())


class DecodedImage(NamedTuple):
    """An image message with what was made of it."""

    arrival: ReceivedImage
    frame: Frame
    """The tracker's input."""
    camera: Camera | None = None
    """The camera's model, if it is calibrated."""


class ImageHistory:
    """Frames of one unbroken stretch of time, oldest first. The newest is always kept."""

    def __init__(self, max_bytes: int = 256 * 2**20, max_seconds: float = 5.0) -> None:
        self._max_bytes, self._max_seconds = max_bytes, max_seconds
        self.frames: deque[ReceivedImage] = deque()
        self._bytes = 0

    def append(self, frame: ReceivedImage) -> None:
        if self.frames and frame.stamp < self.frames[-1].stamp:
            self.frames.clear()
            self._bytes = 0
        self.frames.append(frame)
        self._bytes += len(frame.message.data)
        while len(self.frames) > 1 and (
            self._bytes > self._max_bytes
            or len(self.frames) > _MAX_FRAMES
            or frame.stamp - self.frames[0].stamp > self._max_seconds
        ):
            self._bytes -= len(self.frames.popleft().message.data)
