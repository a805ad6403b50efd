"""A bag's image topic as a source, whether it holds images or the packets of a video."""

from __future__ import annotations

from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property, partial
from itertools import chain, islice
from statistics import median_low
from typing import Any

from struck_ros.sources.bags.finding import BagFiles, Topic
from struck_ros.sources.bags.message_types import IMAGE_TYPES
from struck_ros.sources.bags.reading import list_topics, named_topic, read_messages
from struck_ros.sources.readers.footage import RATE_SAMPLE, Footage, Shot, Stretch, rate_of
from struck_ros.sources.readers.messages import SECOND, decode, stamp_and_frame
from struck_ros.sources.readers.video import picture_pixels
from struck_ros.sources.readers.video_messages import NO_PICTURE, PacketDecoder, video_codec

# What image_transport's plug-ins add to a camera's topic, with the best first.
TRANSPORTS = "compressed", "zstd", "ffmpeg", "foxglove", "compressedDepth"

_NEIGHBOURS = 3  # A stamp is compared with this many on each side.
_MAX_STAMP_ERROR = SECOND  # A stamp that is further out of step than this is taken for a glitch.


@dataclass(frozen=True)
class BagImages(Footage):
    """One topic of a bag. Its stamps are the headers', or the log times where those are zero."""

    topic: Topic
    topics: dict[Topic, int]  # All of the bag's topics, with their message counts.
    depth: Topic | None = None  # Depth images that are aligned to these.
    depth_tolerance: float = 0.0  # The most seconds between an image and its depth.

    skips_broken_frames = True  # As the node does.

    @cached_property
    def rate(self) -> float:
        return rate_of(sorted(shot.stamp for shot in islice(self._messages(), RATE_SAMPLE)))

    @property
    def total(self) -> int:
        return self.topics[self.topic]

    @property
    def has_depth(self) -> bool:
        return self.depth is not None

    def all_shots(self) -> Iterator[Shot]:
        shots = _with_stamp_errors(_with_video_decoded(self._messages()))
        if self.depth is None:
            return shots
        depths = replace(self, topic=self.depth)._messages()
        return _with_depth(shots, depths, self.depth_tolerance * SECOND)

    def listed_shots(self) -> Iterator[Shot]:
        return self.all_shots() if self._is_reordered() else _with_stamp_errors(self._messages())

    def _messages(self) -> Iterator[Shot]:
        delay = 0  # The last log time's delay after its stamp. It dates a message with no header.
        for number, (logged, message) in enumerate(read_messages(self.files, self.topic)):
            if message is None:
                if number:  # A first one could not serve as the origin of time.
                    damaged = partial(_fail, "the message is damaged")
                    yield Shot(number, logged - delay, logged, damaged)
                continue
            stated, frame_id = stamp_and_frame(message)
            delay = logged - (stamp := stated or logged)
            yield Shot(number, stamp, logged, partial(decode, message), frame_id, message)

    def _is_reordered(self) -> bool:
        """Whether this is a video with B-frames, whose order only decoding can tell."""
        decoder: PacketDecoder[None] | None = None
        for shot in self._messages():
            if shot.message is not None:
                if not (codec := video_codec(shot.message)):
                    return False
                decoder = decoder or PacketDecoder(codec)
                if any(picture for _, picture in decoder.decode(shot.message.data, None)):
                    break
        return decoder is not None and decoder.reorders


def open_images(bag: BagFiles, name: str, stretch: Stretch) -> BagImages:
    """The topic called `name`, or the only image topic if that is empty."""
    topics = list_topics(bag)
    images = sorted(topic for topic in topics if topic.type in IMAGE_TYPES)
    if not images:
        others = ", ".join(f"{topic.name} ({topic.type})" for topic in sorted(topics)) or "none"
        raise ValueError(f"{bag.path} has no ROS images or video; its topics: {others}")
    topic = transported_topic(images, name) if name else images[0] if len(images) == 1 else None
    if topic is None:
        fault = f"no images on {name}" if name else "several image topics"
        choices = ", ".join(f"{each.name} ({topics[each]} frames)" for each in images)
        raise ValueError(f"{bag.path} has {fault}; choose a topic from {choices}")
    return BagImages(bag.files, topic, dict(topics), stretch=stretch)


