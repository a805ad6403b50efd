"""A video file as a source."""

from __future__ import annotations

import logging
from collections.abc import Iterator
from pathlib import Path

import cv2

from struck_ros.sources import Frame

_log = logging.getLogger(__name__)


class Video:
    def __init__(self, path: Path) -> None:
        self._path = path
        capture = self._open()
        rate, length = capture.get(cv2.CAP_PROP_FPS), capture.get(cv2.CAP_PROP_FRAME_COUNT)
        self.rate = rate if rate > 0 else 30.0
        self.length = int(length) if length > 0 else None

    def __iter__(self) -> Iterator[Frame]:
        capture, read, stamp = self._open(), 0, 0.0
        while (image := capture.read()[1]) is not None:
            stated = capture.get(cv2.CAP_PROP_POS_MSEC) / 1000
            stamp = stated if stated > stamp or read == 0 else stamp + 1 / self.rate
            read += 1
            yield Frame(image, stamp)
        if read == 0:
            raise ValueError(f"cannot read any frame of {self._path}")
        if self.length and read < self.length:
            _log.warning("%s ended early: read %d of %d frames", self._path, read, self.length)

    def _open(self) -> cv2.VideoCapture:
        # An absolute path, so that no file name is taken for a URL.
        capture = cv2.VideoCapture(str(self._path.resolve()), cv2.CAP_FFMPEG)
        if not capture.isOpened():
            raise ValueError(f"cannot read {self._path} as a video")
        return capture
