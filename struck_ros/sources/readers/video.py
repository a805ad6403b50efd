"""A video file as a source."""

from __future__ import annotations

import logging
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import cv2
import numpy as np

from struck_ros.sources.readers.footage import USUAL_RATE, Footage, Shot
from struck_ros.sources.readers.messages import SECOND

SUFFIXES = {".mp4", ".avi", ".mkv", ".mov", ".webm", ".m4v", ".mpg", ".mpeg"}

_log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Video(Footage):
    @cached_property
    def rate(self) -> float:
        return rate if (rate := self._open().get(cv2.CAP_PROP_FPS)) > 0 else USUAL_RATE

    @cached_property
    def total(self) -> int | None:
        return max(int(self._open().get(cv2.CAP_PROP_FRAME_COUNT)), 0) or None

    def all_shots(self) -> Iterator[Shot]:
        capture, read, stamp = self._open(), 0, 0

        def load() -> np.ndarray:
            if (image := capture.retrieve()[1]) is None:
                raise ValueError(f"{self.files[0]} has a broken frame: read {read} before it")
            return image

        while capture.grab():
            stated = round(capture.get(cv2.CAP_PROP_POS_MSEC) * SECOND / 1000)
            stamp = stated if stated > stamp or read == 0 else stamp + round(SECOND / self.rate)
            yield Shot(read, stamp, stamp, load)
            read += 1
        if read == 0:
            raise ValueError(f"cannot read any frame of {self.files[0]}")
        if self.total and read < self.total:
            _log.warning("%s ended early: read %d of %d frames", self.files[0], read, self.total)

    def _open(self) -> cv2.VideoCapture:
        # An absolute path, so that no file name is taken for a URL.
        capture = cv2.VideoCapture(str(self.files[0].resolve()), cv2.CAP_FFMPEG)
        if not capture.isOpened():
            raise ValueError(f"cannot read {self.files[0]} as a video")
        return capture