def transported_topic(topics: list[Topic], name: str) -> Topic | None:
    """The topic with this name, or else the same camera's topic in another transport."""
    names = name, *(f"{name}/{transport}" for transport in TRANSPORTS)
    return next(filter(None, (named_topic(topics, each) for each in names)), None)


def _fail(fault: str) -> Any:
    raise ValueError(fault)


def _with_video_decoded(shots: Iterator[Shot]) -> Iterator[Shot]:
    """Put a video's frames in the order in which they are shown. Whole images pass unchanged.

    Every packet is decoded, also before the stretch, since later pictures build on it.
    """
    decoder: PacketDecoder[Shot] | None = None
    numbers: deque[int] = deque()

    def shown(settled: list[tuple[Shot, Any]]) -> Iterator[Shot]:
        for shot, picture in settled:
            missing = partial(_fail, NO_PICTURE)
            load = partial(picture_pixels, picture) if picture else missing
            yield shot._replace(number=numbers.popleft(), load=load)

    for shot in shots:
        is_damaged = shot.message is None
        codec = decoder.codec if decoder and is_damaged else video_codec(shot.message)
        if decoder and decoder.codec != codec:
            yield from shown(decoder.flush())
            decoder = None
        if not codec:
            yield shot
            continue
        decoder = decoder or PacketDecoder(codec)
        numbers.append(shot.number)
        yield from shown(decoder.decode(b"" if is_damaged else shot.message.data, shot))
    yield from shown(decoder.flush() if decoder else [])


def _with_depth(shots: Iterator[Shot], depths: Iterator[Shot], tolerance: float) -> Iterator[Shot]:
    """Give each frame the depth with the nearest stamp, of those logged within a second of it."""
    near: deque[Shot] = deque()
    upcoming = next(depths, None)
    for shot in shots:
        while upcoming and upcoming.logged <= shot.logged + SECOND:
            near.append(upcoming)
            upcoming = next(depths, None)
            while len(near) > 1 and near[0].logged < shot.logged - SECOND:
                near.popleft()
        gaps = [abs(each.stamp - shot.stamp) for each in near]
        is_paired = gaps and min(gaps) <= tolerance
        yield shot._replace(depth=near[gaps.index(min(gaps))].message) if is_paired else shot


def _with_stamp_errors(shots: Iterator[Shot]) -> Iterator[Shot]:
    """Note how far a glitch in a stamp has moved its frame, so that it cannot end a stretch."""
    before: deque[tuple[int, int]] = deque(maxlen=_NEIGHBOURS)
    ahead: deque[Shot] = deque()
    for newest in chain(shots, [None] * _NEIGHBOURS):
        ahead.extend([newest] if newest else [])
        if ahead and (newest is None or len(ahead) > _NEIGHBOURS):
            shot = ahead.popleft()
            after = [(each.stamp, each.logged) for each in ahead]
            yield shot._replace(stamp_error=_stamp_error(shot, list(before), after))
            before.append((shot.stamp, shot.logged))


def _stamp_error(shot: Shot, before: list[tuple[int, int]], after: list[tuple[int, int]]) -> int:
    """Zero, unless the stamp fits neither its log time nor its place among its neighbours.

    The neighbours are pairs of a stamp and a log time.
    """
    leads = [stamp - logged for stamp, logged in (*before, (shot.stamp, shot.logged), *after)]
    usual = median_low(leads)
    earlier, later = (
        [stamp for stamp, logged in side if abs(stamp - logged - usual) < _MAX_STAMP_ERROR / 2]
        for side in (before, after)
    )
    error = shot.stamp - shot.logged - usual
    is_outvoted = 2 * len(earlier + later) > len(leads)
    is_in_place = earlier and later and earlier[-1] <= shot.stamp <= later[0]
    return error if abs(error) > _MAX_STAMP_ERROR and is_outvoted and not is_in_place else 0
