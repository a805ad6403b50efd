"""A bag's image topic as a source."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property, partial
from itertools import islice
from typing import Any

import numpy as np

from struck_ros.sources.bags.finding import BagFiles, Topic
from struck_ros.sources.bags.message_types import COMPRESSED_IMAGE, IMAGE
from struck_ros.sources.bags.reading import list_topics, named_topic, read_messages
from struck_ros.sources.readers.footage import USUAL_RATE, Footage, Shot, Stretch
from struck_ros.sources.readers.messages import SECOND, decode, nanoseconds

_RATE_SAMPLE = 31  # frames


@dataclass(frozen=True)
class BagImages(Footage):
    topic: Topic
    topics: dict[Topic, int]  # all of the bag's, with their message counts

    skips_broken_frames = True  # as the node does

    @cached_property
    def rate(self) -> float:
        gaps = np.diff([shot.stamp for shot in islice(self.all_shots(), _RATE_SAMPLE)])
        return float(SECOND / np.median(gaps[gaps > 0])) if (gaps > 0).any() else USUAL_RATE

    @property
    def total(self) -> int:
        return self.topics[self.topic]

    def all_shots(self) -> Iterator[Shot]:
        delay = 0  # of the last log time after its stamp, which dates a message with no header
        for number, (logged, message) in enumerate(read_messages(self.files, self.topic)):
            if message is None:
                if number:  # A first one could not serve as the origin of time.
                    yield Shot(number, logged - delay, logged, _unparsed)
                continue
            stamp = nanoseconds(message.header.stamp) or logged
            delay, frame_id = logged - stamp, message.header.frame_id
            yield Shot(number, stamp, logged, partial(decode, message), frame_id, message)


def _unparsed() -> Any:
    raise ValueError("the message is damaged")


def open_images(bag: BagFiles, name: str, stretch: Stretch) -> BagImages:
    """The topic called `name`, or the only image topic if that is empty."""
    topics = list_topics(bag)
    images = sorted(topic for topic in topics if topic.type in (IMAGE, COMPRESSED_IMAGE))
    if not images:
        others = ", ".join(f"{topic.name} ({topic.type})" for topic in sorted(topics)) or "none"
        raise ValueError(f"{bag.path} has no Image or CompressedImage; its topics: {others}")
    if name:
        topic = named_topic(images, name) or named_topic(images, f"{name}/compressed")
    else:
        topic = images[0] if len(images) == 1 else None
    if topic is None:
        fault = f"no images on {name}" if name else "several image topics"
        choices = ", ".join(f"{each.name} ({topics[each]} frames)" for each in images)
        raise ValueError(f"{bag.path} has {fault}; choose a topic from {choices}")
    return BagImages(bag.files, topic, dict(topics), stretch=stretch)
