"""Requests to start a target, and which frames each one applies to."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import NamedTuple

from struck_ros.geometry import Box
from struck_ros.ros.history import Arrival, Decoded
from struck_ros.sources.readers.messages import decode

_MAX_LEAD = 2.0  # seconds that a request may be ahead of the newest frame
_TOLERANCE = 0.1  # seconds to the nearest frame, should the very one have been lost in transport
_MAX_CATCH_UP = 8  # frames


class Outcome(NamedTuple):
    action: str
    id: str
    refusal: str = ""


class AddRequest(NamedTuple):
    id: str
    box: Box
    stamp: float = 0.0  # seconds; zero means the newest frame when it was made, or else the first
    class_id: str = ""
    made: float = 0.0  # on the monotonic clock; zero if that was before any image

    def frames(self, history: Sequence[Arrival], current: Decoded) -> Iterator[Decoded]:
        """The frame to start on, then those to catch up through, ending with the current one.

        They are decoded as they are asked for, so that a refusal is quick.
        """
        arrivals = [each for each in history if each.received < current.arrival.received]
        arrivals.append(current.arrival)
        while (start := self._start(arrivals)) < len(arrivals) - 1:
            try:
                image = decode(arrivals[start].message)
            except ValueError:
                del arrivals[start]
                continue
            if image.shape[:2] != current.image.shape[:2]:
                raise ValueError("the image size has changed since the frame with that stamp")
            yield Decoded(arrivals[start], image)
            break
        behind = len(arrivals) - 1 - start
        steps = min(behind, _MAX_CATCH_UP)
        for arrival in (arrivals[start + behind * step // steps] for step in range(1, steps)):
            with suppress(ValueError):
                if (image := decode(arrival.message)).shape[:2] == current.image.shape[:2]:
                    yield Decoded(arrival, image)
        yield current

    def _start(self, arrivals: Sequence[Arrival]) -> int:
        if self.made and not self.stamp:
            # Not the frame that is newest when its turn comes: the object may have moved by then.
            earlier = sum(each.received <= self.made for each in arrivals)
            if not earlier:
                raise ValueError("the frame that it was made for has left the history")
            return earlier - 1
        # Of frames equally near, the first for an early request and the newest for any other.
        indices = range(len(arrivals))[:: -1 if self.made else 1]
        start = min(indices, key=lambda index: abs(arrivals[index].stamp - self.stamp))
        if self.made and abs(arrivals[start].stamp - self.stamp) > _TOLERANCE:
            first, last = arrivals[0].stamp, arrivals[-1].stamp
            raise ValueError(
                f"no frame stamped {self.stamp:.3f} is in the history, which runs from "
                f"{first:.3f} to {last:.3f}; a zero stamp means the newest"
            )
        return start


def is_due(stamp: float, newest: Arrival) -> bool:
    """False while the frame with this stamp is still to come."""
    return not (newest.stamp and 0 < stamp - newest.stamp <= _MAX_LEAD)
