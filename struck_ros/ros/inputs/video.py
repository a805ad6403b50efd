"""Cameras that send a video's packets as `CompressedImage`, such as H.264."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from struck_ros.sources.readers.video import picture_pixels
from struck_ros.sources.readers.video_messages import NO_PICTURE, PacketDecoder, video_codec


class VideoDecoder:
    """Turns packets into raw images, each with its own packet's header.

    Pictures build on earlier packets, so every packet must come here, even if the tracker has no
    time for its frame.
    """

    def __init__(self, on_skip: Callable[[str], None]) -> None:
        """`on_skip` is told why a packet gives no image."""
        self._on_skip = on_skip
        self._decoder: PacketDecoder[Any] | None = None

    def images(self, message: Any) -> list[Any]:
        """The images that this packet completes."""
        from struck_ros.sources.bags.composing import raw_image  # rosbags is slow to import.

        codec = video_codec(message)
        if self._decoder is None or self._decoder.codec != codec:
            try:
                self._decoder = PacketDecoder(codec)
            except ValueError as error:  # This build of FFmpeg lacks the decoder.
                self._on_skip(str(error))
                return []
        settled = self._decoder.decode(message.data, message.header)
        if not all(picture for _, picture in settled):
            self._on_skip(NO_PICTURE)
        return [raw_image(header, picture_pixels(each)) for header, each in settled if each]
