"""Video files, webcams and network streams, decoded by FFmpeg's libraries through PyAV."""

from __future__ import annotations

import logging
import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property, partial
from itertools import islice
from typing import Any, cast

import cv2
import numpy as np

from struck_ros.sources.readers.footage import RATE_SAMPLE, USUAL_RATE, Footage, Shot, rate_of
from struck_ros.sources.readers.messages import SECOND

SUFFIXES = {
    *(".mp4", ".m4v", ".mov", ".3gp", ".avi", ".mkv", ".webm", ".flv", ".wmv", ".asf", ".ogv"),
    *(".mpg", ".mpeg", ".ts", ".mts", ".m2ts", ".mxf", ".nut", ".y4m", ".ivf"),
    *(".h264", ".264", ".h265", ".265", ".hevc", ".mjpeg", ".mjpg"),
}

_WEBCAM = re.compile(r"/dev/(video\d+|v4l/.+)")
_URL = re.compile(r"(rtsps?|rtmps?|https?|udp|tcp|rtp|srt)://", re.IGNORECASE)
_TIMEOUT = 10.0  # Seconds to wait for a live source, both to open it and for each packet.
_END_SLACK = 1.0  # A video that stops this many seconds before its stated end was cut short.
_log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Video(Footage):
    """A video file. Its stamps are the frames' presentation times, from the start of the video."""

    @cached_property
    def rate(self) -> float:
        # The rate that a container states may be nominal, such as 1000 for any uneven video.
        return rate_of([shot.stamp for shot in islice(self.all_shots(), RATE_SAMPLE)])

    @cached_property
    def total(self) -> int | None:
        with self._opened() as stream:
            seconds = _stated_seconds(stream)
            if seconds and stream.frames:  # An edit list may hide some of the frames.
                return int(min(stream.frames, round(seconds * self.rate)))
        return round(seconds * self.rate) or None

    @cached_property
    def assumed_rate(self) -> float | None:
        """The rate that FFmpeg first assumes for a bare stream, which has no timestamps."""
        with self._opened() as stream:
            is_bare = stream.start_time is None and stream.average_rate
            return float(stream.average_rate) if is_bare else None

    @property
    def name(self) -> str:
        """What messages call the video."""
        return str(self.files[0])

    def all_shots(self) -> Iterator[Shot]:
        with self._opened() as stream:
            interval = round(SECOND / float(stream.guessed_rate or USUAL_RATE))
            origin = stream.start_time
            stamp = read = packets = broken = 0
            for packet in _packets(stream):
                pictures = _decoded(stream, packet)
                packets, broken = packets + bool(packet), broken + (pictures is None)
                for picture in pictures or ():
                    ticks = _presentation_time(picture, stream)
                    origin = ticks if origin is None else origin
                    since = 0 if ticks is None else ticks - (origin or 0)
                    stated = round(since * stream.time_base * SECOND)
                    stamp = stated if stated > stamp or read == 0 else stamp + interval
                    yield Shot(read, stamp, stamp, partial(picture_pixels, picture))
                    read += 1
            if read == 0:
                raise ValueError(f"cannot read any frame of {self.name}")
            if broken:
                text = "%s has broken frames: read %d of %d frames"
                _log.warning(text, self.name, read, read + broken)
            stated_end = _stated_seconds(stream)
            missing = stated_end - (stamp + interval) / SECOND
            if stream.frames > packets and missing > interval / SECOND:
                _log.warning("%s ended early: read %d of %d frames", self.name, read, stream.frames)
            elif not stream.frames and missing > _END_SLACK:
                text = "%s ended early: read %d frames, up to %.1f of %.1f seconds"
                _log.warning(text, self.name, read, stamp / SECOND, stated_end)

    def _open(self) -> Any:
        # With the protocol named, no file name is taken for a URL.
        return _open_container(f"file:{self.files[0].resolve()}")

    @contextmanager
    def _opened(self) -> Iterator[Any]:
        """The video stream that a player would show."""
        import av

        try:
            container = self._open()
        except av.FFmpegError as error:
            raise ValueError(f"cannot read {self.name} as a video ({error.strerror})") from None
        with container:
            cover = av.stream.Disposition.attached_pic
            streams = [each for each in container.streams.video if not each.disposition & cover]
            if not streams or streams[0].codec_context is None:
                raise ValueError(f"{self.name} holds no video that can be decoded")
            streams[0].codec_context.thread_count = cv2.getNumThreads()  # It follows --threads.
            yield streams[0]


