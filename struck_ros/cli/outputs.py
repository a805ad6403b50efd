"""What the commands write: videos, and nothing in the place of an input."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from fractions import Fraction
from pathlib import Path
from typing import Any

import cv2
import numpy as np

from struck_ros.files import whole_file
from struck_ros.sources.bags.finding import METADATA

_TICKS = 90_000  # The steps in a second of a video's time.
_BT601 = 6  # FFmpeg's number for the colour matrix that it converts with by default.


def refuse_clashes(inputs: list[Path], outputs: list[Path | None]) -> None:
    """Not even --overwrite lets an output take the place of an input, or of another output."""
    places = [path.resolve() for path in outputs if path]
    held = {each for path in map(Path.resolve, inputs) for each in (path, path.parent)}
    is_metadata = any(place.name == METADATA for place in places)
    if len(set(places)) < len(places) or held.intersection(places) or is_metadata:
        raise ValueError("the source and the outputs must be different files")


@contextmanager
def video_file(path: Path, rate: float, overwrite: bool) -> Iterator[Callable[..., None]]:
    """A function that appends a BGR picture to an H.264 video that browsers play.

    It takes the picture, and its time in seconds if that does not follow from `rate`. All
    pictures are brought to the first one's size.
    """
    if path.suffix.lower() != ".mp4":
        raise ValueError(f"cannot write {path}: a video ends in .mp4")
    import av

    with whole_file(path, overwrite) as draft:
        # The index goes to the front, so that a browser can play the video as it loads.
        container = av.open(f"file:{draft}", "w", "mp4", options={"movflags": "+faststart"})
        try:
            writer = _H264Writer(container, rate)
            yield writer.append
            writer.finish()
        finally:
            with suppress(OSError):  # After a failure, its second error would hide the first.
                container.close()


class _H264Writer:
    def __init__(self, container: Any, rate: float) -> None:
        self._container, self._interval = container, max(round(_TICKS / rate), 1)
        options = {"crf": "20", "preset": "veryfast"}
        nominal = Fraction(_TICKS, self._interval)
        self._stream = container.add_stream("libx264", nominal, options, pix_fmt="yuv420p")
        self._stream.codec_context.time_base = self._stream.time_base = Fraction(1, _TICKS)
        self._stream.codec_context.max_b_frames = 0  # With them, uneven times lose the length.
        self._stream.codec_context.colorspace = _BT601  # Browsers would assume another for HD.
        self._size: tuple[int, int] | None = None
        self._ticks, self._seconds = -self._interval, math.nan

    def append(self, picture: np.ndarray, seconds: float = math.nan) -> None:
        import av

        width, height = self._size = self._size or (picture.shape[1], picture.shape[0])
        if self._ticks < 0:  # Browsers need even sides.
            encoder = self._stream.codec_context
            encoder.width, encoder.height = width + width % 2, height + height % 2
        padding = 0, height % 2, 0, width % 2
        even = cv2.copyMakeBorder(cv2.resize(picture, self._size), *padding, cv2.BORDER_REPLICATE)
        gap, self._seconds = (seconds - self._seconds) * _TICKS, seconds
        self._ticks += round(gap) if gap >= 1 else self._interval  # Stamps may repeat or go back.
        frame = av.VideoFrame.from_ndarray(np.asarray(even, np.uint8), "bgr24")
        frame.pts, frame.time_base = self._ticks, Fraction(1, _TICKS)
        self._mux(frame)

    def finish(self) -> None:
        self._mux(None)
        self._container.close()

    def _mux(self, frame: Any) -> None:
        for packet in self._stream.encode(frame):
            packet.duration = self._interval  # The muxer uses it for the last frame only.
            self._container.mux(packet)
