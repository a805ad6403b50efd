"""Decode a topic whose messages are the packets of a video, such as H.264."""

from __future__ import annotations

import re
from typing import Any, Generic, TypeVar

Tag = TypeVar("Tag")

NO_PICTURE = "the video packet is broken, or comes before a key frame"

# FFmpeg's decoder, by a pattern for the names of the codec and of its encoders.
_DECODERS = {
    "h264": r"[hx]\.?264|\bavc",
    "hevc": r"[hx]\.?265|hevc",
    "vp9": r"vp9",
    "libdav1d": r"av1|libaom|rav1e",
}
_MAX_DELAY = 32  # No decoder holds back a picture for more packets than this.


def video_codec(message: Any) -> str:
    """The decoder that a message needs, or nothing if the message is a whole image.

    `CompressedImage` and Foxglove's `CompressedVideo` name a codec in `format`. `FFMPEGPacket`
    names a codec or an encoder in `encoding`.
    """
    is_packet = hasattr(message, "pts")
    name = message.encoding if is_packet else getattr(message, "format", "")
    found = (codec for codec, pattern in _DECODERS.items() if re.search(pattern, name, re.I))
    return next(found, name.partition(";")[0] if is_packet else "")


class PacketDecoder(Generic[Tag]):
    """Turns one stream's packets into pictures, in the order in which they are shown.

    Each packet is given with a tag, and each tag comes back once: with the packet's picture, or
    with None if the packet is broken or depends on packets that came before the first.
    """

    def __init__(self, codec: str) -> None:
        import av

        try:
            self._context: Any = av.CodecContext.create(codec, "r")
        except ValueError:
            raise ValueError(f"cannot decode video in the format {codec!r}") from None
        self._context.thread_count = 1  # More threads would hold pictures back.
        self._waiting: dict[int, Tag] = {}
        self._sent = 0
        self.codec = codec

    @property
    def reorders(self) -> bool:
        """Whether pictures are shown in another order than their packets come in."""
        return bool(self._context.has_b_frames)

    def decode(self, data: Any, tag: Tag) -> list[tuple[Tag, Any]]:
        """The tags that are settled by this packet, each with a PyAV frame or None."""
        import av

        packet = av.Packet(bytes(data))
        packet.pts, self._waiting[self._sent] = self._sent, tag
        self._sent += 1
        # To FFmpeg, an empty packet would mean the end of the stream.
        return self._settled(packet) if packet.size else []

    def flush(self) -> list[tuple[Tag, Any]]:
        """The tags that are left at the end of the stream."""
        return self._settled(None) + self._given_up(self._sent)

    def _settled(self, packet: Any) -> list[tuple[Tag, Any]]:
        import av

        try:
            pictures = self._context.decode(packet)
        except av.FFmpegError:
            pictures = []
        settled = self._given_up(self._sent - _MAX_DELAY)
        for picture in pictures:
            if picture.key_frame or not self.reorders:
                settled += self._given_up(picture.pts or 0)
            if picture.pts in self._waiting:
                settled.append((self._waiting.pop(picture.pts), picture))
        return settled

    def _given_up(self, before: int) -> list[tuple[Tag, Any]]:
        late = [number for number in self._waiting if number < before]
        return [(self._waiting.pop(number), None) for number in late]
