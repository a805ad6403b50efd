"""The most recent frames, so that a box that comes late starts on the frame it was drawn on."""

from __future__ import annotations

from collections import deque
from typing import Any, NamedTuple

MAX_BYTES = 256 * 2**20
MAX_SECONDS = 5.0
_MAX_FRAMES = 1000


class Arrival(NamedTuple):
    message: Any  # not yet decoded, so that a frame that is skipped costs nothing
    stamp: float  # seconds
    received: float  # on the monotonic clock


class History:
    """Frames of one unbroken stretch of time, oldest first. The newest is always kept."""

    def __init__(self) -> None:
        self.frames: deque[Arrival] = deque()
        self._bytes = 0

    def append(self, frame: Arrival) -> None:
        if self.frames and frame.stamp < self.frames[-1].stamp:
            self.frames.clear()
            self._bytes = 0
        self.frames.append(frame)
        self._bytes += len(frame.message.data)
        while len(self.frames) > 1 and (
            self._bytes > MAX_BYTES
            or len(self.frames) > _MAX_FRAMES
            or frame.stamp - self.frames[0].stamp > MAX_SECONDS
        ):
            self._bytes -= len(self.frames.popleft().message.data)