@dataclass(frozen=True)
class LiveVideo(Video):
    """A webcam or a network stream. It has no files, and each reading gives new frames."""

    address: str

    @property
    def rate(self) -> float:
        return USUAL_RATE

    @property
    def total(self) -> None:
        return None

    @property
    def name(self) -> str:
        """The address without its password or query, which may be secret."""
        return re.sub(r"(?<=://).*@|\?.*", "", self.address)

    def _open(self) -> Any:
        kind = "v4l2" if _WEBCAM.fullmatch(self.address) else None
        return _open_container(self.address, format=kind, timeout=_TIMEOUT)


def is_live(address: str) -> bool:
    """Whether the text names a webcam's device or a stream's URL."""
    return bool(_WEBCAM.fullmatch(address) or _URL.match(address))


def picture_pixels(picture: Any) -> np.ndarray:
    """A decoded PyAV frame as a grey or BGR array, upright, with 16 bits if it has over 8."""
    layout = picture.format
    is_deep = max(component.bits for component in layout.components) > 8
    if layout.name.startswith("grayf32"):
        image = picture.to_ndarray(format="grayf32le")
    elif layout.name.startswith(("gray", "ya")):
        image = picture.to_ndarray(format="gray16le" if is_deep else "gray")
    elif is_deep:
        image = picture.to_ndarray(format="rgb48le")[..., ::-1]
    else:
        image = picture.to_ndarray(format="bgr24")
    return np.ascontiguousarray(_upright(image, picture))


def _open_container(address: str, **options: Any) -> Any:
    """Open a video whatever the encoding of its tags, such as a title in Latin-1."""
    import av

    forgiving: dict[str, Any] = {**options, "metadata_errors": "ignore"}
    try:
        return av.open(address, **forgiving)
    except TypeError:  # Newer PyAV has no such option, and never fails on a tag.
        return av.open(address, **options)


def _upright(image: np.ndarray, picture: Any) -> np.ndarray:
    """Apply the display matrix, with which phones record quarter turns and mirroring."""
    from av.sidedata.sidedata import SideDataContainer

    # `picture.side_data` would make a reference cycle, and pictures would pile up in memory.
    side_data = cast(Any, SideDataContainer)(picture)
    stored = side_data.get("DISPLAYMATRIX")
    if stored is None:
        return image
    a, b, _, c, d = np.frombuffer(bytes(stored), np.int32)[:5].tolist()
    # The pixel at x, y is shown at a x + c y, b x + d y.
    if abs(b) > abs(a):
        image, a, d = image.swapaxes(0, 1), c, b
    return image[:: -1 if d < 0 else 1, :: -1 if a < 0 else 1]


def _packets(stream: Any) -> Iterator[Any]:
    """The packets that can be read, and then None, which makes the decoder give up the rest."""
    import av

    try:
        yield from (packet for packet in stream.container.demux(stream) if packet.size)
    except av.FFmpegError as error:
        _log.warning("the video stops at an error: %s", error.strerror)
    yield None


def _decoded(stream: Any, packet: Any) -> list[Any] | None:
    """The pictures that are ready after this packet, or None if the packet is broken."""
    import av

    try:
        return list(stream.codec_context.decode(packet))
    except av.FFmpegError:
        return None


def _presentation_time(picture: Any, stream: Any) -> int | None:
    """In the stream's time base. None if the container does not say."""
    # AVI stores only the order of decoding, and FFmpeg's guess at a presentation time is poor.
    is_guessed = picture.pts is None or stream.container.format.name == "avi"
    return picture.dts if is_guessed else picture.pts


def _stated_seconds(stream: Any) -> float:
    """The length of the video according to its container, or zero if that does not say."""
    if stream.container.format.name == "avi":  # FFmpeg shortens its duration if it is cut.
        return float(stream.frames * stream.time_base)
    if stream.duration:
        return float(stream.duration * stream.time_base)
    # Matroska has the length of each stream only as a tag.
    if length := re.fullmatch(r"(\d+):(\d+):(\d+\.?\d*)", stream.metadata.get("DURATION", "")):
        start = float((stream.start_time or 0) * stream.time_base)
        return 3600 * int(length[1]) + 60 * int(length[2]) + float(length[3]) - start
    return 0.0
